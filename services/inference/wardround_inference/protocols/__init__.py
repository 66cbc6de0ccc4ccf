"""What TF Serving and the Open Inference Protocol mean, whether they come over REST or gRPC."""

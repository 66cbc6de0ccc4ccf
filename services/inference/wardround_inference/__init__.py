"""The inference service: diagnoses over REST and gRPC."""

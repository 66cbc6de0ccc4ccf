"""Networks, training, export and quantisation. The only package that imports TensorFlow."""

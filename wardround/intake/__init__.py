"""Bytes to tensors, the same way for training, evaluation and serving."""

"""The built-in image networks. Each yields its activations after every stage, so that a study can cut it at any.

Layers are named as in the timm checkpoints of the same networks, so one loader serves them all.
"""

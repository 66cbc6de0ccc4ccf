"""Starts TensorFlow quietly, deterministically, and on this process's share of the cores. Import it from here."""

import os

from wardround.cores import compute_threads

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on many processors, where it halves training time

import keras
import tensorflow as tf

__all__ = ["keras", "tf"]

tf.get_logger().setLevel("ERROR")
tf.config.threading.set_intra_op_parallelism_threads(compute_threads())
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.experimental.enable_op_determinism()

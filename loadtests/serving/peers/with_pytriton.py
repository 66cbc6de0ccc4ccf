"""The pipeline bound to Triton, which takes a file as a binary tensor."""

import json

import numpy as np
from pipeline import BATCH, PORT, THREADS, Pipeline
from pytriton.decorators import batch
from pytriton.model_config import ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

pipeline = Pipeline()


@batch
def diagnose(image):
    return {"answer": np.array([[json.dumps(each).encode()] for each in pipeline.several(image[:, 0])], object)}


config = TritonConfig(http_address="127.0.0.1", http_port=PORT, allow_grpc=False, allow_metrics=False)
with Triton(config=config) as triton:
    triton.bind(
        model_name="pneumonia",
        infer_func=[diagnose] * THREADS,
        inputs=[Tensor(name="image", dtype=bytes, shape=(1,))],
        outputs=[Tensor(name="answer", dtype=bytes, shape=(1,))],
        config=ModelConfig(max_batch_size=BATCH),
    )
    triton.serve()

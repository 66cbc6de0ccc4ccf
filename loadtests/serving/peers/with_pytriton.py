"""The pipeline bound to Triton, which takes a file as a binary tensor."""

import json

import numpy as np
from pipeline import PORT, THREADS, Pipeline
from pytriton.decorators import sample
from pytriton.model_config import ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

pipeline = Pipeline()


@sample
def diagnose(image):
    return {"answer": np.array([json.dumps(pipeline(image.item())).encode()], object)}


config = TritonConfig(http_address="127.0.0.1", http_port=PORT, allow_grpc=False, allow_metrics=False)
with Triton(config=config) as triton:
    triton.bind(
        model_name="pneumonia",
        infer_func=[diagnose] * THREADS,
        inputs=[Tensor(name="image", dtype=bytes, shape=(1,))],
        outputs=[Tensor(name="answer", dtype=bytes, shape=(1,))],
        config=ModelConfig(batching=False),
    )
    triton.serve()

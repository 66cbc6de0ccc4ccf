"""Calls a replica with tensorflow-serving-api, and prints what it saw. Arguments: address, an X-ray, and noise."""

import json
import sys
from pathlib import Path

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

channel = grpc.insecure_channel(sys.argv[1])
stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
xray, noise = (Path(name).read_bytes() for name in sys.argv[2:])


def predict(model, inputs, only=(), **spec):
    tensors = {name: tf.make_tensor_proto(value) for name, value in inputs.items()}
    request = predict_pb2.PredictRequest(model_spec={"name": model, **spec}, inputs=tensors, output_filter=only)
    return {name: tf.make_ndarray(tensor).tolist() for name, tensor in stub.Predict(request).outputs.items()}


pixels = tf.io.decode_png(xray).numpy()[None]
classification = classification_pb2.ClassificationRequest(model_spec={"name": "pneumonia"})
classification.input.example_list.examples.add().features.feature["image/encoded"].bytes_list.value.append(xray)
described = stub.GetModelMetadata(
    get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "heart"}, metadata_field=["signature_def"])
)
signatures = get_model_metadata_pb2.SignatureDefMap()
assert described.metadata["signature_def"].Unpack(signatures)
[status] = (
    model_service_pb2_grpc.ModelServiceStub(channel)
    .GetModelStatus(get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "pneumonia"}))
    .model_version_status
)
row = {"age": [70], "cholesterol": [300.0], "chest_pain": ["typical"]}
seen = {
    "files": predict("pneumonia", {"image_bytes": [xray, noise]}, version_label="stable"),
    "pixels": predict("pneumonia", {"input_1": pixels}, ["probabilities"], version={"value": 1}),
    "halves": predict("pneumonia", {"x": pixels.astype(np.float16)}, ["probabilities"]),
    "row": predict("heart", row)["label"],
    "classes": {one.label: one.score for one in stub.Classify(classification).result.classifications[0].classes},
    "inputs": sorted(signatures.signature_def["serving_default"].inputs),
    "status": [status.version, status.state],
}
print(json.dumps(seen, default=bytes.decode))

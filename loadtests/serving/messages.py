"""One encoded file as each protocol's request, made once, so that the load generator spends nothing on it."""

import base64
import json
import struct
from collections.abc import Callable
from dataclasses import dataclass

from wardround.rpc.outside import open_inference_pb2, tf_serving_pb2
from wardround.rpc.v1 import diagnosis_pb2


@dataclass(frozen=True)
class Protocol:
    request: Callable[[str, bytes], bytes]
    """From the model's name and a file: a whole HTTP request, or a gRPC message."""
    probability: Callable[[bytes], float]
    """From the reply's body."""
    method: str = ""
    """For gRPC."""
    ok: bytes = b'"ok"'
    """What only a reply with the status `ok` contains."""


def post(path: str, body: bytes, kind: str = "application/octet-stream", more: str = "") -> bytes:
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n{more}\r\n"
    )
    return head.encode() + body


def multipart(path: str, file: bytes) -> bytes:
    boundary = "6b1d0e7a53c94f28b6d1e07a53c94f28"
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="xray.jpeg"\r\n\r\n'
    body = head.encode() + file + f"\r\n--{boundary}--\r\n".encode()
    return post(path, body, f"multipart/form-data; boundary={boundary}")


def tf_serving_rest(model: str, file: bytes) -> bytes:
    body = json.dumps({"instances": [{"b64": base64.b64encode(file).decode()}]}).encode()
    return post(f"/v1/models/{model}:predict", body, "application/json")


def tf_serving_grpc(model: str, file: bytes) -> bytes:
    tensor = {"dtype": "DT_STRING", "tensor_shape": {"dim": [{"size": 1}]}, "string_val": [file]}
    return tf_serving_pb2.PredictRequest(model_spec={"name": model}, inputs={"image": tensor}).SerializeToString()


TENSOR = {"name": "image", "datatype": "BYTES", "shape": [1]}


def open_inference_rest(model: str, file: bytes) -> bytes:
    tensor = {**TENSOR, "shape": [1, 1], "parameters": {"binary_data_size": len(file) + 4}}
    head = json.dumps({"inputs": [tensor]}).encode()
    body = head + struct.pack("<I", len(file)) + file
    return post(f"/v2/models/{model}/infer", body, more=f"Inference-Header-Content-Length: {len(head)}\r\n")


def open_inference_grpc(model: str, file: bytes) -> bytes:
    raw = [struct.pack("<I", len(file)) + file]
    request = open_inference_pb2.ModelInferRequest(model_name=model, inputs=[TENSOR], raw_input_contents=raw)
    return request.SerializeToString()


NATIVE = Protocol(
    lambda model, file: post(f"/api/v1/models/{model}/diagnose", file),
    lambda body: json.loads(body)["findings"][0]["probability"],
)
OURS = {
    "native REST": NATIVE,
    "native gRPC": Protocol(
        lambda model, file: diagnosis_pb2.DiagnoseRequest(model=model, file=file).SerializeToString(),
        lambda body: diagnosis_pb2.DiagnoseReply.FromString(body).findings[0].probability,
        "/wardround.v1.Diagnosis/Diagnose",
        b"\x22\x02ok",
    ),
    "TF Serving REST": Protocol(tf_serving_rest, lambda body: json.loads(body)["predictions"][0]["probabilities"][0]),
    "TF Serving gRPC": Protocol(
        tf_serving_grpc,
        lambda body: tf_serving_pb2.PredictResponse.FromString(body).outputs["probabilities"].float_val[0],
        "/tensorflow.serving.PredictionService/Predict",
        b"\x42\x02ok",
    ),
    "Open Inference REST": Protocol(open_inference_rest, lambda body: json.loads(body)["outputs"][0]["data"][0]),
    "Open Inference gRPC": Protocol(
        open_inference_grpc,
        lambda body: struct.unpack("<f", open_inference_pb2.ModelInferResponse.FromString(body).raw_output_contents[0])[
            0
        ],
        "/inference.GRPCInferenceService/ModelInfer",
        b"\x02\x00\x00\x00ok",
    ),
}
PEERS = {
    "BentoML": Protocol(lambda _, file: multipart("/diagnose", file), lambda body: json.loads(body)["probability"]),
    "KServe": Protocol(
        lambda _, file: post("/v1/models/pneumonia:predict", file, "image/jpeg"),
        lambda body: json.loads(body)["probability"],
    ),
    "PyTriton": Protocol(
        lambda _, file: open_inference_rest("pneumonia", file),
        lambda body: json.loads(json.loads(body)["outputs"][0]["data"][0])["probability"],
        ok=b'\\"ok\\"',
    ),
}

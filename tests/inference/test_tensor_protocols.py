"""TF Serving and the Open Inference Protocol, on the wire."""

import base64
import io
import json
import math

import grpc
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.bundles import ILL, IMAGE, WELL, image_bundle, xray
from tests.inference.replica import noise
from wardround.bundle.model import Model
from wardround.intake.image import read_image, to_tensor
from wardround.rpc.outside import open_inference_pb2, open_inference_pb2_grpc, tf_serving_pb2, tf_serving_pb2_grpc

FILE = xray(True, size=64, form="PNG")
GREY = np.asarray(Image.open(io.BytesIO(FILE)))
RGB = np.repeat(GREY[..., None], 3, axis=2)


def b64(file):
    return {"b64": base64.b64encode(file).decode()}


@pytest.fixture(scope="module")
def probability(replica):
    return pytest.approx(replica.diagnose(FILE).json()["findings"][0]["probability"], abs=1e-6)


@pytest.fixture(scope="module")
def channel(replica):
    with grpc.insecure_channel(replica.grpc) as channel:
        yield channel


def predict(replica, body, model="pneumonia"):
    return replica.http.post(f"/v1/models/{model}:predict", content=json.dumps(body))


def infer(replica, inputs, model="pneumonia", **more):
    return replica.http.post(f"/v2/models/{model}/infer", content=json.dumps({"inputs": inputs, **more}))


def tensor(array, datatype, name="x"):
    return {"name": name, "datatype": datatype, "shape": array.shape, "data": array.ravel().tolist()}


@pytest.mark.parametrize(
    "instance",
    [
        b64(FILE),
        {"image_bytes": b64(FILE)},
        [b64(FILE)],
        {"b64": base64.encodebytes(FILE).decode()},
        base64.urlsafe_b64encode(FILE).decode().rstrip("="),
        GREY.tolist(),
        {"input_1": RGB.tolist()},
        (RGB / 255).tolist(),
        RGB.transpose(2, 0, 1).tolist(),
    ],
    ids=["file", "named", "column", "wrapped", "url-safe", "grey", "rgb", "unit", "channels-first"],
)
def test_an_image_has_one_probability_under_any_name_or_shape(replica, probability, instance):
    [prediction] = predict(replica, {"instances": [instance]}).json()["predictions"]
    assert (prediction["probabilities"], prediction["label"], prediction["status"]) == (
        [probability],
        "pneumonia",
        "ok",
    )


def test_an_abstained_row_is_nan_or_null_and_never_zero(replica, probability):
    files = [b64(FILE), b64(noise())]
    outputs = predict(replica, {"inputs": files}, "pneumonia/labels/stable").json()["outputs"]
    assert (outputs["probabilities"][0], outputs["status"]) == ([probability], ["ok", "abstained"])
    assert math.isnan(outputs["probabilities"][1][0])
    examples = {"examples": [{"image": file} for file in files]}
    sure, unsure = replica.http.post("/v1/models/pneumonia/versions/1:classify", json=examples).json()["results"]
    assert dict(sure)["pneumonia"] == probability
    assert [math.isnan(score) for _, score in unsure] == [True, True]
    reply = infer(replica, [{"name": "x", "datatype": "BYTES", "shape": [2], "data": files}], id="7").json()
    assert (reply["id"], reply["outputs"][0]["shape"], reply["outputs"][0]["data"]) == (
        "7",
        [2, 1],
        [probability, None],
    )


def test_a_table_model_takes_named_columns(replica):
    rows = [WELL, ILL, {**ILL, "cholesterol": math.nan}, {**ILL, "chest_pain": "stabbing"}]
    expected = ["healthy", "disease", "disease", ""]
    assert [one["label"] for one in predict(replica, {"instances": rows}, "heart").json()["predictions"]] == expected
    columns = {name: [row[name] for row in rows] for name in ILL}
    assert predict(replica, {"inputs": columns}, "heart").json()["outputs"]["label"] == expected
    types = {"age": "INT32", "cholesterol": "FP32", "chest_pain": "BYTES"}
    inputs = [{"name": name, "datatype": types[name], "shape": [4, 1], "data": data} for name, data in columns.items()]
    assert infer(replica, inputs, "heart", outputs=[{"name": "label"}]).json()["outputs"][0]["data"] == expected


def test_an_imported_model_answers_its_own_callers_without_normalising_again(replica, probability):
    # Not what the intake would make, so a second normalisation would change the answer.
    own = 1.03 * to_tensor(read_image(xray(True), IMAGE).pixels[None], IMAGE)
    logit = pytest.approx(Model(image_bundle()).predict(own).logits.item(), abs=1e-4)
    assert predict(replica, {"instances": own.tolist()}, "imported").json() == {"predictions": [[logit]]}
    [output] = infer(replica, [tensor(own, "FP32", "pixels_in")], "imported").json()["outputs"]
    assert (output["name"], output["data"]) == ("scores", [logit])
    assert math.isnan(predict(replica, {"inputs": (own * 0).tolist()}, "imported").json()["outputs"][0][0])
    assert "[-1, 32, 32, 1]" in predict(replica, {"instances": [GREY.tolist()]}, "imported").json()["error"]
    for ours in ({"instances": [b64(FILE)]}, {"instances": [GREY.tolist()], "signature_name": "diagnose"}):
        assert predict(replica, ours, "imported").json()["predictions"][0]["probabilities"] == [probability]
    described = replica.http.get("/v2/models/imported").json()
    assert described["inputs"] == [{"name": "pixels_in", "datatype": "FP32", "shape": [-1, 32, 32, 1]}]
    assert described["outputs"] == [{"name": "scores", "datatype": "FP32", "shape": [-1, 1]}]


def test_status_and_metadata_are_spelt_as_tf_serving_spells_them(replica):
    assert replica.http.get("/v1/models/pneumonia").json()["model_version_status"] == [
        {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    ]
    described = replica.http.get("/v1/models/pneumonia/metadata").json()
    signature = described["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert signature["inputs"]["image"]["dtype"] == "DT_STRING"
    assert [dim["size"] for dim in signature["outputs"]["probabilities"]["tensor_shape"]["dim"]] == ["-1", "1"]


def test_grpc_takes_raw_and_listed_tensors(channel, probability):
    shape = {"dim": [{"size": size} for size in (1, 64, 64)]}
    for values in ({"tensor_content": GREY.tobytes()}, {"int_val": GREY.ravel()}):
        inputs = {"x": {"dtype": "DT_UINT8", "tensor_shape": shape, **values}}
        request = tf_serving_pb2.PredictRequest(model_spec={"name": "pneumonia"}, inputs=inputs)
        reply = tf_serving_pb2_grpc.PredictionServiceStub(channel).Predict(request)
        assert (list(reply.outputs["probabilities"].float_val), reply.model_spec.version.value) == ([probability], 1)
    for values in (
        {"datatype": "FP32", "shape": GREY.shape, "contents": {"fp32_contents": GREY.ravel()}},
        {"datatype": "UINT8", "shape": [1, len(FILE)], "contents": {"uint_contents": list(FILE)}},
    ):
        request = open_inference_pb2.ModelInferRequest(model_name="pneumonia", inputs=[{"name": "x", **values}])
        reply = open_inference_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)
        assert np.frombuffer(reply.raw_output_contents[0], "<f4").tolist() == [probability]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "`instances` or `inputs`"),
        ({"instances": []}, "at least one"),
        ({"instances": [[[1, 2], [3]]]}, "equal length"),
        ({"instances": [GREY.ravel().tolist()]}, "height, width"),
        ({"instances": [b64(FILE), {"b64": "!"}]}, "base64"),
        ({"instances": [b64(FILE), b64(b"")]}, "case 2: the file is empty"),
        ({"inputs": {"a": [b64(FILE)], "b": [1]}}, "one input"),
    ],
)
def test_tf_serving_mistakes_are_named(replica, body, cause):
    response = predict(replica, body)
    assert response.status_code == 400
    assert cause in response.json()["error"]


def test_a_value_that_its_type_cannot_hold_is_refused_not_wrapped(replica):
    assert "not a uint8" in infer(replica, [tensor(GREY.astype(int) + 200, "UINT8")]).json()["error"]


KEYS = "instances inputs examples context outputs name datatype shape data parameters binary_data_size b64 age features"
JSON = st.recursive(
    st.sampled_from([None, True, -1, 0, 1, 2, 2**70, 0.5, math.inf, "", "x", "BYTES", "FP32", "UINT8"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
)
TENSORS = st.fixed_dictionaries(
    {"name": st.just("age"), "datatype": st.sampled_from(["BYTES", "FP16", "UINT8", "BOOL"]), "data": JSON},
    optional={"shape": st.lists(st.integers(0, 2), max_size=2), "parameters": JSON},
)
BODIES = st.dictionaries(st.sampled_from(["instances", "inputs", "examples", "features"]), JSON, min_size=1, max_size=1)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    BODIES | st.fixed_dictionaries({"inputs": st.lists(TENSORS, max_size=1)}),
    st.sampled_from(["pneumonia", "heart", "imported"]),
)
def test_no_json_causes_a_server_error(replica, body, model):
    for path in ("/v1/models/{}:predict", "/v1/models/{}:classify", "/v2/models/{}/infer", "/api/v1/models/{}/batch"):
        assert replica.http.post(path.format(model), content=json.dumps(body)).status_code in (200, 400, 413)

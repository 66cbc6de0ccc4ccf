"""One picture, one answer: each lossless form through each way into a real server."""

import base64
import struct
from pathlib import Path

import grpc
import numpy as np
import orjson
import pytest

from tests import bundles
from tests.inference.replica import DIAGNOSE, bundle_options, serve
from tests.intake.forms import dicom, lossless_forms, saved
from wardround.bundle.model import Model
from wardround.intake.image import fit_pixels, to_tensor
from wardround.rpc.outside import open_inference_pb2 as oip
from wardround.rpc.outside import tf_serving_pb2 as tfs
from wardround.rpc.outside.open_inference_pb2_grpc import GRPCInferenceServiceStub
from wardround.rpc.outside.tf_serving_pb2_grpc import PredictionServiceStub
from wardround.rpc.v1.diagnosis_pb2 import DiagnoseRequest
from wardround.rpc.v1.diagnosis_pb2_grpc import DiagnosisStub
from wardround.study.phantom import draw_phantom

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with serve(home, *bundle_options(home, bundles.image_bundle(), bundles.table_bundle())) as running:
        yield running


@pytest.fixture(scope="module")
def channel(replica):
    with grpc.insecure_channel(replica.grpc) as opened:
        yield opened


@pytest.fixture(scope="module")
def borderline():
    """A phantom that the model is unsure of, since only there would a changed pixel move the probability."""
    well, ill = draw_phantom(7, False, 270), draw_phantom(7, True, 270)
    blends = [np.rint(well + share * (ill - well.astype(float))).astype(np.uint8) for share in np.linspace(0, 1, 20)]
    tensors = to_tensor(np.stack([fit_pixels(blend, bundles.IMAGE).pixels for blend in blends]), bundles.IMAGE)
    grey = blends[np.abs(Model(bundles.image_bundle()).predict(tensors).probabilities - 0.5).argmin()]
    return saved(grey), lossless_forms(grey)


def rest(replica, channel, data):
    return replica.diagnose(data).json()["findings"][0]["probability"]


def multipart(replica, channel, data):
    return replica.http.post(DIAGNOSE, files={"file": ("wrong.gif", data)}).json()["findings"][0]["probability"]


def native_grpc(replica, channel, data):
    return DiagnosisStub(channel).Diagnose(DiagnoseRequest(model="pneumonia", file=data)).findings[0].probability


def tf_serving_rest(replica, channel, data):
    body = {"instances": [{"b64": base64.b64encode(data).decode()}]}
    return replica.http.post("/v1/models/pneumonia:predict", json=body).json()["predictions"][0]["probabilities"][-1]


def tf_serving_grpc(replica, channel, data):
    tensor = tfs.TensorProto(dtype="DT_STRING", tensor_shape={"dim": [{"size": 1}]}, string_val=[data])
    request = tfs.PredictRequest(model_spec={"name": "pneumonia"}, inputs={"image": tensor})
    return PredictionServiceStub(channel).Predict(request).outputs["probabilities"].float_val[-1]


def open_inference_rest(replica, channel, data):
    tensor = {"name": "image", "datatype": "BYTES", "shape": [1], "parameters": {"binary_data_size": len(data) + 4}}
    head = orjson.dumps({"inputs": [tensor], "outputs": [{"name": "probabilities"}]})
    body, headers = head + struct.pack("<I", len(data)) + data, {"inference-header-content-length": str(len(head))}
    return replica.http.post("/v2/models/pneumonia/infer", content=body, headers=headers).json()["outputs"][0]["data"][
        -1
    ]


def open_inference_grpc(replica, channel, data):
    tensor = oip.Tensor(name="image", datatype="BYTES", shape=[1], contents={"bytes_contents": [data]})
    request = oip.ModelInferRequest(model_name="pneumonia", inputs=[tensor], outputs=[{"name": "probabilities"}])
    return np.frombuffer(GRPCInferenceServiceStub(channel).ModelInfer(request).raw_output_contents[0], "<f4")[-1]


@pytest.mark.parametrize(
    "ask", [rest, multipart, native_grpc, tf_serving_rest, tf_serving_grpc, open_inference_rest, open_inference_grpc]
)
def test_every_lossless_form_gives_the_plain_pngs_probability(replica, channel, borderline, ask):
    plain, forms = borderline
    expected = rest(replica, channel, plain)
    assert 0.2 < expected < 0.8
    assert {form: ask(replica, channel, data) for form, data in forms.items()} == pytest.approx(
        dict.fromkeys(forms, expected), abs=1e-4
    )
    heic, png = (ask(replica, channel, (SAMPLES / name).read_bytes()) for name in ("phantom.heic", "phantom.png"))
    assert heic == pytest.approx(png, abs=0.02)


def test_a_dicom_file_of_another_body_part_gets_an_abstention_that_says_so(replica):
    answer = replica.diagnose(dicom(draw_phantom(7, True), BodyPartExamined="HIP")).json()
    assert (answer["status"], answer["findings"]) == ("abstained", [])
    assert "HIP" in answer["reason"]


def test_a_row_sent_to_the_api_follows_the_tables_rules(replica):
    def ask(features):
        return replica.http.post("/api/v1/models/heart/diagnose", json={"features": features}).json()

    typed = {"Chest Pain": " Typical", "AGE": "70,0", "cholesterol": "3e2", "ward": "B"}
    assert ask(typed)["findings"] == ask(bundles.ILL)["findings"] != []
    for changed, named in (({"chest_pain": "sharp"}, "'sharp'"), ({"age": 840}, "age is 840")):
        answer = ask(bundles.ILL | changed)
        assert answer["status"] == "abstained"
        assert named in answer["reason"]

"""The native API, over REST and gRPC, and through the Python client."""

import gzip
import math
import os
import subprocess
import sys

import grpc
import numpy as np
import pytest
from google.protobuf.struct_pb2 import Struct

from tests.bundles import ILL, IMAGE, WELL, image_bundle, xray
from tests.inference.replica import DIAGNOSE, eventually, noise, png
from wardround.bundle.model import Model
from wardround.client import AsyncClient, Client
from wardround.diagnosis import Diagnosis, Problem
from wardround.errors import InputError, NotFoundError, RefusedError
from wardround.intake.image import read_image, to_tensor
from wardround.rpc.v1 import diagnosis_pb2 as pb
from wardround.rpc.v1.diagnosis_pb2_grpc import DiagnosisStub


@pytest.fixture
def client(replica):
    with Client(replica.url) as client:
        yield client


@pytest.fixture
def stub(replica):
    with grpc.insecure_channel(replica.grpc) as channel:
        yield DiagnosisStub(channel)


@pytest.mark.parametrize(("ill", "label"), [(True, "pneumonia"), (False, "normal")])
def test_the_answer_is_the_one_that_the_sites_evaluated(replica, ill, label):
    answer = replica.diagnose(xray(ill)).json()
    tensor = to_tensor(read_image(xray(ill), IMAGE).pixels[None], IMAGE)
    probability = Model(image_bundle()).predict(tensor).probabilities.item()
    assert len(answer.pop("id")) == 26
    assert answer == {
        "model": "pneumonia",
        "version": 1,
        "status": "ok",
        "label": label,
        "confidence": pytest.approx(probability if ill else 1 - probability),
        "findings": [
            {"label": "pneumonia", "probability": pytest.approx(probability), "threshold": 0.5, "positive": ill}
        ],
        "reason": None,
        "synthetic": True,
    }


@pytest.mark.parametrize(
    "sent",
    [
        {"files": {"file": ("a.jpeg", xray(True))}, "data": {"note": "ignored"}},
        {"content": xray(True), "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": xray(True), "headers": {"content-type": "application/json"}},
        {"content": xray(True), "headers": {"content-type": "multipart/form-data"}},
        {"content": gzip.compress(xray(True)), "headers": {"content-encoding": "gzip"}},
        {"content": iter([xray(True)[:99], xray(True)[99:]])},
    ],
    ids=["multipart", "form", "json", "mislabelled", "gzip", "chunked"],
)
def test_a_file_gives_one_answer_however_it_is_sent(replica, sent):
    assert replica.http.post(DIAGNOSE, **sent).json()["findings"] == replica.diagnose(xray(True)).json()["findings"]


@pytest.mark.parametrize(("file", "why"), [(noise(), "unlike"), (png(np.full((64, 64), 255, np.uint8)), "blank")])
def test_an_unfamiliar_picture_gets_no_finding(client, stub, file, why):
    answer = client.diagnose("pneumonia", file, explain=True)
    assert (answer.status, answer.label, answer.confidence, answer.findings) == ("abstained", None, None, [])
    assert why in answer.reason
    assert answer.explanation is None
    reply = stub.Diagnose(pb.DiagnoseRequest(model="pneumonia", file=file))
    assert (reply.status, reply.HasField("confidence"), list(reply.findings)) == ("abstained", False, [])


@pytest.mark.parametrize(
    ("path", "sent", "status", "cause"),
    [
        (DIAGNOSE, {"content": b""}, 400, "empty"),
        (DIAGNOSE, {"content": xray(True)[:2000]}, 400, "truncated"),
        (DIAGNOSE, {"content": b"Dear colleague,"}, 400, "image"),
        (DIAGNOSE, {"files": {"picture": xray(True)}}, 400, "named `file`"),
        (DIAGNOSE, {"files": [("file", xray(True))] * 2}, 400, "batch"),
        (DIAGNOSE + "?version=7", {"content": xray(True)}, 404, "version 7"),
        (DIAGNOSE + "?explain=perhaps", {"content": xray(True)}, 400, "explain"),
        ("/api/v1/models/pnuemonia/diagnose", {"content": xray(True)}, 404, "these are: pneumonia"),
        ("/api/v1/models/heart/diagnose", {"content": xray(True)}, 400, "table row"),
        ("/api/v1/models/heart/diagnose", {"json": {"features": {"age": 50}}}, 400, "cholesterol"),
        ("/api/v1/models/heart/batch", {"json": {"features": []}}, 400, "no cases"),
        ("/api/v1/models", {}, 405, "GET"),
    ],
)
def test_a_mistake_gets_a_problem_document_that_names_it(replica, path, sent, status, cause):
    response = replica.http.post(path, **sent)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert cause in Problem.model_validate_json(response.content).detail


def test_a_batch_has_a_result_or_an_error_for_each_case(client, stub):
    files = [xray(True), b"junk", noise(), xray(False)]
    ill, junk, strange, well = client.diagnose_batch("pneumonia", files)
    assert (ill.label, junk.status, strange.status, well.label) == ("pneumonia", 400, "abstained", "normal")
    results = stub.DiagnoseBatch(pb.BatchRequest(model="pneumonia", files=files)).results
    assert [one.diagnosis.status or one.error.status for one in results] == ["ok", 400, "abstained", "ok"]
    assert results[0].diagnosis.confidence == ill.confidence


def test_rows_keep_their_order_across_jobs(client):
    rows = [WELL, {"age": 1}, {**ILL, "chest_pain": "stabbing"}, {**ILL, "age": np.int64(70)}, ILL] * 40
    seen = [one.label if isinstance(one, Diagnosis) else one.status for one in client.diagnose_batch("heart", rows)]
    assert seen == ["healthy", 400, None, "disease", "disease"] * 40


def test_nan_in_a_row_is_a_missing_value(client):
    nan, null = (client.diagnose("heart", {**ILL, "cholesterol": value}) for value in (math.nan, None))
    assert nan.findings == null.findings != client.diagnose("heart", ILL).findings


def test_a_heat_map_peaks_at_the_probability(client, stub):
    answer = client.diagnose("pneumonia", xray(True), explain=True)
    heat = np.array(answer.explanation.heat_map)
    assert (heat.shape, heat.min()) == ((13, 13), 0)
    assert heat.max() == pytest.approx(answer.confidence, abs=1e-3)
    reply = stub.Diagnose(pb.DiagnoseRequest(model="pneumonia", file=xray(True), explain=True))
    assert [list(row.values) for row in reply.explanation.heat_map] == heat.tolist()


def test_contributions_are_a_linear_models_own_terms(client, stub):
    # The weights are half the difference between ILL and WELL, which are 3 and 2.4 deviations apart.
    expected = {"age": 1.5 * 1.5, "cholesterol": 1.2 * 1.2, "chest_pain": 0.5}
    assert client.diagnose("heart", ILL, explain=True).explanation.contributions == pytest.approx(expected, abs=1e-3)
    features = Struct()
    features.update(ILL)
    reply = stub.Diagnose(pb.DiagnoseRequest(model="heart", features=features, explain=True))
    assert dict(reply.explanation.contributions) == pytest.approx(expected, abs=1e-3)


def test_the_model_list_gives_inputs_and_population(client, stub):
    heart, _, pneumonia = client.models()
    assert [column.name for column in heart.inputs.columns] == list(ILL)
    assert (pneumonia.population.body_parts, pneumonia.synthetic, pneumonia.abstains) == (("CHEST",), True, True)
    assert (pneumonia.performance.n, pneumonia.measured_on) == (240, "test")
    assert client.model("pneumonia", 1) == pneumonia
    assert [model["name"] for model in stub.ListModels(pb.ModelsRequest()).models] == ["heart", "imported", "pneumonia"]


async def test_the_async_client_raises_the_servers_errors(replica):
    async with AsyncClient(replica.url) as client:
        answer = await client.diagnose("pneumonia", xray(True), routing_key="Zoë 7")
        assert answer.label == "pneumonia"
        with pytest.raises(NotFoundError, match="lungs"):
            await client.model("lungs")
        with pytest.raises(InputError, match="empty"):
            await client.diagnose("pneumonia", b"")
        with pytest.raises(RefusedError, match="registry"):
            await client.record_outcome(answer.id, "normal")


def test_grpc_errors_carry_their_code(stub):
    for request, code in [
        (pb.DiagnoseRequest(model="lungs", file=xray(True)), grpc.StatusCode.NOT_FOUND),
        (pb.DiagnoseRequest(model="heart", file=xray(True)), grpc.StatusCode.INVALID_ARGUMENT),
        (pb.DiagnoseRequest(model="pneumonia"), grpc.StatusCode.INVALID_ARGUMENT),
    ]:
        with pytest.raises(grpc.RpcError) as caught:
            stub.Diagnose(request)
        assert caught.value.code() == code


def test_grpc_takes_an_image_over_four_megabytes(stub):
    file = xray(True, size=2200, form="BMP")
    assert len(file) > 4 << 20
    assert stub.Diagnose(pb.DiagnoseRequest(model="pneumonia", file=file)).label == "pneumonia"


def test_the_log_has_the_request_id_and_none_of_the_row(replica):
    row = {"features": {**ILL, "age": "Mrs Okafor"}}
    response = replica.http.post("/api/v1/models/heart/diagnose", json=row, headers={"x-request-id": "trace-41"})
    assert response.headers["x-request-id"] == "trace-41"
    [event] = eventually(lambda: [one for one in replica.events() if one.get("request_id") == "trace-41"])
    assert (event["model"], event["status"]) == ("heart", response.status_code)
    assert "Okafor" not in replica.log.read_text()


def test_metrics_cover_stages_and_workers_and_take_no_label_from_a_caller(replica):
    replica.diagnose(xray(True))
    replica.http.post("/api/v1/models/made-up/diagnose?version=made", content=b"x")
    for stage in ("receive", "queue", "decode", "network", "total"):
        labels = {"model": "pneumonia", "version": "1", "protocol": "rest", "stage": stage}
        assert replica.metric("wardround_stage_seconds_sum", **labels) > 0
    assert replica.metric("wardround_requests_total", model="", code="404") >= 1
    assert "made" not in replica.http.get("/metrics").text
    assert replica.metric("process_resident_memory_bytes") > sum(w.memory_info().rss for w in replica.workers)


def test_the_docs_page_points_at_the_openapi_document(replica):
    page = replica.http.get("/", follow_redirects=True).text
    assert ("openapi.json" in page, "//" in page.replace("// ", "")) == (True, False)
    assert all(replica.http.get(f"/docs/{name}").is_success for name in ("swagger-ui-bundle.js", "swagger-ui.css"))
    assert "/api/v1/models/{model}/diagnose" in replica.http.get("/openapi.json").json()["paths"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://localhost:8501"}, 200),
        ({"origin": "http://[::1]"}, 200),
        ({"origin": "https://localhost.example.org"}, 403),
        ({"origin": "null"}, 403),
        ({"x-forwarded-for": "192.0.2.1"}, 403),
    ],
)
def test_without_keys_only_this_machine_is_answered(replica, headers, status):
    assert replica.diagnose(xray(True), headers=headers).status_code == status


def test_serving_starts_no_telemetry(tmp_path):
    """ONNX Runtime keeps a device id and its unsent events in the user's cache."""
    (user := tmp_path / "user").mkdir()
    program = "import wardround.bundle.runtimes as r, sys; r.Network(sys.stdin.buffer.read())"
    variables = {"HOME": str(user), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    subprocess.run([sys.executable, "-c", program], input=image_bundle().files["fp32.onnx"], env=variables, check=True)
    assert not list(user.iterdir())

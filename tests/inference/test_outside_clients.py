"""Other projects' clients and tools, unmodified. WARDROUND_TEST_CLIENTS names the folder of their environments."""

import base64
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bundles import image_bundle, xray
from tests.inference.replica import DIAGNOSE, noise, serve
from wardround.bundle.archive import pack
from wardround_cli import local

ENVIRONMENTS = Path(os.environ.get("WARDROUND_TEST_CLIENTS", "")).resolve()
HERE, ROOT = Path(__file__).parent, Path(__file__).parents[2]
pytestmark = pytest.mark.skipif("WARDROUND_TEST_CLIENTS" not in os.environ, reason="needs WARDROUND_TEST_CLIENTS")
XRAY = xray(True, form="PNG")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "xray.png").write_bytes(XRAY)
    (folder / "noise.png").write_bytes(noise())
    return [folder / "xray.png", folder / "noise.png"]


@pytest.fixture(scope="module")
def probability(replica):
    return pytest.approx(replica.diagnose(XRAY).json()["findings"][0]["probability"], abs=1e-6)


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done.stdout


def use(environment, script, *arguments):
    return json.loads(output(ENVIRONMENTS / environment / "bin/python", HERE / "clients" / script, *arguments))


def check_tritonclient(seen, probability):
    assert len(seen) == 6
    for one in seen:
        assert one == {
            "probabilities": [[probability], [pytest.approx(math.nan, nan_ok=True)]],
            "status": ["ok", "abstained"],
        }


def test_tensorflow_serving_api(replica, files, probability):
    seen = use("tf_serving", "use_tf_serving.py", replica.grpc, *files)
    assert seen["files"]["probabilities"] == [[probability], [pytest.approx(math.nan, nan_ok=True)]]
    assert (seen["files"]["label"], seen["files"]["status"]) == (["pneumonia", ""], ["ok", "abstained"])
    assert seen["pixels"] == seen["halves"] == {"probabilities": [[probability]]}
    assert (seen["classes"]["pneumonia"], sum(seen["classes"].values())) == (probability, pytest.approx(1))
    assert (seen["row"], seen["inputs"], seen["status"]) == (["disease"], ["age", "chest_pain", "cholesterol"], [1, 30])


def test_tritonclient(replica, files, probability):
    seen = use("open_inference", "use_tritonclient.py", f"127.0.0.1:{replica.port}", replica.grpc, *files)
    check_tritonclient(seen, probability)


def test_kserve(replica, files, probability):
    assert use("open_inference", "use_kserve.py", replica.url, replica.grpc, files[0]) == [probability] * 3


def test_grpcurl_by_reflection(replica):
    file = base64.b64encode(XRAY).decode()
    tensor = {"dtype": "DT_STRING", "string_val": [file]}
    listed = {"name": "x", "datatype": "BYTES", "shape": [1], "contents": {"bytes_contents": [file]}}
    spec = {"model_spec": {"name": "pneumonia"}}
    for method, request, expected in [
        ("wardround.v1.Diagnosis/Diagnose", {"model": "pneumonia", "file": file}, '"label": "pneumonia"'),
        ("tensorflow.serving.PredictionService/Predict", {**spec, "inputs": {"x": tensor}}, "probabilities"),
        ("tensorflow.serving.PredictionService/GetModelMetadata", spec, "serving_default"),
        ("tensorflow.serving.ModelService/GetModelStatus", spec, "AVAILABLE"),
        ("inference.GRPCInferenceService/ModelInfer", {"model_name": "pneumonia", "inputs": [listed]}, "FP32"),
        ("grpc.health.v1.Health/Check", {}, '"SERVING"'),
    ]:
        assert expected in output("grpcurl", "-plaintext", "-d", "@", replica.grpc, method, input=json.dumps(request))


def test_schemathesis_finds_nothing(replica, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(
        # A file or row can fit the schema and still not be an image, or not have the model's columns.
        "[checks.positive_data_acceptance]\nexpected-statuses = [200, 400, 404, 409]\n"
        '[[operations]]\ninclude-path-regex = "batch$"\nparameters = { model = "heart" }\n'
        '[[operations]]\ninclude-path-regex = "(diagnose|model})$"\nparameters = { model = "pneumonia" }\n'
    )
    command = [ENVIRONMENTS / "open_inference/bin/schemathesis", "run", f"{replica.url}/openapi.json"]
    assert "passed" in output(
        *command,
        "--checks",
        "all",
        "--seed",
        "1",
        "--max-examples",
        "15",
        "--suppress-health-check",
        "too_slow",
        cwd=tmp_path,
    )


def test_curl_and_tritonclient_verify_an_issued_certificate(tmp_path, files, probability):
    with local.registry(tmp_path) as registry:
        registry.promote("pneumonia", registry.publish(pack(image_bundle())).version)
        key = registry.create_key("ward")
        with serve(tmp_path, "--tls-name", "localhost", "--require-key") as replica:
            curl = ["curl", "-sS", "--data-binary", f"@{files[0]}", "-H", f"Authorization: Bearer {key}"]
            curl.append(f"https://localhost:{replica.port}{DIAGNOSE}")
            assert json.loads(output(*curl, "--cacert", replica.authority))["findings"][0]["probability"] == probability
            assert "certificate" in subprocess.run(curl, capture_output=True, text=True).stderr
            addresses = [f"localhost:{replica.port}", replica.grpc.replace("127.0.0.1", "localhost")]
            seen = use("open_inference", "use_tritonclient.py", *addresses, *files, replica.authority, key)
            check_tritonclient(seen, probability)


def k6(replica, file, *options, **settings):
    settings = {"URL": replica.url, "GRPC": replica.grpc, "FILES": file, "RATE": 20, "SECONDS": 1, **settings}
    command = ["k6", "run", "--quiet", "--no-usage-report", "--address=", *options, ROOT / "loadtests/k6/diagnose.js"]
    command += [f"--env={name}={value}" for name, value in {"P99_MS": 20_000, "CALLERS": 50, **settings}.items()]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(("scenario", "protocol"), [("steady", "grpc"), ("spike", "rest"), ("soak", "rest")])
def test_k6_scenarios_pass_against_a_sound_replica(replica, files, scenario, protocol):
    before = replica.metric("wardround_cases_total", protocol=protocol)
    done = k6(replica, files[0], SCENARIO=scenario, PROTOCOL=protocol)
    assert done.returncode == 0, done.stdout + done.stderr
    assert replica.metric("wardround_cases_total", protocol=protocol) >= before + 15


def test_k6_fails_the_run_when_nothing_is_answered(replica, files):
    assert "thresholds on metrics 'answered'" in k6(replica, files[1]).stderr


def test_a_ramp_becomes_a_plot(replica, files, tmp_path):
    assert k6(replica, files[0], f"--out=csv={tmp_path}/ramp.csv", SCENARIO="ramp", SECONDS=4).returncode == 0
    output(sys.executable, "-m", "loadtests.latency_plot", tmp_path / "ramp.csv", tmp_path / "ramp.png", cwd=ROOT)
    assert (tmp_path / "ramp.png").read_bytes().startswith(b"\x89PNG")

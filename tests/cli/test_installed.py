"""The package as users install it, away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bundles import FINGERPRINT, image_bundle, signed, xray
from wardround.bundle.archive import pack

pytestmark = pytest.mark.skipif(not os.environ.get("WARDROUND_TEST_INSTALL"), reason="set WARDROUND_TEST_INSTALL=1")
ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def install(folder, requirement):
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, folder / "venv"], check=True)
    locked = ["--python", folder / "venv", "--constraint", ROOT / "requirements.lock"]
    subprocess.run([UV, "pip", "install", "-q", *locked, requirement], check=True, cwd=folder)
    return folder / "venv" / "bin" / "wardround"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([UV, "build", "-q", "--wheel", "--python", sys.executable, "-o", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs(source, wheel, tmp_path):
    if source == "git" and not os.environ.get("WARDROUND_TEST_PROVE"):
        pytest.skip("set WARDROUND_TEST_PROVE=1")
    program = install(tmp_path, f"wardround[all] @ {wheel.as_uri() if source == 'wheel' else 'git+' + ROOT.as_uri()}")
    shown = subprocess.check_output([program, "demo", "--exit", "--json", "--home", "home"], cwd=tmp_path)
    assert json.loads(shown)["diagnosis"]["label"] == "pneumonia"


def test_the_base_install_serves_and_names_the_extra_that_training_needs(wheel, tmp_path):
    program, here = install(tmp_path, str(wheel)), {"cwd": tmp_path, "env": os.environ | {"WARDROUND_HOME": "home"}}
    refused = subprocess.run([program, "demo"], capture_output=True, text=True, **here)
    assert (refused.returncode, "pip install '.[train]'" in refused.stderr) == (1, True), refused.stderr
    assert json.loads(subprocess.check_output([program, "model", "list", "--json"], **here)) == []
    (tmp_path / "bundle").write_bytes(pack(signed(image_bundle())))
    (tmp_path / "xray.jpeg").write_bytes(xray(True))
    serve = [program, "serve", "--bundle=bundle", f"--trust={FINGERPRINT}", "--http-port=0", "--grpc-port=0", "--json"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, **here) as server:
        try:
            url = json.loads(server.stdout.readline())["http"]
            assert b"pneumonia" in subprocess.check_output(
                [program, "diagnose", "pneumonia", "xray.jpeg", "--url", url], **here
            )
        finally:
            server.terminate()

"""The README's path on real X-rays: train at three sites, serve, and diagnose."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.commands import command, succeed

DATA = Path(os.environ.get("WARDROUND_TEST_DATA", ""))
pytestmark = pytest.mark.skipif(
    not (os.environ.get("WARDROUND_TEST_PROVE") and DATA.name),
    reason="set WARDROUND_TEST_PROVE=1 and WARDROUND_TEST_DATA",
)


def test_the_served_model_scores_as_simulate_said(tmp_path):
    small, full = DATA / "pneumonia" / "chest_xray", DATA / "pneumonia-fullres" / "chest_xray"
    reported = succeed("simulate", "pneumonia", "--data", small, "--sites", 3, home=tmp_path)
    serve = command("serve", "--http-port", 0, "--grpc-port", 0, "--no-access-log", "--json", home=tmp_path)
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["http"]

            def labels(files):
                return [each["label"] for each in succeed("diagnose", "pneumonia", *files, "--url", url, home=tmp_path)]

            tests, originals = sorted(small.glob("test/*/*.jpeg")), sorted(full.rglob("*.jpeg"))
            right = [label == file.parent.name.lower() for file, label in zip(tests, labels(tests), strict=True)]
            copies = labels(small / file.relative_to(full) for file in originals)
            alike = [ours is not None and ours == copy for ours, copy in zip(labels(originals), copies, strict=True)]
        finally:
            server.terminate()
    print(json.dumps({"served": sum(right) / len(right), "alike": [sum(alike), len(alike)], **reported}))
    assert len(right) == reported["test"]["n"] == 624
    assert sum(right) / 624 == pytest.approx(reported["test"]["accuracy"], abs=0.005)
    assert sum(right) / 624 >= 0.93
    assert reported["validation"]["accuracy"] >= 0.95
    assert sum(alike) / len(alike) >= 0.94

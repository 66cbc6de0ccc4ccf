"""The README's commands, as they stand, on a few of the real X-rays."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DATA = os.environ.get("WARDROUND_TEST_DATA")
pytestmark = pytest.mark.skipif(
    not DATA or "1" not in (os.environ.get("WARDROUND_TEST_TRIALS"), os.environ.get("WARDROUND_TEST_PROVE")),
    reason="set WARDROUND_TEST_TRIALS=1 and WARDROUND_TEST_DATA",
)


def test_the_readme_goes_from_x_rays_to_a_diagnosis_and_a_report(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (Path(__file__).parents[2] / "README.md").read_text(), re.DOTALL)
    install, script = blocks[1].split("\n", 1)
    assert install.startswith("make install")
    source = Path(DATA, "pneumonia")
    few = [file for folder in source.glob("chest_xray/t*/*") for file in sorted(folder.glob("*.jpeg"))[:60]]
    for file in {*few, *(source / name for name in re.findall(r"chest_xray/\S+", script))}:
        (copy := tmp_path / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())
    variables = {
        "WARDROUND_HOME": str(tmp_path / "home"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    command = ["bash", "-ec", "trap 'kill $(jobs -p)' EXIT\n" + script]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "person100_bacteria_475" in done.stdout
    curled, _ = json.JSONDecoder().raw_decode(done.stdout, done.stdout.index('{"id"'))
    assert (curled["model"], curled["version"]) == ("pneumonia", 1)
    assert "Test cases by outcome" in (tmp_path / "pneumonia-1.html").read_text()

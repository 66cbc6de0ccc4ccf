import json
import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from tests.bundles import xray
from tests.commands import command, fail, succeed
from wardround.client import Client
from wardround.study.phantom import write_phantoms


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms")
    write_phantoms(folder, 60, size=48)
    return folder


def all_gone(processes):
    _, alive = psutil.wait_procs(processes, 10)
    return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_the_demo_trains_serves_and_diagnoses_and_its_curl_line_works(tmp_path):
    with subprocess.Popen(command("demo", "--json", home=tmp_path), stdout=subprocess.PIPE) as demo:
        try:
            shown = json.loads(demo.stdout.readline())
            curled = json.loads(subprocess.check_output(shown["curl"], shell=True))
            with Client(shown["url"]) as client:
                well = [client.diagnose("pneumonia-synthetic", xray(False, seed)).label for seed in range(20)]
            children = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.send_signal(signal.SIGINT)
    assert (shown["synthetic"], len(shown["cohort"]), demo.returncode) == (True, 3, 0)
    assert shown["test"]["accuracy"] > 0.95
    assert (curled["label"], curled["synthetic"]) == ("pneumonia", True)
    assert well.count("normal") >= 18
    assert len(shown["clinic"]["alerts"]) >= 2
    assert all_gone(children)
    written = succeed("study", "report", "pneumonia-synthetic", home=tmp_path / "demo", cwd=tmp_path)
    assert json.loads((tmp_path / written["json"]).read_text())["test"] == shown["test"]
    assert "The data is synthetic" in (tmp_path / written["html"]).read_text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_study_publishes_nothing_and_leaves_no_process(tmp_path, data, stop):
    simulate = command("simulate", "pneumonia-synthetic", "--data", data, home=tmp_path)
    with subprocess.Popen(simulate, stderr=subprocess.PIPE, text=True) as process:
        assert any("preparing" in line for line in process.stderr)
        time.sleep(0.3)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert len(children) >= 4
    assert all_gone(children)
    assert succeed("model", "list", home=tmp_path) == []


def test_each_mistake_gets_its_cause(tmp_path, data):
    (tmp_path / "empty").mkdir()
    shutil.copytree(data / "normal", tmp_path / "one" / "normal")
    mistakes = {
        "does not exist": ["--data", tmp_path / "absent"],
        "empty": ["--data", tmp_path / "empty"],
        "is labelled pneumonia": ["--data", tmp_path / "one", "--sites", 1, "--set", "model.weights=random"],
        "more sites (61) than patients (60)": ["--data", data, "--sites", 61],
        "'rounds'": ["--data", data, "--set", "training.ruonds=2"],
        "--data": [],
    }
    for cause, arguments in mistakes.items():
        assert cause in fail("simulate", "pneumonia", *arguments, home=tmp_path / "home")


def test_a_model_hub_that_cannot_be_reached_is_named_with_the_way_round_it(tmp_path, data):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    message = fail("simulate", "pneumonia", "--data", data, "--sites", 1, home=tmp_path, env=offline)
    assert "cannot be reached" in message
    assert "wardround hub add-weights timm/resnet18.tv_in1k" in message

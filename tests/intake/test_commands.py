"""`study init` and `data check`, as a new site runs them."""

import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from wardround.errors import DatasetError
from wardround.intake.image import read_image
from wardround.study.drafting import draft_study
from wardround.study.loading import load_study
from wardround.study.phantom import write_phantoms


@pytest.fixture
def run(tmp_path):
    def run(*arguments, stderr=subprocess.PIPE):
        command = [sys.executable, "-m", "wardround_cli", *arguments, "--home", "home"]
        environment = os.environ | {"TERM": "xterm"}
        return subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=stderr, text=True, env=environment)

    return run


def test_a_folder_is_drafted_and_checked(run, tmp_path):
    write_phantoms(tmp_path / "X rays", 12)
    (tmp_path / "X rays/normal/=cut\x1b[2J.jpeg").write_bytes(b"")
    assert run("study", "init", "X rays", "--out", "s.yaml").returncode == 0
    assert "exists already" in run("study", "init", "X rays", "--out", "s.yaml").stderr
    study = load_study(tmp_path / "s.yaml")
    assert (study.name, study.labels.classes) == ("x-rays", ("normal", "pneumonia"))

    report = json.loads(run("data", "check", "s.yaml", "X rays", "--json", "--left-out", "out.csv").stdout)
    assert (report["cases"], report["classes"]) == (12, {"normal": 6, "pneumonia": 6})
    assert "the file is empty" in (tmp_path / "out.csv").read_text()
    first = read_image((tmp_path / "X rays/normal/synthetic-00000.jpeg").read_bytes(), study.input).pixels
    assert np.array_equal(np.asarray(Image.open(tmp_path / report["contact_sheet"]))[18:146, 2:130, :1], first)

    screen, terminal = pty.openpty()
    shown = run("data", "check", "s.yaml", "X rays", stderr=terminal).stdout
    assert "12 cases of 12 patients" in shown
    assert "the file is empty" in shown
    assert "\x1b" not in shown
    assert b"100%" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)


def test_a_table_is_drafted_without_its_identifiers_and_checked(run, tmp_path):
    rows = [
        f"{n};Name {n};{40 + n};{n},5;{'FM'[n % 2]};2026-01-{n + 1:02};{'yes' if n % 3 else 'no'}" for n in range(30)
    ]
    (tmp_path / "ward.csv").write_text("\n".join(["Ward 4", "id;Who;Age;Dose;Sex;Seen;Relapse", *rows]))
    draft = run("study", "init", "ward.csv").stdout
    (tmp_path / "s.yaml").write_text(draft)
    assert "Name 1" not in draft
    assert "The last column, 'Relapse', is taken as the label" in draft
    assert json.loads(run("data", "check", "s.yaml", "ward.csv", "--json").stdout)["columns"] == [
        {"name": "Age", "unit": None, "missing": 0, "min": 40, "median": 54.5, "max": 69},
        {"name": "Dose", "unit": None, "missing": 0, "min": 0.5, "median": 15, "max": 29.5},
        {"name": "Sex", "unit": None, "missing": 0, "categories": {"F": 15, "M": 15}},
    ]
    refused = run("data", "check", "s.yaml", "ward.csv", "--set", "reading.label_column=Relaps")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "if it is 'Relapse'" in refused.stderr


def test_one_class_is_a_warning_at_a_site_but_too_few_for_a_draft(run, tmp_path):
    write_phantoms(tmp_path / "data", 1)
    assert "No case is pneumonia" in run("data", "check", "pneumonia", "data").stdout
    with pytest.raises(DatasetError, match="two class folders"):
        draft_study(tmp_path / "data")

"""Each kind of task, and each of the simulator's experiments, through the command line, on synthetic data."""

import csv
import html
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.commands import fail, succeed
from wardround.study.loading import load_study

pytestmark = pytest.mark.skipif(
    "1" not in (os.environ.get("WARDROUND_TEST_TRIALS"), os.environ.get("WARDROUND_TEST_PROVE")),
    reason="runs many studies; set WARDROUND_TEST_TRIALS=1",
)
COLOURS = ("red", "lime", "blue")
STUDY = """
name: spots
dataset: spots
synthetic: true
input: {kind: image, size: 16, channels: 3, normalise: {divide: 255}}
labels: {classes: [red, lime, blue]}
model: {network: cnn, filters: [8, 8]}
training: {rounds: 4, epochs: 4, batch: 16, learning_rate: 0.03}
"""


def sets(*keys):
    return [part for key in keys for part in ("--set", key)]


def spots(folder, several, seed=0):
    """Coloured spots on noise, and a table that names each picture's colours."""
    random, rows = np.random.default_rng(seed), [("image", "label")]
    folder.mkdir()
    for number in range(240):
        shown = [colour for colour in COLOURS if random.random() < 0.5] if several else [COLOURS[number % 3]]
        picture = Image.fromarray(random.integers(0, 80, (32, 32, 3), np.uint8))
        for colour in shown:
            ImageDraw.Draw(picture).circle((random.integers(6, 26), 5 + 11 * COLOURS.index(colour)), 5, colour)
        picture.save(folder / f"{number}.png")
        rows.append((f"{number}.png", "|".join(shown) or "No Finding"))
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    (study := folder.with_suffix(".yaml")).write_text(STUDY)
    return study, "--data", folder


def report(model, home):
    written = succeed("study", "report", model, home=home, cwd=home)
    return json.loads((home / written["json"]).read_text()), (home / written["html"]).read_text()


def test_competing_classes_train_through_dropouts_and_then_fine_tune(tmp_path):
    study = spots(tmp_path / "data", several=False)
    result = succeed("simulate", *study, "--sites", 4, "--dropouts", 1, home=tmp_path)
    assert result["test"]["accuracy"] > 0.85
    summed = [line for line in Path(tmp_path, "simulations/last.log").read_text().splitlines() if "summed" in line]
    cohorts = [frozenset(re.findall(r"site-\d", line)) for line in summed if "train/" in line]
    assert list(map(len, cohorts)) == [3] * 4
    assert len(set(cohorts)) > 1
    figures, page = report("spots", tmp_path)
    assert np.trace(figures["confusion"]) == round(result["test"]["accuracy"] * result["test"]["n"])
    assert "Called lime" in page
    (tmp_path / "again.yaml").write_text(html.unescape(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1]))
    assert load_study(str(tmp_path / "again.yaml")).model_dump(mode="json") == figures["study"]

    local = spots(tmp_path / "local", several=False, seed=1)[1:]
    tuned = succeed("model", "fine-tune", "spots", *local, *sets("model.frozen=1"), home=tmp_path)
    assert (tuned["model"], tuned["version"]) == ("spots-local", 1)
    assert tuned["test"]["accuracy"] > 0.85
    assert report("spots-local", tmp_path)[0]["lineage"]["parent"] == figures["digest"]


def test_several_labels_train_with_a_site_held_out_and_are_evaluated_again(tmp_path):
    study = (*spots(tmp_path / "data", several=True), *sets("labels.multi=true", "per_site=true"))
    result = succeed("simulate", *study, "--sites", 4, *sets("hold_out=site-4"), home=tmp_path)
    assert result["test"]["auc"] > 0.95
    assert result["sites"]["site-4"]["n"] == 60
    figures, page = report("spots", tmp_path)
    assert figures["lineage"]["sites"] == ["site-1", "site-2", "site-3"]
    assert "Always answering no" in page
    only = sets("training.method=none", "training.start_from=spots:1")
    again = succeed("simulate", *study, "--sites", 4, *only, home=tmp_path)
    assert again["sites"]["site-4"]["n"] == 60
    assert again["sites"]["site-4"]["accuracy"] == result["sites"]["site-4"]["accuracy"]
    assert len(succeed("model", "list", "spots", home=tmp_path)) == 1


def test_a_comparison_tests_every_arm_on_the_same_patients(tmp_path):
    arms = succeed("study", "compare", "bipolar", "--sites", 2, home=tmp_path)
    assert list(arms) == ["federated", "pooled", "site-1 alone", "site-2 alone"]
    assert len({arm["test"]["n"] for arm in arms.values()}) == 1
    assert arms["federated"]["test"]["auc"] == pytest.approx(arms["pooled"]["test"]["auc"], abs=1e-4)
    assert succeed("model", "list", home=tmp_path) == []


def test_dropouts_that_cannot_work_are_refused(tmp_path):
    assert "trains in rounds" in fail("simulate", "bipolar", "--dropouts", 1, home=tmp_path)
    assert "too few sites" in fail("simulate", "bipolar-mlp", "--dropouts", 5, home=tmp_path)

import os
from collections import Counter
from pathlib import Path

import pytest

from wardround.intake.dataset import load_dataset
from wardround.study.loading import load_study, presets
from wardround.study.plan import describe
from wardround.study.schema import Study
from wardround.study.sources import locate


@pytest.mark.parametrize("name", presets())
def test_a_preset_is_named_after_its_file_and_travels_unchanged(name):
    study = load_study(name)
    assert study.name == name
    assert Study.model_validate_json(study.model_dump_json()).digest == study.digest
    assert any("rounds" in line for line in describe(study)) == (study.training.method == "gradient")


@pytest.mark.skipif(not os.environ.get("WARDROUND_TEST_DATA"), reason="set WARDROUND_TEST_DATA")
def test_the_heart_files_get_flambys_split(tmp_path):
    study = load_study("heart")
    path, reading = locate(study, Path(os.environ["WARDROUND_TEST_DATA"], "heart-disease"), tmp_path)
    counts = Counter(
        (c.site, c.split) for c in load_dataset(path, study.input, study.labels, reading, study.population).cases
    )
    published = {"cleveland": (199, 104), "hungarian": (172, 89), "switzerland": (30, 16), "va": (85, 45)}
    assert {site: (counts[site, "train"], counts[site, "test"]) for site in published} == published

import pytest

from tests.bundles import xray
from wardround.study.loading import load_study
from wardround_trainer.datasets import read_cases
from wardround_trainer.folder import Settings, Source
from wardround_trainer.policy import OPEN, SiteError


def test_a_private_study_needs_to_know_whose_each_picture_is(tmp_path):
    for number, label in enumerate(("normal", "pneumonia")):
        (tmp_path / label).mkdir()
        (tmp_path / label / f"{number}.jpeg").write_bytes(xray(bool(number), number, 64))
    plain = load_study("pneumonia-synthetic")
    private = load_study("pneumonia-synthetic", ["privacy.epsilon=3", "model.frozen=all", "model.weights=random"])

    def cases(study, **reading):
        source = Source(path=str(tmp_path), reading=reading)
        return len(read_cases(Settings(policy=OPEN, datasets={study.dataset: source}), study).cases)

    with pytest.raises(SiteError, match="whose each picture"):
        cases(private)
    assert cases(plain) == cases(private, patient_pattern=".+") == 2

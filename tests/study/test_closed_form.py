import asyncio

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.study.tables import sites_of
from wardround.intake.dataset import load_dataset
from wardround.intake.row import encode, owners
from wardround.study.bipolar import draw_hospitals, true_score, write_hospitals
from wardround.study.in_process import InProcess
from wardround.study.loading import load_study
from wardround.study.steps.closed_form import fit_head
from wardround.study.steps.describe import describe

STUDY = load_study("bipolar")


def fit(folder, sites):
    async def run(cohort):
        summary = await describe(STUDY, cohort)
        start = {"weights": np.zeros(len(owners(STUDY.input)) + 1)}
        return summary.intake, (await fit_head(STUDY, summary, start, cohort))["weights"]

    return asyncio.run(run(InProcess(sites_of(STUDY, folder, sites))))


def test_the_head_is_the_same_on_one_site_and_on_three(tmp_path):
    assert fit(tmp_path, 1)[1] == pytest.approx(fit(tmp_path, 3)[1], abs=1e-5)


def test_the_generators_ceiling_is_as_stated():
    table = draw_hospitals(0, 40_000)
    assert roc_auc_score(table["response"] == "yes", true_score(table)) == pytest.approx(0.87, abs=0.003)


def test_the_head_comes_close_to_the_ceiling_on_new_patients(tmp_path):
    (intake, weights), table = fit(tmp_path, 3), draw_hospitals(1)
    path = write_hospitals(tmp_path / "new.csv", 1)
    cases = load_dataset(path, STUDY.input, STUDY.labels, STUDY.reading, STUDY.population).cases
    ours = roc_auc_score([case.labels[0] for case in cases], encode(cases.values, intake) @ weights[:-1])
    assert ours > roc_auc_score(table["response"] == "yes", true_score(table)) - 0.005

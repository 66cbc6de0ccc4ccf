import asyncio
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.studies import Shelf, works
from wardround.errors import ForbiddenError, StudyError
from wardround.federation.privacy import gaussian, noise_sigma
from wardround.federation.task import Slot, Task
from wardround.intake.cases import Dataset
from wardround.intake.dataset import load_dataset
from wardround.study.holdings import Holdings
from wardround.study.in_process import InProcess
from wardround.study.loading import load_study
from wardround.study.phantom import write_phantoms
from wardround.study.plan import plan
from wardround.study.run import run
from wardround.study.splits import assign
from wardround.study.work import KINDS, StudyWork

PRIVATE = ["privacy.epsilon=3", "input.size=32", "model.filters=[8, 16]", "model.weights=random", "model.frozen=all"]
PRIVATE += ["training.views=2", "training.rounds=2"]
METHODS = ("closed-form", "gradient")


def private_study(method):
    return load_study("pneumonia-synthetic", [*PRIVATE, f"training.method={method}"])


class Recording(InProcess):
    def __init__(self, works):
        super().__init__(works)
        self.tasks = []

    async def sum(self, task):
        self.tasks.append(task)
        return await super().sum(task)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """A closed-form study's tasks, its bundle, and its folder."""
    folder, study = tmp_path_factory.mktemp("private"), private_study("closed-form")
    write_phantoms(folder / "data", 120, size=48)
    cohort = Recording(works(study, folder / "data", folder, 1))
    return cohort.tasks, asyncio.run(run(study, cohort, Shelf())), folder


def test_the_bundle_states_its_privacy_and_every_planned_step_was_needed(ran):
    tasks, bundle, _ = ran
    assert (bundle.manifest.lineage.epsilon, bundle.manifest.lineage.delta) == (3, 1e-5)
    assert sorted(task.step for task in tasks) == sorted(plan(private_study("closed-form")))


@pytest.mark.parametrize("method", METHODS)
def test_the_steps_that_touch_one_patient_together_cost_the_stated_epsilon(method):
    """By the exact curve of the Gaussian mechanism (Balle and Wang, ICML 2018), without the accounting library."""
    steps = plan(private_study(method))
    parts = {"test": ["evaluate/test"], "val": ["scores/fp32", "distances", "evaluate/val"]}
    parts["train"] = set(steps) - {"describe", "prepare", *parts["test"], *parts["val"]}
    for touching in parts.values():
        mu = math.hypot(*(1 / noise_sigma(3, 1e-5, steps[step].share) for step in ("describe", *touching)))
        delta = stats.norm.cdf(mu / 2 - 3 / mu) - math.exp(3) * stats.norm.cdf(-mu / 2 - 3 / mu)
        assert delta == pytest.approx(1e-5, rel=1e-3)


@pytest.mark.parametrize("part", ["train", "val", "test"])
def test_a_patient_with_many_pictures_moves_no_sum_past_its_bound_nor_any_of_another_part(ran, part):
    tasks, _, folder = ran
    study = private_study("closed-form")
    cases = list(load_dataset(folder / "data", study.input, study.labels, study.reading, study.population).cases)
    placed = assign(cases, b"salt", study.split)
    others, added = cases[:50] + cases[-50:], [case._replace(patient="many", split=part) for case in cases[56:64]]
    others = [case._replace(split=where) for case, where in zip(others, placed[:50] + placed[-50:], strict=True)]
    head = next(task for task in tasks if task.step == "head")
    weights = {"weights": np.linspace(-9, 9, 17, dtype=np.float32), "statistics": np.zeros(0, np.float32)}
    settings = head.settings.partition(',"patients"')[0] + ',"index":0,"whole":1}'
    moved = set()
    for task in (*tasks, Task("train/0", "train", {"gradient": Slot((17,))}, settings, weights)):
        kind = KINDS[task.kind]
        held = (Holdings(study, Dataset(data), b"salt", folder / "site-1", "") for data in (others, others + added))
        without, within = (kind.answer(each, task, {}, lambda _: None).arrays for each in held)
        for name in task.slots:
            change = np.linalg.norm(within[name] - without[name])
            assert change <= kind.sensitivity(study)[name] + 1e-4, (task.step, name)
            moved |= {task.step} if change > 1e-4 else set()
    assert (
        moved - {"describe"}
        == {
            "train": {"head", "head/mean", "head/length", "moments", "train/0"},
            "val": {"scores/fp32", "distances", "evaluate/val"},
            "test": {"evaluate/test"},
        }[part]
    )


def test_a_site_adds_fresh_noise_of_the_planned_size(ran):
    tasks, _, folder = ran
    study, task = private_study("closed-form"), next(task for task in tasks if task.step == "head")
    work = works(study, folder / "data", folder, 1)["site-1"]
    draws = np.array([work.compute(task, {}, lambda _: None).arrays["cross"] for _ in range(200)])
    assert draws.std(axis=0).mean() == pytest.approx(noise_sigma(3, 1e-5, plan(study)["head"].share / 2), rel=0.15)
    assert stats.kstest(gaussian((50_000,)), "norm").pvalue > 1e-6


def test_a_site_refuses_what_the_approved_study_does_not_call_for(ran):
    tasks, _, folder = ran
    work, first = StudyWork(private_study("closed-form"), Dataset([]), b"", folder), tasks[0]
    changes = [{"step": "describe/again"}, {"kind": "evaluate"}, {"alone": True}, {"round": True}]
    for change in (*changes, {"slots": {"cases": Slot((3,))}}, {"step": "ranges", "kind": "ranges"}):
        with pytest.raises(ForbiddenError):
            work.compute(replace(first, **change), {}, lambda _: None)


@pytest.mark.parametrize("setting", ["per_site=true", "training.patience=2", "training.strategy=median"])
def test_a_study_cannot_promise_privacy_and_also_ask_for_what_would_break_it(setting):
    with pytest.raises(StudyError, match="cannot be used with privacy"):
        load_study("pneumonia-synthetic", [*PRIVATE, setting])

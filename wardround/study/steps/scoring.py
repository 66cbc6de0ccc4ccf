"""A site's side of evaluation: it runs the bundle as inference would, abstentions and all, and counts what happened."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from wardround.arrays import Array, Arrays
from wardround.bundle.archive import unpack
from wardround.bundle.model import Model
from wardround.cores import compute_threads
from wardround.document import Document
from wardround.evaluation.histograms import log_odds, logit
from wardround.evaluation.scores import tally_outcomes
from wardround.federation.task import Contribution, Task
from wardround.intake.image import outside, read_image, to_tensor
from wardround.intake.row import encode, owners
from wardround.study.holdings import Advance, Holdings
from wardround.study.schema import Study
from wardround.study.steps.step import Kind, score_bins

BUNDLE, STABLE = "bundle", "stable"
AGES = (0, 18, 40, 65, math.inf)
SEXES, AGE_BANDS = ("female", "male"), ("under 18", "18 to 39", "40 to 64", "65 and over")
SUBGROUPS = SEXES + AGE_BANDS
DECILES = 10


class Evaluate(Document):
    part: Literal["val", "test"]


@dataclass(frozen=True)
class Answers:
    ranking: Array
    probabilities: Array
    positive: Array
    unfamiliarity: Array
    abstained: Array


def _answers(held: Holdings, model: Model, cases: Array, advance: Advance) -> Answers:
    labels, findings = model.manifest.labels, held.truth.shape[1]
    parts = [(np.zeros((0, findings)),) * 2 + (np.zeros((0, findings), bool), np.zeros(0), np.zeros(0, bool))]
    for tensors, refused in _tensors(held, model, cases, advance):
        seen = model.predict(tensors)
        ranking = logit(seen.probabilities) if labels.exclusive else seen.logits
        parts.append((ranking, seen.probabilities, seen.positive, seen.unfamiliarity, seen.unfamiliar | refused))
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def _tensors(held: Holdings, model: Model, cases: Array, advance: Advance) -> Iterator[tuple[Array, Array]]:
    """Batches, and which of their cases the intake itself would not let through."""
    intake, population = model.manifest.intake, model.manifest.population
    for chunk in held.chunks(cases, advance):
        if intake.kind == "table":
            values = held.cases.values[chunk]
            low, high = np.array([(column.low, column.high) for column in intake.columns], float).T
            tensors, refused = encode(values, intake), ((values < low) | (values > high)).any(axis=1)
        else:
            pictures = [read_image(held.file(case), intake) for case in chunk]
            tensors = to_tensor(np.stack([picture.pixels for picture in pictures]), intake)
            refused = np.array([outside(picture, population) is not None for picture in pictures])
        pieces = held.pieces(tensors)
        yield from zip(np.split(tensors, pieces), np.split(refused, pieces), strict=True)


def _cases(held: Holdings, task: Task, trained_at: tuple[str, ...]) -> Array:
    part, study = Evaluate.model_validate_json(task.settings).part, held.study
    if held.site == study.hold_out and not task.alone:
        return held.parts[part]
    # Where the model has met no patient, every case can test it, unless the dataset sets its own aside for that.
    untrained_here = held.site == study.hold_out or (study.training.method == "none" and study.parent)
    stranger = untrained_here and held.site not in trained_at
    if stranger and "test" not in held.cases.columns["split"]:
        return np.concatenate(list(held.own.values()))
    return held.own[part]


def _answer(held: Holdings, task: Task, _state: Arrays, advance: Advance) -> Contribution:
    model = Model(unpack(task.inputs[BUNDLE].tobytes()), compute_threads())
    cases = _cases(held, task, model.manifest.lineage.sites)
    ours, truth, weights = _answers(held, model, cases, advance), held.truth[cases], held.weights[cases]
    arrays = _tally(held.study, ours, truth, weights)
    answered, findings = weights * ~ours.abstained, truth.shape[1]
    decile = _decile(ours.probabilities) + DECILES * (truth + 2 * np.arange(findings))
    arrays["deciles"] = np.bincount(decile.ravel(), np.repeat(answered, findings), findings * 2 * DECILES)
    arrays["unfamiliarity"] = np.bincount(_decile(ours.unfamiliarity), weights, DECILES)
    arrays["confusion"] = (truth * weights[:, None]).T @ (ours.positive & ~ours.abstained[:, None])
    if STABLE in task.inputs:
        theirs = _answers(held, Model(unpack(task.inputs[STABLE].tobytes()), compute_threads()), cases, advance)
        arrays |= {f"stable/{name}": counts for name, counts in _tally(held.study, theirs, truth, weights).items()}
        first, second = (((a.positive == truth).mean(axis=1) * ~a.abstained) for a in (ours, theirs))
        arrays["pairs"] = np.array([weights @ (first > second), weights @ (second > first)])
    if "subgroups/outcomes" in task.slots:
        groups = [_tally(held.study, ours, truth, weights * member) for member in _subgroups(held, cases)]
        arrays |= {f"subgroups/{name}": np.stack([group[name] for group in groups]) for name in groups[0]}
    if task.alone:
        arrays["usage"] = held.usage.copy()
    if "shuffled" in task.slots:
        arrays["shuffled"] = np.stack(list(_shuffled(held, model, cases)))
    return Contribution({name: arrays[name].reshape(slot.shape) for name, slot in task.slots.items()})


def _tally(study: Study, answers: Answers, truth: Array, weights: Array) -> dict[str, Array]:
    return {
        "outcomes": tally_outcomes(truth, answers.positive, answers.abstained, weights),
        "histogram": score_bins(study).tally(answers.ranking, truth, weights * ~answers.abstained),
    }


def _decile(shares: Array) -> Array:
    return np.array(np.clip(np.nan_to_num(shares, nan=1) * DECILES, 0, DECILES - 1), np.intp)


def _subgroups(held: Holdings, cases: Array) -> list[Array]:
    sex, age = np.array(held.cases.columns["sex"], object)[cases], np.array(held.cases.columns["age"], float)[cases]
    return [sex == "female", sex == "male", *((age >= low) & (age < high) for low, high in pairwise(AGES))]


def _shuffled(held: Holdings, model: Model, cases: Array) -> Iterator[Array]:
    """Score histograms with nothing shuffled, and then with each column in turn shuffled among this site's cases."""
    intake, study = model.manifest.intake, held.study
    assert intake.kind == "table"
    tensors, order = held.tensors(cases, intake), np.random.default_rng(study.seed).permutation(len(cases))
    for column in range(-1, len(intake.columns)):
        mixed = np.where(np.array(owners(intake)) == column, tensors[order], tensors)
        logits = model.predict(mixed).logits if len(cases) else np.zeros((0, held.truth.shape[1]))
        yield score_bins(study).tally(log_odds(logits, study.labels), held.truth[cases], held.weights[cases])


def _sensitivity(study: Study) -> dict[str, float]:
    each_finding = ("outcomes", "histogram", "deciles", "stable/outcomes", "stable/histogram")
    return {"unfamiliarity": 1, "pairs": 1} | dict.fromkeys(each_finding, math.sqrt(len(study.labels.findings)))


KIND = Kind(_answer, _sensitivity)

"""Describe: how many patients, cases and labels the cohort has, and the spread of a table's columns."""

import math
from dataclasses import dataclass

import numpy as np

from wardround.arrays import Array, Arrays
from wardround.errors import StudyError
from wardround.federation.task import Cohort, Contribution, Slot, Task
from wardround.intake.limits import BINS, count_magnitudes, with_limits
from wardround.intake.settings import Column, Intake
from wardround.study.holdings import Advance, Holdings
from wardround.study.schema import Study
from wardround.study.splits import PARTS
from wardround.study.steps.step import Kind, Settings, add_up, statistic

LIMBS = 2.0 ** np.array([30, -10, -50])
"""A column's scale is not known yet, so its sums travel in three pieces that together cover any."""


@dataclass(frozen=True)
class Summary:
    intake: Intake
    patients: tuple[int, ...]
    """In training, validation and test."""
    cases: Array
    classes: Array
    """(parts, classes)"""
    left_out: int


async def describe(study: Study, sites: Cohort) -> Summary:
    intake = study.input
    slots = {"patients": statistic(3), "classes": statistic(3, len(study.labels.classes))}
    if not study.privacy:
        slots |= {"cases": statistic(3), "left_out": statistic(1)}
        if intake.kind == "table":
            columns = len(intake.columns)
            slots |= {"moments": Slot((len(LIMBS), 3, columns)), "magnitudes": Slot((columns, BINS))}
    total = await add_up(sites, "describe", slots, Settings(intake=intake))
    if intake.kind == "table" and "moments" in total:
        learnt = map(_learn, intake.columns, np.tensordot(LIMBS, total["moments"], 1).T)
        intake = with_limits(intake.model_copy(update={"columns": tuple(learnt)}), total["magnitudes"])
    least = 1 if study.privacy else 0
    patients, classes = np.maximum(total["patients"], least), np.maximum(total["classes"], least)
    left_out = round(total["left_out"][0]) if "left_out" in total else 0
    return Summary(intake, tuple(map(round, patients)), total.get("cases", patients), classes, left_out)


def require_every_class(study: Study, summary: Summary, parts: tuple[int, ...] = (0, 1)) -> None:
    for part in parts:
        counts, name = summary.classes[part], ("training", "validation", "test")[part]
        absent = [label for label, count in zip(study.labels.classes, counts, strict=True) if not count]
        # A rare class may miss validation; what cannot be done is to calibrate on fewer than two.
        if absent and (len(counts) - len(absent) < 2 or (part == 0 and not study.labels.multi)):
            raise StudyError(
                f"none of the {summary.patients[part]} {name} patients is labelled {' or '.join(absent)}: "
                f"a study needs more than one class, and enough patients of each"
            )


def _learn(column: Column, moments: Array) -> Column:
    count, total, squares = map(float, moments)
    if column.categories or not count:
        return column
    mean = total / count
    spread = math.sqrt(max(squares / count - mean * mean, 0))
    return column.model_copy(update={"mean": mean, "std": spread if spread > 1e-6 * abs(mean) else 1.0})


def _answer(held: Holdings, _task: Task, _state: Arrays, _advance: Advance) -> Contribution:
    parts = [held.parts[part] for part in PARTS]
    arrays = {
        "patients": np.array([held.count_patients(cases) for cases in parts]),
        "classes": np.stack([held.weights[cases] @ held.classes[cases] for cases in parts]),
        "cases": np.array([len(cases) for cases in parts]),
        "left_out": np.array([held.left_out]),
    }
    if held.study.input.kind == "table":
        columns = [column[~np.isnan(column)].astype(np.float64) for column in held.cases.values[parts[0]].T]
        rest = np.array([(len(column), column.sum(), column @ column) for column in columns]).T
        pieces = []
        for limb in LIMBS:
            pieces.append(np.round(rest / limb))
            rest = rest - pieces[-1] * limb
        arrays |= {"moments": np.stack(pieces), "magnitudes": count_magnitudes(held.cases.values[parts[0]])}
    return Contribution(arrays)


def _sensitivity(study: Study) -> dict[str, float]:
    return {"patients": 1, "classes": math.sqrt(len(study.labels.classes)) if study.labels.multi else 1}


KIND = Kind(_answer, _sensitivity)

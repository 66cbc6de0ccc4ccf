"""The curves and tables behind a study's report. A bundle carries them, so they hold no single patient's score."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from wardround.arrays import Array, Arrays
from wardround.bundle.manifest import Scores
from wardround.document import Document
from wardround.evaluation.histograms import auc, called_positive
from wardround.evaluation.scores import scores
from wardround.study.labels import Labels

SMALLEST_CELL = 10
Points = tuple[tuple[float, float], ...]


class Finding(Document):
    label: str
    auc: float | None
    outcomes: tuple[tuple[float, ...], ...]
    """Cases without the finding, then with it; each as called negative, called positive, and abstained."""
    roc: Points = ()
    precision_recall: Points = ()
    calibration: Points = ()
    """The middle of each tenth of probability that has enough cases, and the share of them that were positive."""


class RoundScore(Document):
    loss: float | None
    auc: float | None


class Usage(Document):
    """What the study cost a site, since its trainer last started."""

    seconds: float
    cpu_seconds: float
    peak_memory_bytes: float
    bytes_sent: float


class Details(Document):
    format: Literal[1] = 1
    rounds: tuple[RoundScore, ...] = ()
    findings: tuple[Finding, ...] = ()
    confusion: tuple[tuple[float, ...], ...] = ()
    """For competing findings: a row for each true class."""
    sites: dict[str, Scores | None] = {}
    usage: dict[str, Usage] = {}
    subgroups: dict[str, Scores | None] = {}
    """None stands for a group too small to show."""
    importance: dict[str, float] = {}
    """The AUC lost when each column is shuffled."""


def reported(groups: Mapping[str, Arrays], labels: Labels) -> dict[str, Scores | None]:
    """Each group's figures. Where few cases are on one side of the truth, any figure but accuracy would expose them."""
    sides = {name: counts["outcomes"].sum(axis=(0, 2)) for name, counts in groups.items()}
    hidden = _withheld({name: both.sum() / len(labels.findings) for name, both in sides.items()})
    partly = {name for side in (0, 1) for name in _withheld({name: both[side] for name, both in sides.items()})}
    blank = dict.fromkeys(Scores.model_fields.keys() - {"n", "abstained", "accuracy", "accuracy_interval"})
    shown = {name: None if name in hidden else scores(counts, labels) for name, counts in groups.items()}
    return {name: each.model_copy(update=blank) if each and name in partly else each for name, each in shown.items()}


def _withheld(sizes: Mapping[str, float]) -> list[str]:
    """The small cells, and the next smallest for as long as taking the rest from the total would give a small one."""
    withheld: list[str] = []
    for name in sorted(sizes, key=sizes.__getitem__):
        if sizes[name] < SMALLEST_CELL or 0 < sum(map(sizes.__getitem__, withheld)) < SMALLEST_CELL:
            withheld.append(name)
    return withheld


def curves(total: Arrays, labels: Labels) -> tuple[Finding, ...]:
    findings = []
    for index, label in enumerate(labels.findings):
        counts, outcomes = total["histogram"][index], np.round(np.maximum(total["outcomes"][index], 0))
        finding = Finding(label=label, auc=auc(counts), outcomes=outcomes.tolist())
        if finding.auc is not None:
            finding = finding.model_copy(update=_ranking_curves(np.maximum(counts, 0)))
        if "deciles" in total:
            cases, positives = total["deciles"][index].sum(axis=0), total["deciles"][index][1]
            shown = cases >= SMALLEST_CELL
            middles = (np.flatnonzero(shown) + 0.5) / len(cases)
            finding = finding.model_copy(update={"calibration": _points(middles, positives[shown] / cases[shown])})
        findings.append(finding)
    return tuple(findings)


def _ranking_curves(counts: Array) -> dict[str, Points]:
    """Each point adds a few cases to the last, and there are at most about a hundred."""
    false, true = called_positive(counts)[:, ::-1]
    stride = max(SMALLEST_CELL / 2, counts.sum() / 100)
    kept = np.union1d(np.unique((false + true) // stride, return_index=True)[1], [len(true) - 1])
    false, true = false[kept], true[kept]
    recall, some = true / true[-1], false + true > 0
    precision = true[some] / (false + true)[some]
    return {"roc": _points(false / false[-1], recall), "precision_recall": _points(recall[some], precision)}


def _points(x: Array, y: Array) -> Points:
    return tuple((round(float(a), 4), round(float(b), 4)) for a, b in zip(x, y, strict=True))

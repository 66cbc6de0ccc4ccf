"""The report's plots, as SVG."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from wardround.evaluation.details import Details

STYLE: dict[Any, Any] = {"text.parse_math": False, "svg.hashsalt": "report", "font.size": 9}
STYLE |= {"axes.spines.top": False, "axes.spines.right": False}
Line = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Plot:
    title: str
    source: str
    """A data URL. As an image, it can run no script."""


def plots(details: Details) -> list[Plot]:
    with matplotlib.rc_context(STYLE):
        return list(_plots(details))


def _plots(details: Details) -> Iterator[Plot]:
    for title, name, axis in (("Training loss", "loss", "Loss"), ("Validation AUC in training", "auc", "AUC")):
        points = [(i, value) for i, each in enumerate(details.rounds, 1) if (value := getattr(each, name)) is not None]
        yield from _lines(title, "Round", axis, {"": points}, square=False)
    curves = (
        ("ROC", "roc", "1 - specificity", "Sensitivity"),
        ("Precision and recall", "precision_recall", "Recall", "Precision"),
        ("Calibration", "calibration", "Probability given", "Share that were positive"),
    )
    for title, name, x, y in curves:
        lines = {finding.label: getattr(finding, name) for finding in details.findings}
        yield from _lines(title, x, y, lines, square=True, diagonal=name != "precision_recall")
    if details.importance:
        ranked = sorted(details.importance.items(), key=lambda item: item[1])[-20:]
        figure = Figure((4.2, 3.3), layout="constrained")
        axes = figure.subplots()
        axes.barh(range(len(ranked)), [loss for _, loss in ranked], tick_label=[name[:28] for name, _ in ranked])
        axes.set_xlabel("AUC lost when shuffled")
        yield _saved("Feature importance", figure)


def _lines(
    title: str, x: str, y: str, lines: Mapping[str, Line], square: bool, diagonal: bool = False
) -> Iterator[Plot]:
    if not (lines := {label: points for label, points in lines.items() if points}):
        return
    figure = Figure((4.2, 3.3 + 0.16 * (len(lines) // 3)), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x, ylabel=y, **({"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)} if square else {}))
    if len(lines) > 10:
        axes.set_prop_cycle(color=[matplotlib.colormaps["tab20"](index) for index in range(20)])
    if diagonal:
        axes.plot([0, 1], [0, 1], ":", color="grey")
    if not square:
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    drawn = [axes.plot(*zip(*points, strict=True), ".-" if len(points) <= 30 else "-")[0] for points in lines.values()]
    if 1 < len(lines) <= 20:
        figure.legend(
            drawn, [name[:20] for name in lines], loc="outside lower center", ncols=3, fontsize=7, frameon=False
        )
    yield _saved(title, figure)


def _saved(title: str, figure: Figure) -> Plot:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return Plot(title, "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode())

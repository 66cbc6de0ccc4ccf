"""From answers to named tensors, and the signatures that describe them. An abstained row is NaN, never zero."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from wardround.arrays import Array
from wardround.errors import InputError
from wardround.intake.row import tensor_shape
from wardround.intake.settings import TableIntake
from wardround_inference.answer import Answer
from wardround_inference.catalog import Version

TEXTS = ("label", "status", "reason", "id")


@dataclass(frozen=True)
class Port:
    """An input or output: text, or 32-bit floats. The shape is that of one case."""

    name: str
    text: bool
    shape: tuple[int, ...] = ()


def ports(version: Version, original: bool) -> tuple[list[Port], list[Port]]:
    """The inputs and outputs. With `original`, an imported model shows the ones that it came with."""
    manifest = version.manifest
    if original and (signature := manifest.signature):
        outputs = [Port(name, False, tuple(version.shapes[inner])) for name, inner in signature.outputs.items()]
        return [Port(signature.input, False, tensor_shape(version.manifest.intake))], outputs
    inputs = [Port("image", True)]
    if isinstance(manifest.intake, TableIntake):
        inputs = [Port(column.name, column.categories is not None) for column in manifest.intake.columns]
    return inputs, [Port("probabilities", False, (len(manifest.labels.findings),)), *(Port(n, True) for n in TEXTS)]


def tensors(answers: list[Answer], original: bool, wanted: Collection[str] = ()) -> dict[str, Array | list[str]]:
    """With `original`, the network's own outputs; ours are then given only if `wanted` names them."""
    version = answers[0].version
    unanswered = [math.nan] * len(version.manifest.labels.findings)
    ours: dict[str, Array | list[str]] = {
        "probabilities": np.array([one.score.get("probabilities", unanswered) for one in answers], np.float32),
        "label": [one.verdict()[0] or "" for one in answers],
        "status": [one.status for one in answers],
        "reason": [one.score.get("reason", "") for one in answers],
        "id": [one.id for one in answers],
    }
    own: dict[str, Array | list[str]] = {}
    for port in ports(version, True)[1] if original else ():
        blank = np.full(port.shape, np.nan)
        own[port.name] = np.array([one.score.get("outputs", {}).get(port.name, blank) for one in answers], np.float32)
    if not wanted:
        return own or ours
    known = ours | own
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"there is no output named {unknown[0][:80]!r}; these are: {', '.join(known)}")
    return {name: known[name] for name in wanted}


def class_scores(answer: Answer) -> list[tuple[str, float]]:
    """Every class with its probability, as a classification has them."""
    labels = answer.version.manifest.labels
    scores = answer.score.get("probabilities") or [math.nan] * len(labels.findings)
    return list(zip(labels.classes, [1 - scores[0], *scores] if labels.two_class else scores, strict=True))

"""A score, as a caller gets it: with an id, a label and a confidence."""

import os
import time
from dataclasses import dataclass
from typing import Any

from wardround_inference.catalog import Version
from wardround_inference.wire import Score

_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _CROCKFORD for second in _CROCKFORD]
NO_FINDING = "no finding"


def new_id() -> str:
    """A ULID: the time, then 80 random bits, so that ids sort by age and cannot be guessed."""
    number = time.time_ns() // 1_000_000 << 80 | int.from_bytes(os.urandom(10))
    return "".join([_PAIRS[number >> shift & 1023] for shift in range(120, -1, -10)])


def made_at(ulid: str) -> float | None:
    """Seconds since 1970, or None for what is not a ULID."""
    if len(ulid) != 26 or not set(ulid) <= set(_CROCKFORD):
        return None
    return sum(_CROCKFORD.index(digit) << 5 * place for place, digit in enumerate(reversed(ulid[:10]))) / 1000


@dataclass(slots=True)
class Answer:
    id: str
    version: Version
    score: Score
    seconds: float
    """In the network."""

    @property
    def status(self) -> str:
        return "ok" if "probabilities" in self.score else "abstained" if "reason" in self.score else "error"

    @property
    def labels(self) -> list[str]:
        """The class decided, or all the positive findings of a multi-label model."""
        names, positive = self.version.manifest.labels, self.score.get("positive")
        if positive is None:
            return []
        if names.two_class:
            return [names.classes[positive[0]]]
        return [name for name, found in zip(names.classes, positive, strict=True) if found]

    def verdict(self) -> tuple[str | None, float | None]:
        """The label, and the probability that it is right. Of several positive findings, that is the likeliest."""
        names, probabilities = self.version.manifest.labels, self.score.get("probabilities")
        if probabilities is None:
            return None, None
        found = [
            (p, name) for p, name, is_ in zip(probabilities, names.findings, self.score["positive"], strict=True) if is_
        ]
        if found:
            return max(found)[::-1]
        return names.classes[0] if names.two_class else NO_FINDING, 1 - max(probabilities)

    def document(self) -> dict[str, Any]:
        """A `Diagnosis`, as JSON values."""
        version, score = self.version, self.score
        manifest, (label, confidence) = version.manifest, self.verdict()
        columns = (
            manifest.labels.findings,
            score.get("probabilities", ()),
            manifest.thresholds,
            score.get("positive", ()),
        )
        document = {
            "id": self.id,
            "model": version.model,
            "version": version.number,
            "status": self.status,
            "label": label,
            "confidence": confidence,
            "findings": [
                {"label": name, "probability": probability, "threshold": threshold, "positive": positive}
                for name, probability, threshold, positive in zip(*columns, strict=False)
            ],
            "reason": score.get("reason"),
            "synthetic": manifest.synthetic,
        }
        if "explanation" in score:
            document["explanation"] = score["explanation"]
        return document

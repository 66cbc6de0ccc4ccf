"""How a version's latest inputs compare with the validation data that its bundle describes."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wardround.bundle.manifest import Manifest
from wardround_inference.wire import Score

WINDOW = 1000
FEWEST = 100
"""Below this many cases, chance alone gives an index that looks like drift."""
FINDINGS = 32
BINS = 10


@dataclass(frozen=True)
class Comparison:
    signal: str
    finding: str
    live: Sequence[float]
    reference: Sequence[float]

    @property
    def index(self) -> float:
        """The population stability index. The floor keeps an empty bin from making it infinite."""
        shares = ((max(a, 0.005), max(b, 0.005)) for a, b in zip(self.live, self.reference, strict=True))
        return sum((a - b) * math.log(a / b) for a, b in shares)


class Drift:
    """A request only appends. The arithmetic waits for a scrape."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._cases: deque[tuple[list[float] | None, float | None]] = deque(maxlen=WINDOW)

    def __len__(self) -> int:
        return len(self._cases)

    def add(self, score: Score) -> None:
        self._cases.append((score.get("probabilities"), score.get("unfamiliarity")))

    @property
    def abstained(self) -> float:
        return sum(probabilities is None for probabilities, _ in self._cases) / max(len(self._cases), 1)

    def comparisons(self) -> Iterator[Comparison]:
        if (reference := self.manifest.reference) is None:
            return
        answered = [probabilities for probabilities, _ in self._cases if probabilities]
        if len(answered) >= FEWEST:
            for index, expected in enumerate(reference.probabilities[:FINDINGS]):
                live = _shares([case[index] for case in answered])
                yield Comparison("probability", self.manifest.labels.findings[index], live, expected)
        distances = [distance for _, distance in self._cases if distance is not None]
        if self.manifest.familiarity and reference.unfamiliarity and len(distances) >= FEWEST:
            yield Comparison("unfamiliarity", "", _shares(distances), reference.unfamiliarity)


def _shares(values: list[float]) -> list[float]:
    counts = [0] * BINS
    for value in values:
        counts[int(value * BINS) if value < 1 else BINS - 1] += 1
    return [count / len(values) for count in counts]

"""The National Early Warning Score 2 (Royal College of Physicians, 2017)."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from wardround_clinic.vitals.signs import SIGNS

ADULT = 16
"""NEWS2 is not meant for anybody younger."""
INPUTS = ("breathing_rate", "spo2", "on_oxygen", "systolic", "pulse", "consciousness", "temperature")

# The highest value of each band but the last, and the points of every band.
_BANDS = {
    "breathing_rate": ((8, 11, 20, 24), (3, 1, 0, 2, 3)),
    "spo2": ((91, 93, 95), (3, 2, 1, 0)),
    "spo2, scale 2, on air": ((83, 85, 87), (3, 2, 1, 0)),
    "spo2, scale 2, on oxygen": ((83, 85, 87, 92, 94, 96), (3, 2, 1, 0, 1, 2, 3)),
    "on_oxygen": ((0,), (0, 2)),
    "systolic": ((90, 100, 110, 219), (3, 2, 1, 0, 3)),
    "pulse": ((40, 50, 90, 110, 130), (3, 1, 0, 1, 2, 3)),
    "consciousness": ((0,), (0, 3)),
    "temperature": ((35.0, 36.0, 38.0, 39.0), (3, 1, 0, 1, 2)),
}


class Level(IntEnum):
    LOW = 1
    MEDIUM = 2
    HIGH = 3


@dataclass(frozen=True)
class News2:
    points: Mapping[str, int]

    @property
    def total(self) -> int:
        return sum(self.points.values())

    @property
    def missing(self) -> tuple[str, ...]:
        """With any input missing the score is partial: the whole one can only be the same or higher."""
        return tuple(name for name in INPUTS if name not in self.points)

    @property
    def level(self) -> Level | None:
        """The published triggers: 7 or more, 5 or 6, and 3 points from any one sign."""
        if self.total >= 5:
            return Level.HIGH if self.total >= 7 else Level.MEDIUM
        return Level.LOW if 3 in self.points.values() else None


def news2(values: Mapping[str, float], scale: int = 1) -> News2:
    points = {}
    for name in INPUTS:
        if name in values:
            band = name
            if name == "spo2" and scale == 2:
                band = f"spo2, scale 2, on {'oxygen' if values.get('on_oxygen') else 'air'}"
            tops, scores = _BANDS[band]
            points[name] = scores[bisect_left(tops, SIGNS[name].charted(values[name]))]
    return News2(points)

"""Follows one sign of one patient, in constant space, to tell a sustained change from their own baseline."""

import math
from typing import NamedTuple

MARGINS = {"spo2": -3.0, "breathing_rate": 5.0, "pulse": 20.0, "temperature": 1.0, "systolic": -25.0}
"""How far from the baseline is a change, and in which direction."""
SMOOTHING = 300
MEMORY = 24 * 3600
"""The baseline is a mean over time that forgets at this rate. A change that lasts as long becomes the new baseline."""
SETTLED = (6, 3600)
SUSTAINED = (3, 1800)
"""The readings, and the seconds that they span, that make a baseline and a change."""


class Trend(NamedTuple):
    at: float
    value: float
    recent: float
    """The value, smoothed so that one stray reading neither starts nor ends a change."""
    baseline: float
    readings: int = 1
    seconds: float = 0
    changed_at: float = 0
    changed_readings: int = 0

    @property
    def sustained(self) -> bool:
        return self.changed_readings >= SUSTAINED[0] and self.at - self.changed_at >= SUSTAINED[1]


def follow(trend: Trend | None, sign: str, at: float, value: float) -> Trend:
    """The trend after one more reading. A reading older than the last changes nothing."""
    if trend is None or (trend.changed_readings and at - trend.changed_at > MEMORY):
        return Trend(at, value, value, value)
    if at < trend.at:
        return trend
    elapsed = at - trend.at
    recent = value + (trend.recent - value) * math.exp(-elapsed / SMOOTHING)
    settled = trend.readings >= SETTLED[0] and trend.seconds >= SETTLED[1]
    if settled and sign in MARGINS and (recent - trend.baseline) / MARGINS[sign] >= 1:
        # The baseline stands still, or it would follow the patient down.
        began = trend.changed_at if trend.changed_readings else at
        return Trend(at, value, recent, *trend[3:6], began, trend.changed_readings + 1)
    # The first reading after a long gap does not speak for the whole gap.
    weight = min(elapsed, SETTLED[1])
    share = weight / min(trend.seconds + weight, MEMORY) if trend.seconds else 0.5
    baseline = trend.baseline + (value - trend.baseline) * share
    return Trend(at, value, recent, baseline, trend.readings + 1, trend.seconds + weight)

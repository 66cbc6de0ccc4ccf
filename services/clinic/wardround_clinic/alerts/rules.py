"""The alert rules, as pure functions. Those on vital signs recommend imaging, and never name a disease."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from wardround_clinic.alerts.baseline import Trend
from wardround_clinic.alerts.news2 import Level, News2, news2
from wardround_clinic.vitals.signs import SIGNS

CURRENT = 4 * 3600
"""How many seconds a reading speaks for the patient."""

Trends = Mapping[str, Trend]
_RESPONSE = {
    Level.LOW: "Review urgently on the ward",
    Level.MEDIUM: "Review urgently",
    Level.HIGH: "Assess as an emergency",
}


@dataclass(frozen=True)
class Concern:
    rule: Literal["news2", "baseline", "silence", "finding"]
    about: str
    """A patient has at most one open alert for each rule and subject."""
    level: Level
    title: str
    detail: str


def current(trends: Trends, now: float) -> dict[str, float]:
    return {sign: trend.value for sign, trend in trends.items() if now - trend.at <= CURRENT}


def early_warning(trends: Trends, scale: int, now: float) -> News2 | None:
    """The score, unless it does not apply to this patient (scale 0) or nothing current goes into it."""
    score = news2(current(trends, now), scale)
    return score if scale and score.points else None


def vital_concerns(trends: Trends, scale: int, now: float) -> Iterator[Concern]:
    if (score := early_warning(trends, scale, now)) and score.level:
        detail = f"{_RESPONSE[score.level]}, and consider a chest X-ray."
        if score.missing:
            detail += f" The score lacks: {', '.join(SIGNS[name].title.lower() for name in score.missing)}."
        title = f"NEWS2 of {score.total}{' (partial)' if score.missing else ''}"
        yield Concern("news2", "", score.level, title, detail)
    changes = [
        f"{SIGNS[name].title} is {SIGNS[name].shown(trend.recent)}, usually {SIGNS[name].shown(trend.baseline)}."
        for name, trend in trends.items()
        if trend.sustained and now - trend.at <= CURRENT
    ]
    if changes:
        level = Level.MEDIUM if len(changes) > 1 else Level.LOW
        detail = f"{' '.join(changes)} Review, and consider a chest X-ray."
        yield Concern("baseline", "", level, "Sustained change from baseline", detail)


def silence(device: str, heard: float, patience: int, now: float) -> Concern | None:
    """`heard` is when the device last gave a usable reading, or was attached; `patience` is in minutes."""
    if now - heard <= patience * 60:
        return None
    detail = f"No usable reading for over {patience} min. Check the patient and the device."
    return Concern("silence", device, Level.LOW, f"Device {device} is silent", detail)


def finding(model: str, labels: list[str], body_site: str, synthetic: bool) -> Concern:
    detail = f"The model {model} gave a positive finding. It is not a diagnosis until a clinician confirms it."
    if synthetic:
        detail += " This model was trained on synthetic data."
    about = "/".join((model, *labels, body_site.casefold()))
    return Concern("finding", about, Level.HIGH, f"Positive finding: {', '.join(labels)}", detail)

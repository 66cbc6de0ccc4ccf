"""A report as it is stored and read back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import Connection, select

from wardround.bundle.manifest import Scores
from wardround.diagnosis import Diagnosis, Finding
from wardround.errors import NotFoundError
from wardround.intake.settings import Intake, Population
from wardround.study.labels import Labels
from wardround_clinic.clinic import Clinic
from wardround_clinic.patients import age, search_words
from wardround_clinic.preferences import Exposure
from wardround_clinic.tables import AnyRow, AnySelect, contents, patients, reports

STATES = {
    "positive": "Positive",
    "negative": "Negative",
    "abstained": "Abstained",
    "waiting": "Waiting",
    "failed": "Not analysed",
    "withdrawn": "Withdrawn",
}
ANSWERED = ("positive", "negative", "abstained")


class Card(BaseModel):
    """One version of a model, as it described itself."""

    name: str
    version: int
    description: str
    synthetic: bool
    inputs: Intake
    labels: Labels
    population: Population
    performance: Scores | None
    measured_on: str | None = None
    abstains: bool


class Content(BaseModel):
    notes: str = ""
    exposure: Exposure | None = None
    multiplier: float = 1
    features: dict[str, float | str | None] | None = None
    size: tuple[int, int] | None = None
    """The width and height of the picture shown, if there is one."""
    diagnosis: Diagnosis | None = None
    card: Card | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Report:
    row: AnyRow
    """With the patient's name, number, born, sex and pseudonym."""
    content: Content

    @property
    def findings(self) -> list[Finding]:
        found = self.content.diagnosis.findings if self.content.diagnosis else []
        return sorted(found, key=lambda finding: (not finding.positive, -finding.probability))

    @property
    def suggested(self) -> list[str] | None:
        """The model's answer, in the form of a review."""
        diagnosis, card = self.content.diagnosis, self.content.card
        if not (diagnosis and card) or diagnosis.status != "ok":
            return None
        positive = [
            label for label in card.labels.classes if any(f.positive and f.label == label for f in self.findings)
        ]
        return positive if positive or card.labels.multi else [card.labels.classes[0]]

    @property
    def verdict(self) -> Literal["confirmed", "corrected", "labelled"] | None:
        if self.row.truth is None:
            return None
        return (
            "labelled" if self.suggested is None else "confirmed" if self.row.truth == self.suggested else "corrected"
        )

    @property
    def outside_ages(self) -> bool:
        """A JPEG does not say how old the patient is, so the model cannot notice this by itself."""
        meant = self.content.card.population if self.content.card else Population()
        years = age(self.row.born, self.row.created)
        return years + 1 <= (meant.min_age or 0) or (meant.max_age is not None and years > meant.max_age)

    def adjusted(self, finding: Finding) -> float:
        return min(finding.probability * self.content.multiplier, 1)


def report_file(clinic: Clinic, row: AnyRow, kind: Literal["original", "jpg"]) -> Path:
    return clinic.patient_folder(row.patient_id) / f"{row.uuid}.{kind}"


def whole_reports() -> AnySelect:
    person = patients.c["name", "number", "born", "sex", "pseudonym"]
    return select(reports, *person, contents.c.document).select_from(reports.join(patients).join(contents))


def as_report(row: AnyRow) -> Report:
    return Report(row, Content.model_validate_json(row.document))


def get_report(db: Connection, report_id: int) -> Report:
    if row := db.execute(whole_reports().where(reports.c.id == report_id)).first():
        return as_report(row)
    raise NotFoundError("There is no such report")


def search_reports(words: str = "", state: str = "") -> AnySelect:
    """The ids, newest first."""
    query = select(reports.c.id).order_by(reports.c.id.desc())
    for word in search_words(words):
        named = select(patients.c.id).where(patients.c.search.contains(word, autoescape=True))
        query = query.where(reports.c.search.contains(word, autoescape=True) | reports.c.patient_id.in_(named))
    if state == "unreviewed":
        return query.where(reports.c.reviewed.is_(None), reports.c.state.not_in(STATES.keys() - ANSWERED))
    if state == "reviewed":
        return query.where(reports.c.reviewed.is_not(None))
    return query.where(reports.c.state == state) if state in STATES else query

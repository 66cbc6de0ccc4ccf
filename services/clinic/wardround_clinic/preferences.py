"""What an administrator sets for the whole clinic."""

from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import Connection, delete, insert, select

from wardround_clinic.forms import Form, Line
from wardround_clinic.tables import preferences

Exposure = Literal["low", "moderate", "high"]
Multiplier = Annotated[float, Field(ge=0.1, le=10)]


class Preferences(Form):
    moderate_exposure: Multiplier = 1
    high_exposure: Multiplier = 1
    quiet_labels: Line = Field("", max_length=2000)
    """Findings that raise no alert, with commas between them."""

    def multiplier(self, exposure: Exposure | None) -> float:
        return {"moderate": self.moderate_exposure, "high": self.high_exposure}.get(exposure or "", 1)

    def alarms(self, label: str) -> bool:
        return label.casefold() not in (quiet.strip() for quiet in self.quiet_labels.casefold().split(","))


def load_preferences(db: Connection) -> Preferences:
    if stored := db.scalar(select(preferences.c.document)):
        return Preferences.model_validate_json(stored)
    return Preferences(quiet_labels="normal, healthy, benign, negative, no finding")


def save_preferences(db: Connection, chosen: Preferences) -> None:
    db.execute(delete(preferences))
    db.execute(insert(preferences).values(id=1, document=chosen.model_dump_json()))

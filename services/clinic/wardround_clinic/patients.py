"""Adding, changing and finding patients."""

import uuid
from datetime import date, datetime
from typing import Literal

from pydantic import Field, field_validator
from sqlalchemy import Connection, insert, select, update

from wardround.errors import InputError, NotFoundError, RefusedError
from wardround_clinic import access
from wardround_clinic.accounts import CARERS
from wardround_clinic.alerts.news2 import ADULT
from wardround_clinic.clinic import Clinic
from wardround_clinic.forms import MAX_ID, Form, Line, fold
from wardround_clinic.tables import AnyRow, AnySelect, patients, reports, users

MAX_WORDS = 8


class PatientForm(Form):
    name: Line = Field(max_length=200)
    number: Line = Field(max_length=64, title="Record number")
    born: date = Field(title="Date of birth")
    sex: Literal["female", "male", "other", "unknown"] = "unknown"
    news2_scale: int = Field(1, ge=0, le=2, title="NEWS2")
    """The scale for oxygen saturation, or 0 where NEWS2 does not apply, as in pregnancy."""
    clinician_id: int | None = Field(None, ge=1, le=MAX_ID, title="Treating clinician")

    @field_validator("born", mode="before")
    @classmethod
    def _written_out(cls, born: object) -> date:
        try:
            return date.fromisoformat(str(born).strip())
        except ValueError:
            raise ValueError("must be written year first, like 1958-03-27") from None


def age(born: str, at: float) -> int:
    birth, day = date.fromisoformat(born), _day(at)
    return day.year - birth.year - ((day.month, day.day) < (birth.month, birth.day))


def news2_scale(patient: AnyRow, now: float) -> int:
    """0 if the patient is not to be scored."""
    return int(patient.news2_scale) if age(patient.born, now) >= ADULT else 0


def save_patient(clinic: Clinic, user_id: int, form: PatientForm, patient_id: int | None = None) -> int:
    now = clinic.now()
    if not 0 <= age(form.born.isoformat(), now) <= 130:
        raise InputError("Date of birth must be within the last 130 years")
    values = form.model_dump(mode="json")
    values |= {"folded_number": form.number.casefold(), "search": fold(form.name, form.number)}
    with clinic.writing() as db:
        if (holder := patient_numbered(db, form.number)) and holder.id != patient_id:
            raise RefusedError(f"Another patient already has the record number {form.number}")
        carer = select(users.c.id).where(users.c.id == form.clinician_id, users.c.role.in_(CARERS))
        if form.clinician_id and not db.scalar(carer):
            raise InputError("Treating clinician must be an account that may see patients")
        if patient_id is None:
            added = insert(patients).values(**values, pseudonym=str(uuid.uuid4())).returning(patients.c.id)
            saved: int = db.execute(added).scalar_one()
        else:
            saved = get_patient(db, patient_id).id
            db.execute(update(patients).where(patients.c.id == saved).values(values))
        access.record(db, user_id, "changed details" if patient_id else "added patient", [saved], now)
        reviewed = select(reports.c.model).where(reports.c.patient_id == saved, reports.c.reviewed.is_not(None))
        models = db.scalars(reviewed).all()
    clinic.stale_datasets.update(models)
    return saved


def get_patient(db: Connection, patient_id: int) -> AnyRow:
    if patient := db.execute(select(patients).where(patients.c.id == patient_id)).first():
        return patient
    raise NotFoundError("There is no such patient")


def patient_numbered(db: Connection, number: str) -> AnyRow | None:
    return db.execute(select(patients).where(patients.c.folded_number == number.casefold())).first()


def search_words(typed: str) -> list[str]:
    if len(typed) > 200 or len(typed.split()) > MAX_WORDS:
        raise InputError(f"A search may have up to {MAX_WORDS} words and 200 characters")
    # The longest word rules out the most rows.
    return sorted(set(fold(typed).split()), key=len, reverse=True)


def search_patients(typed: str) -> AnySelect:
    found = (patients.c.search.contains(word, autoescape=True) for word in search_words(typed))
    return select(patients).where(*found).order_by(patients.c.search)


def _day(at: float) -> date:
    return datetime.fromtimestamp(at).astimezone().date()

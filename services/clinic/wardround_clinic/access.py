"""The record of who saw or changed which patient."""

from collections.abc import Iterable

from sqlalchemy import Connection, insert, select

from wardround_clinic.clinic import Clinic
from wardround_clinic.tables import AnySelect, accesses, patients, users

SAME_LOOK = 300
"""Seconds within which the same look by the same person is recorded once."""


def record(db: Connection, user_id: int, action: str, patient_ids: Iterable[int], now: float) -> None:
    rows = [{"at": now, "user_id": user_id, "patient_id": patient, "action": action} for patient in patient_ids]
    if rows:
        db.execute(insert(accesses), rows)


def record_look(clinic: Clinic, user_id: int, action: str, patient_ids: Iterable[int]) -> None:
    """Called before anything is shown: what cannot be recorded is not seen."""
    now, wanted = clinic.now(), set(patient_ids)
    with clinic.reading() as db:
        mine = (
            select(accesses).where(accesses.c.user_id == user_id).order_by(accesses.c.id.desc()).limit(1000).subquery()
        )
        unseen = wanted - set(
            db.scalars(select(mine.c.patient_id).where(mine.c.action == action, mine.c.at > now - SAME_LOOK))
        )
    if unseen:
        with clinic.writing() as db:
            record(db, user_id, action, sorted(unseen), now)


def entries(patient_id: int | None = None, user_id: int | None = None) -> AnySelect:
    query = (
        select(accesses, users.c.name.label("user"), patients.c.name, patients.c.number)
        .join(users, users.c.id == accesses.c.user_id)
        .outerjoin(patients, patients.c.id == accesses.c.patient_id)
        .order_by(accesses.c.id.desc())
    )
    if patient_id:
        query = query.where(accesses.c.patient_id == patient_id)
    return query.where(accesses.c.user_id == user_id) if user_id else query

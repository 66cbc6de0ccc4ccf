"""Devices, their keys, and which patient wore each one when."""

import secrets
from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection, and_, func, insert, select, update

from wardround.document import Name
from wardround.errors import InputError, NotFoundError, RefusedError
from wardround.rpc.tokens import secret_digest
from wardround_clinic import access
from wardround_clinic.alerts.rules import silence
from wardround_clinic.alerts.worklist import close_alerts, raise_alert
from wardround_clinic.clinic import Clinic
from wardround_clinic.forms import MAX_ID, Form
from wardround_clinic.patients import get_patient
from wardround_clinic.tables import AnyRow, AnySelect, alerts, attachments, devices

WORN = attachments.c.until.is_(None)


class NewDevice(Form):
    name: Name = Field(description=". _ -")
    patience: int = Field(15, ge=1, le=7 * 24 * 60, title="Minutes of silence")


class Attaching(Form):
    device_id: int = Field(ge=1, le=MAX_ID, title="Device")
    since: datetime | None = Field(None, title="Worn since")


def add_device(clinic: Clinic, device: NewDevice) -> tuple[int, str]:
    """Its id, and its key, of which only a hash is kept."""
    key = secrets.token_hex(24)
    with clinic.writing() as db:
        if db.scalar(select(devices.c.id).where(devices.c.name == device.name)):
            raise RefusedError(f"There is already a device named {device.name}")
        added = insert(devices).values(**device.model_dump(), key=secret_digest(key))
        return db.execute(added.returning(devices.c.id)).scalar_one(), key


def replace_key(clinic: Clinic, device_id: int, revoke: bool = False) -> tuple[str, str]:
    """The device's name and its new key. The old key stops working at once."""
    key = secrets.token_hex(24)
    with clinic.writing() as db:
        name = _device(db, device_id).name
        db.execute(update(devices).where(devices.c.id == device_id).values(key=None if revoke else secret_digest(key)))
    return name, key


def with_wearers() -> AnySelect:
    worn = and_(attachments.c.device_id == devices.c.id, WORN)
    state = attachments.c["patient_id", "since", "heard", "silent"]
    query = select(*devices.c["id", "name", "patience"], devices.c.key.is_(None).label("revoked"), *state)
    return query.outerjoin(attachments, worn).order_by(devices.c.name)


def attach(clinic: Clinic, user_id: int, patient_id: int, form: Attaching) -> None:
    if form.since and not 2000 <= form.since.year < 3000:
        raise InputError(f"Worn since cannot be in the year {form.since.year}")
    with clinic.writing() as db:
        now = clinic.now()
        since = form.since.timestamp() if form.since else now
        get_patient(db, patient_id)
        name, its = _device(db, form.device_id).name, attachments.c.device_id == form.device_id
        if db.scalar(select(attachments.c.id).where(its, WORN)):
            raise RefusedError(f"{name} is on a patient. Take it off first")
        if not (db.scalar(select(func.max(attachments.c.until)).where(its)) or 0) <= since <= now:
            raise InputError(f"Worn since must be in the past, and after {name} was last taken off a patient")
        values = {"device_id": form.device_id, "patient_id": patient_id, "since": since, "heard": now, "silent": False}
        db.execute(insert(attachments).values(values))
        access.record(db, user_id, "attached a device", [patient_id], now)


def detach(clinic: Clinic, user_id: int, patient_id: int, device_id: int) -> None:
    with clinic.writing() as db:
        worn = (attachments.c.device_id == device_id, attachments.c.patient_id == patient_id, WORN)
        if db.execute(update(attachments).where(*worn).values(until=clinic.now())).rowcount:
            end_silence(clinic, db, patient_id, _device(db, device_id).name)
            access.record(db, user_id, "took off a device", [patient_id], clinic.now())


def end_silence(clinic: Clinic, db: Connection, patient_id: int, device: str) -> None:
    close_alerts(
        clinic, db, and_(alerts.c.patient_id == patient_id, alerts.c.rule == "silence", alerts.c.about == device)
    )


def notice_silence(clinic: Clinic) -> None:
    """Raises one alert for each spell of silence."""
    with clinic.writing() as db:
        now = clinic.now()
        db.execute(update(attachments).where(WORN, attachments.c.heard > now).values(heard=now))  # a clock put back
        watched = (
            select(attachments, devices.c.name, devices.c.patience).join(devices).where(WORN, ~attachments.c.silent)
        )
        for worn in db.execute(watched).all():
            if concern := silence(worn.name, worn.heard, worn.patience, now):
                raise_alert(clinic, db, worn.patient_id, concern)
                db.execute(update(attachments).where(attachments.c.id == worn.id).values(silent=True))


def _device(db: Connection, device_id: int) -> AnyRow:
    if device := db.execute(select(devices).where(devices.c.id == device_id)).first():
        return device
    raise NotFoundError("There is no such device")

"""Raises, escalates, acknowledges and closes alerts. A change and its event in the outbox share a transaction."""

import uuid
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, insert, select, update

from wardround_clinic import access
from wardround_clinic.alerts.news2 import Level
from wardround_clinic.alerts.rules import Concern, Trends
from wardround_clinic.clinic import Clinic, instant
from wardround_clinic.tables import AnyRow, AnySelect, alerts, outbox, patients, users
from wardround_clinic.vitals.history import load_trends
from wardround_clinic.vitals.signs import SIGNS

OPEN = alerts.c.closed.is_(None)
RECENT = 24 * 3600
"""How old a reading shown beside an alert may be."""


def raise_alert(
    clinic: Clinic,
    db: Connection,
    patient_id: int,
    concern: Concern,
    signs: Trends | None = None,
    report: tuple[int, dict[str, Any]] | None = None,
) -> None:
    """While one like it is open, only a higher level is news. `report` is an id and its DiagnosticReport."""
    now = clinic.now()
    same = (alerts.c.patient_id == patient_id, alerts.c.rule == concern.rule, alerts.c.about == concern.about)
    standing = db.execute(select(alerts).where(OPEN, *same)).first()
    if standing and standing.level >= concern.level:
        return
    values: dict[str, Any] = {"level": int(concern.level), "title": concern.title, "detail": concern.detail}
    values |= {"changed": now, "acknowledger_id": None}
    values["vitals"] = [
        {"sign": name, "value": trend.value, "at": trend.at}
        for name, trend in (signs or load_trends(db, patient_id)).items()
        if now - trend.at <= RECENT
    ]
    if standing:
        alert = db.execute(update(alerts).where(alerts.c.id == standing.id).values(values).returning(alerts)).one()
    else:
        values |= {"patient_id": patient_id, "rule": concern.rule, "about": concern.about, "raised": now}
        values |= {"uuid": str(uuid.uuid4()), "report_id": report and report[0]}
        alert = db.execute(insert(alerts).values(values).returning(alerts)).one()
    _announce(clinic, db, "escalated" if standing else "raised", alert, report[1] if report else None)


def acknowledge(clinic: Clinic, user_id: int, alert_id: int, level: int) -> None:
    """`level` is the one that the user saw: an alert that has escalated since stays unacknowledged."""
    with clinic.writing() as db:
        unseen = (alerts.c.id == alert_id, alerts.c.level <= level, alerts.c.acknowledger_id.is_(None), OPEN)
        change = update(alerts).where(*unseen).values(acknowledger_id=user_id, changed=clinic.now())
        if alert := db.execute(change.returning(alerts)).first():
            _announce(clinic, db, "acknowledged", alert)
            access.record(db, user_id, "acknowledged an alert", [alert.patient_id], clinic.now())


def report_changed(clinic: Clinic, db: Connection, report_id: int, detail: str, report: dict[str, Any]) -> None:
    """Whoever was told of a finding is told that it was confirmed, corrected or withdrawn."""
    change = update(alerts).where(alerts.c.report_id == report_id).values(detail=detail, changed=clinic.now())
    if alert := db.execute(change.returning(alerts)).first():
        _announce(clinic, db, "reviewed", alert, report)


def close_alerts(clinic: Clinic, db: Connection, which: ColumnElement[bool], user_id: int | None = None) -> None:
    now = clinic.now()
    change = update(alerts).where(OPEN, which).values(closed=now, changed=now, closer_id=user_id)
    for alert in db.execute(change.returning(alerts)).all():
        _announce(clinic, db, "closed", alert)
        if user_id:
            access.record(db, user_id, "closed an alert", [alert.patient_id], now)


def open_alerts() -> AnySelect:
    """What nobody has taken comes first, then the gravest, then the oldest."""
    return (
        select(alerts, *patients.c["name", "number", "born", "clinician_id"])
        .join(patients)
        .where(OPEN)
        .order_by(alerts.c.acknowledger_id.is_not(None), alerts.c.level.desc(), alerts.c.id)
    )


def _announce(clinic: Clinic, db: Connection, what: str, alert: AnyRow, report: dict[str, Any] | None = None) -> None:
    if not clinic.settings.channels:
        return
    whose = select(patients.c.number, users.c.name).outerjoin(users).where(patients.c.id == alert.patient_id)
    number, clinician = db.execute(whose).one()
    event = str(uuid.uuid4())
    body = {
        "id": event,
        "type": f"alert.{what}",
        "timestamp": instant(alert.changed),
        "data": {
            "alert": alert.uuid,
            "rule": alert.rule,
            "level": Level(alert.level).name.lower(),
            "title": alert.title,
            "detail": alert.detail,
            "recommends_imaging": alert.rule in ("news2", "baseline"),
            "raised": instant(alert.raised),
            "open": alert.closed is None,
            "patient": number,
            "clinician": clinician,
            "vitals": [
                {
                    "sign": one["sign"],
                    "value": one["value"],
                    "unit": SIGNS[one["sign"]].unit,
                    "time": instant(one["at"]),
                }
                for one in alert.vitals
            ],
            "report": report,
        },
    }
    values = {"alert_id": alert.id, "event": event, "body": orjson.dumps(body).decode(), "due": 0, "failures": 0}
    db.execute(insert(outbox), [values | {"channel": channel} for channel in clinic.settings.channels])

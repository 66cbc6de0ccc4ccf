"""Stores readings, and raises the alerts that they call for, in one transaction.

So a receipt means that both are on disk, and no crash can leave a reading whose alert is missing.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, Table, bindparam, case, select, update

from wardround.errors import UnauthenticatedError
from wardround_clinic.alerts.baseline import follow
from wardround_clinic.alerts.rules import vital_concerns
from wardround_clinic.alerts.worklist import raise_alert
from wardround_clinic.clinic import Clinic
from wardround_clinic.patients import news2_scale
from wardround_clinic.tables import AnyRow, alerts, attachments, devices, minutes, patients, readings, trends
from wardround_clinic.vitals.devices import end_silence
from wardround_clinic.vitals.formats import CLOCK_SLACK, Message
from wardround_clinic.vitals.history import pack_trends, unpack_trends
from wardround_clinic.vitals.signs import Reading

UNKNOWN_KEY = "that is not the key of a device, or it has been revoked"


class Arrival(NamedTuple):
    key_hash: str
    message: Message
    device: str | None = None
    """The device that the sender says it is."""


@dataclass
class Receipt:
    stored: int = 0
    repeated: int = 0
    rejected: list[dict[str, int | str]] = field(default_factory=list)

    @property
    def status(self) -> int:
        return 200 if self.stored or self.repeated else 422

    def reject(self, position: int, reason: str) -> None:
        self.rejected.append({"item": position, "reason": reason})


class _Placed(NamedTuple):
    key: tuple[int, float, str, int]
    reading: Reading
    wearing: AnyRow
    receipt: Receipt
    position: int


# Built once: at a few hundred transactions a second, building them costs as much as running them.
_SINCE_THEN = attachments.c.until.is_(None) | (attachments.c.until > bindparam("earliest"))
_WEARINGS = (
    select(*devices.c["key", "name"], attachments, *patients.c["folded_number", "born", "news2_scale"], trends.c.signs)
    .select_from(
        devices.outerjoin(attachments, (attachments.c.device_id == devices.c.id) & _SINCE_THEN)
        .outerjoin(patients)
        .outerjoin(trends)
    )
    .where(devices.c.key.in_(bindparam("keys", expanding=True)))
    .order_by(attachments.c.since.desc())
)
_KEY = readings.primary_key.columns
_VALUE = select(readings.c.value).where(*(column == bindparam(column.name) for column in _KEY))
_OPEN = select(*alerts.c["patient_id", "rule", "level"]).where(
    alerts.c.closed.is_(None), alerts.c.patient_id.in_(bindparam("patients", expanding=True))
)
_HEARD = update(attachments).where(attachments.c.id.in_(bindparam("ids", expanding=True)))


class _Writes(NamedTuple):
    readings: Executable
    minutes: Executable
    trends: Executable


@cache
def _writes(insert: Callable[[Table], Any]) -> _Writes:
    minute, trend = insert(minutes), insert(trends)
    old, new = minutes.c, minute.excluded
    merged = {
        "count": old["count"] + new["count"],
        "total": old.total + new.total,
        "low": case((new.low < old.low, new.low), else_=old.low),
        "high": case((new.high > old.high, new.high), else_=old.high),
    }
    return _Writes(
        insert(readings).on_conflict_do_nothing().returning(*_KEY),
        minute.on_conflict_do_update(index_elements=minutes.primary_key.columns, set_=merged),
        trend.on_conflict_do_update(index_elements=["patient_id"], set_={"signs": trend.excluded.signs}),
    )


def store(clinic: Clinic, arrivals: Sequence[Arrival]) -> list[Receipt | UnauthenticatedError]:
    answers: list[Receipt | UnauthenticatedError] = []
    placed: list[_Placed] = []
    keys = list({arrival.key_hash for arrival in arrivals})
    earliest = min(
        (reading.at for arrival in arrivals for _, reading in arrival.message.readings), default=clinic.now()
    )
    with clinic.writing() as db:
        wearings = defaultdict(list)
        for row in db.execute(_WEARINGS, {"keys": keys, "earliest": earliest - CLOCK_SLACK}):
            wearings[row.key].append(row)
        for arrival in arrivals:
            history = wearings[arrival.key_hash]
            if history and arrival.device in (None, history[0].name):
                answers.append(receipt := Receipt())
                placed += _place(arrival.message, history, receipt)
            else:
                answers.append(UnauthenticatedError(UNKNOWN_KEY))
        if new := placed and _insert(clinic, db, placed):
            _summarise(clinic, db, new)
            _follow(clinic, db, new)
    return answers


def _place(message: Message, history: list[AnyRow], receipt: Receipt) -> list[_Placed]:
    """A reading belongs to whoever wore the device when it was taken, however late it arrives."""
    for position, reason in message.rejected:
        receipt.reject(position, reason)
    placed = []
    spells = [(row.since, row.until or math.inf, row) for row in history if row.since is not None]
    for position, reading in message.readings:
        if (wearing := _wearer(spells, reading.at)) is None:
            receipt.reject(position, "the device was not on a patient at that time; attach it, or set 'Worn since'")
        elif position in message.subjects and message.subjects[position].casefold() != wearing.folded_number:
            receipt.reject(position, "the subject is not the patient who wore the device at that time")
        else:
            key = (wearing.patient_id, reading.at, reading.sign, wearing.device_id)
            placed.append(_Placed(key, reading, wearing, receipt, position))
    return placed


def _wearer(spells: list[tuple[float, float, AnyRow]], at: float) -> AnyRow | None:
    near = [spell for spell in spells if spell[0] - CLOCK_SLACK <= at < spell[1] + CLOCK_SLACK]
    # A slow clock is forgiven only where no other patient could be meant.
    return next((row for since, until, row in near if at < until and (since <= at or len(near) == 1)), None)


def _insert(clinic: Clinic, db: Connection, placed: list[_Placed]) -> list[_Placed]:
    """Returns those that are new."""
    names = _KEY.keys()
    rows = [dict(zip(names, one.key, strict=True), value=one.reading.value) for one in placed]
    added = {tuple(row) for row in db.execute(_writes(clinic.insert).readings, rows)}
    new = []
    for one, row in zip(placed, rows, strict=True):
        if one.key in added:
            added.remove(one.key)
            one.receipt.stored += 1
            new.append(one)
        elif db.scalar(_VALUE, row) == one.reading.value:
            one.receipt.repeated += 1
        else:
            one.receipt.reject(one.position, f"another {one.reading.sign} is already stored for that time")
    return new


def _summarise(clinic: Clinic, db: Connection, new: list[_Placed]) -> None:
    found = defaultdict(list)
    for one in new:
        found[one.key[0], int(one.reading.at // 60), one.reading.sign].append(one.reading.value)
    names = minutes.c.keys()
    rows = [
        dict(zip(names, (*key, len(values), sum(values), min(values), max(values)), strict=True))
        for key, values in found.items()
    ]
    db.execute(_writes(clinic.insert).minutes, rows)


def _follow(clinic: Clinic, db: Connection, new: list[_Placed]) -> None:
    now = clinic.now()
    heard = {id(one.wearing): one.wearing for one in new}.values()
    db.execute(_HEARD, {"ids": [wearing.id for wearing in heard], "heard": now, "silent": False})
    for wearing in heard:
        if wearing.silent:
            end_silence(clinic, db, wearing.patient_id, wearing.name)
    patient_ids = list({one.key[0] for one in new})
    levels = {(patient, rule): level for patient, rule, level in db.execute(_OPEN, {"patients": patient_ids})}
    followed = []
    for patient_id, group in groupby(sorted(new, key=lambda one: (one.key[0], one.reading.at)), lambda one: one.key[0]):
        theirs = list(group)
        signs, scale = unpack_trends(theirs[0].wearing.signs), news2_scale(theirs[0].wearing, now)
        # If the clinic's clock was put back, every new reading would otherwise look late, and raise no alert.
        signs = {
            name: trend._replace(at=now - CLOCK_SLACK) if trend.at > now else trend for name, trend in signs.items()
        }
        # Moment by moment, so that a dip is noticed even if the same message holds the recovery.
        for at, moment in groupby((one.reading for one in theirs), lambda reading: reading.at):
            before = dict(signs)
            for _, sign, value in moment:
                # A fast clock must not make the next readings look late.
                signs[sign] = follow(signs.get(sign), sign, min(at, now), value)
            for concern in vital_concerns(signs, scale, now) if signs != before else ():
                if concern.level > levels.get((patient_id, concern.rule), 0):
                    levels[patient_id, concern.rule] = concern.level
                    raise_alert(clinic, db, patient_id, concern, signs)
        followed.append({"patient_id": patient_id, "signs": pack_trends(signs)})
    db.execute(_writes(clinic.insert).trends, followed)

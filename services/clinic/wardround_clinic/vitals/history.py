"""Reads back a patient's vital signs: the latest of each, and a period in summary."""

from collections.abc import Sequence

import orjson
from sqlalchemy import Connection, Integer, cast, func, select

from wardround_clinic.alerts.baseline import Trend
from wardround_clinic.alerts.rules import Trends
from wardround_clinic.tables import AnyRow, readings, trends
from wardround_clinic.vitals.signs import SIGNS


def pack_trends(signs: Trends) -> str:
    return orjson.dumps(signs, default=tuple).decode()


def unpack_trends(stored: str | None) -> dict[str, Trend]:
    signs = orjson.loads(stored or "{}")
    return {name: Trend(*signs[name]) for name in SIGNS if name in signs}


def load_trends(db: Connection, patient_id: int) -> dict[str, Trend]:
    return unpack_trends(db.scalar(select(trends.c.signs).where(trends.c.patient_id == patient_id)))


def summarise(db: Connection, patient_id: int, sign: str, start: float, end: float, parts: int) -> Sequence[AnyRow]:
    """The time, lowest, mean and highest value of each part of the period that has readings."""
    at, value = readings.c.at, readings.c.value
    query = (
        select(func.avg(at), func.min(value), func.avg(value), func.max(value))
        .where(readings.c.patient_id == patient_id, readings.c.sign == sign, at >= start)
        .group_by(cast((at - start) * (parts / (end - start)), Integer))
        .order_by(func.avg(at))
    )
    return db.execute(query).all()

"""Reads back a patient's vital signs: the latest of each, and a period in summary."""

from collections import defaultdict
from collections.abc import Sequence

import orjson
from sqlalchemy import Connection, Integer, func, literal_column, select

from wardround_clinic.alerts.baseline import Trend
from wardround_clinic.alerts.rules import Trends
from wardround_clinic.tables import minutes, trends
from wardround_clinic.vitals.signs import SIGNS


def pack_trends(signs: Trends) -> str:
    return orjson.dumps(signs, default=tuple).decode()


def unpack_trends(stored: str | None) -> dict[str, Trend]:
    signs = orjson.loads(stored or "{}")
    return {name: Trend(*signs[name]) for name in SIGNS if name in signs}


def load_trends(db: Connection, patient_id: int) -> dict[str, Trend]:
    return unpack_trends(db.scalar(select(trends.c.signs).where(trends.c.patient_id == patient_id)))


def summarise(db: Connection, patient_id: int, start: float, step: int) -> dict[str, list[Sequence[float]]]:
    """For each sign: the time, and the lowest, mean and highest value, of each `step` minutes that has readings."""
    found: dict[str, list[Sequence[float]]] = defaultdict(list)
    part = minutes.c.minute // literal_column(str(step), Integer)
    mean = func.sum(minutes.c.total) / func.sum(minutes.c["count"])
    query = (
        select(minutes.c.sign, func.max(minutes.c.minute), func.min(minutes.c.low), mean, func.max(minutes.c.high))
        .where(minutes.c.patient_id == patient_id, minutes.c.minute > int(start // 60))
        .group_by(part, minutes.c.sign)
        .order_by(part)
    )
    for sign, minute, *values in db.execute(query):
        found[sign].append((minute * 60, *map(float, values)))
    return dict(found)

"""Reads a device's message, in plain JSON, SenML (RFC 8428) or FHIR, into readings.

The content says which format it is in. One bad reading never costs a message its others.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from wardround.errors import InputError, TooLargeError
from wardround_clinic.vitals.signs import BY_ALIAS, Reading, convert, find_sign

MAX_BYTES = 4 * 2**20
MAX_READINGS = 10_000
CLOCK_SLACK = 300
"""How many seconds a device's clock may be out."""
_YEAR_2000 = 946_684_800
_TIME_OR_UNIT = re.compile(r"time|date|unit|^ts?$|(^|_)at$", re.IGNORECASE)


@dataclass
class Message:
    readings: list[tuple[int, Reading]] = field(default_factory=list)
    """Each with the position of the item that it came from."""
    rejected: list[tuple[int, str]] = field(default_factory=list)
    subjects: dict[int, str] = field(default_factory=dict)
    """The record number that an item says it is about."""


class _Stated(NamedTuple):
    """A reading as its sender put it."""

    name: object
    value: object
    unit: object
    time: object


def decode(body: bytes) -> object:
    if len(body) > MAX_BYTES:
        raise TooLargeError(f"a message may hold at most {MAX_BYTES // 2**20} MiB")
    try:
        return orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise InputError(f"the message is not JSON: {error}") from None


def read_message(document: object, now: float) -> Message:
    message = Message()
    bases: dict[str, Any] = {}
    for position, item in enumerate(_items(document)):
        try:
            if not isinstance(item, dict):
                raise InputError("each item must be a JSON object")
            if "resourceType" in item:
                stated = list(_fhir(item))
                if subject := _inside(item, "subject", "identifier", "value"):
                    message.subjects[position] = str(subject)
            elif item.keys() & {"n", "v", "vs", "vb", "bn", "bt", "bu", "bv", "bver"}:
                stated = list(_senml(item, bases, now))
            else:
                stated = list(_plain(item))
        except InputError as error:
            message.rejected.append((position, str(error)))
            continue
        if len(message.readings) + len(message.rejected) + len(stated) > MAX_READINGS:
            raise TooLargeError(f"a message may hold at most {MAX_READINGS:,} readings")
        for name, value, unit, time in stated:
            try:
                sign = find_sign(name)
                message.readings.append((position, Reading(_moment(time, now), sign.name, convert(sign, value, unit))))
            except InputError as error:
                message.rejected.append((position, str(error)))
    if not message.readings and not message.rejected:
        raise InputError("the message holds no reading")
    return message


def undated(document: object, now: float) -> bool:
    """Whether any reading would take its time from the message's arrival."""
    return read_message(document, now).readings != read_message(document, now + 1).readings


def _items(document: object) -> list[Any]:
    if isinstance(document, dict) and document.get("resourceType") == "Bundle":
        document = [_inside(entry, "resource") for entry in _listed(document.get("entry"))]
    elif isinstance(document, dict) and "readings" in document:
        document = document["readings"]
    items = document if isinstance(document, list) else [document]
    if len(items) > MAX_READINGS:
        raise TooLargeError(f"a message may hold at most {MAX_READINGS:,} readings")
    return items


def _plain(item: dict[str, Any]) -> Iterator[_Stated]:
    """{"sign": "pulse", "value": 72}, or {"pulse": 72, "temperature": {"value": 99, "unit": "F"}}."""
    time = item.get("time", item.get("timestamp"))
    fields = {name: value for name, value in item.items() if name not in ("time", "timestamp")}
    # Without its time or its unit, the rest of the item would be misread.
    if "sign" in fields:
        if fields.keys() - {"sign", "value", "unit"}:
            raise InputError("an item that has a sign may have only a value, a unit and a time")
        yield _Stated(fields["sign"], fields.get("value"), fields.get("unit"), time)
        return
    if misplaced := next(filter(_TIME_OR_UNIT.search, fields), None):
        raise InputError(f"{misplaced!r:.60} is not understood: the time goes in 'time', and a unit beside its 'value'")
    for name, value in fields.items():
        if isinstance(value, dict) and value.keys() - {"unit"} == {"systolic", "diastolic"}:
            yield from (_Stated(part, value[part], value.get("unit"), time) for part in ("systolic", "diastolic"))
        elif isinstance(value, dict) and value.keys() <= {"value", "unit"}:
            yield _Stated(name, value.get("value"), value.get("unit"), time)
        elif value is not None:
            yield _Stated(name, value, None, time)


def _senml(record: dict[str, Any], bases: dict[str, Any], now: float) -> Iterator[_Stated]:
    """A base field holds for its own record and each later one."""
    bases.update({key: record[key] for key in ("bn", "bt", "bu", "bv", "bver") if key in record})
    if any(key.endswith("_") for key in record) or bases.get("bver", 10) not in (*range(11), 26):
        raise InputError("the record needs a SenML extension that the clinic does not know")
    value = record.get("v", record.get("vb", record.get("vs")))
    if value is None and "n" not in record:
        return
    try:
        time = bases.get("bt", 0) + record.get("t", 0)
        time += now if time < 2**28 else 0
        value = value + bases["bv"] if "v" in record and "bv" in bases else value
        name = bases.get("bn", "") + record.get("n", "")
        name = name.replace(":", "/").rpartition("/")[2]
    except (TypeError, AttributeError):
        raise InputError("SenML times and values must be numbers, and names must be text") from None
    sign = BY_ALIAS.get(name)
    yield _Stated(name, value, None if sign and sign.words else record.get("u", bases.get("bu")), time)


def _fhir(resource: dict[str, Any]) -> Iterator[_Stated]:
    if resource["resourceType"] != "Observation":
        raise InputError(f"a {resource['resourceType']!r:.60} is not an Observation")
    if resource.get("status") in ("entered-in-error", "cancelled"):
        raise InputError(f"the Observation's status is {resource['status']}")
    period = resource.get("effectivePeriod")
    times = (resource.get("effectiveDateTime"), resource.get("effectiveInstant"))
    time = next(filter(None, (*times, _inside(period, "end"), _inside(period, "start"))), None)
    if time is None:
        raise InputError("the Observation has no effective time")
    parts = [part for part in (resource, *_listed(resource.get("component"))) if _inside(part, "valueQuantity")]
    if not parts:
        raise InputError("the Observation has no valueQuantity")
    for part in parts:
        codes = [str(_inside(coding, "code")) for coding in _listed(_inside(part, "code", "coding"))]
        quantity = part["valueQuantity"]
        if _inside(quantity, "comparator"):
            raise InputError("the Observation gives a bound, not a value")
        name = next((code for code in codes if code in BY_ALIAS), ", ".join(codes))
        yield _Stated(name, _inside(quantity, "value"), _inside(quantity, "code") or _inside(quantity, "unit"), time)


def _moment(time: object, now: float) -> float:
    if time is None:
        return round(now, 3)
    if isinstance(time, str):
        try:
            parsed = datetime.fromisoformat(time)
        except ValueError:
            raise InputError(f"time {time!r:.60} is not like 2027-01-31T08:30:00Z") from None
        if parsed.tzinfo is None:
            raise InputError(f"time {time!r:.60} needs its zone, such as Z or +01:00")
        seconds = parsed.timestamp()
    elif isinstance(time, int | float):
        # Counted in seconds, this would be three thousand years away.
        seconds = time / 1000 if time > 1e11 else time
    else:
        raise InputError(f"time {time!r:.60} is neither a date nor a number of seconds")
    if not _YEAR_2000 <= seconds <= now + CLOCK_SLACK:
        raise InputError(f"time {time!r:.60} is {'in the future' if seconds > now else 'before 2000'}: set the clock")
    return round(seconds, 3)


def _inside(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []

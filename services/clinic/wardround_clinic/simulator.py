"""A synthetic bedside monitor: a patient who is stable, and then may decline as in a chest infection."""

import random
import ssl
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import orjson

from wardround.addresses import is_loopback
from wardround.errors import InputError, UnavailableError
from wardround_clinic.clinic import instant
from wardround_clinic.mqtt import connect

Moment = dict[str, Any]
Send = Callable[[list[Moment]], dict[str, Any]]
"""Returns the clinic's receipt."""

# When well, when ill, and the noise.
_COURSE = {
    "spo2": (97.2, 91, 0.4),
    "breathing_rate": (15, 25, 0.7),
    "pulse": (72, 108, 2),
    "temperature": (36.8, 38.7, 0.06),
    "systolic": (124, 113, 3),
    "diastolic": (78, 70, 2),
    "activity": (60, 8, 8),
}


def moment(at: float, illness: float, noise: random.Random) -> Moment:
    """`illness` runs from 0 to 1."""
    values = {sign: noise.gauss(well + (ill - well) * illness, spread) for sign, (well, ill, spread) in _COURSE.items()}
    rounded = {sign: max(round(value, 1 if sign == "temperature" else None), 0) for sign, value in values.items()}
    return {"time": instant(at), **rounded}


def course(start: float, end: float, step: float, decline: bool, seed: int = 0) -> list[Moment]:
    """With `decline`, the patient is well for the first half, and at their worst at the end."""
    noise, steps = random.Random(seed), max(round((end - start) / step), 1)
    return [
        moment(start + (end - start) * i / steps, max(2 * i / steps - 1, 0) * decline, noise) for i in range(steps + 1)
    ]


@contextmanager
def sender(
    url: str, key: str, device: str = "", prefix: str = "wardround", authority: Path | None = None
) -> Iterator[Send]:
    """Sends as a device should: again and again, until the clinic's receipt comes."""
    with _mqtt(url, key, device, prefix, authority) if url.startswith("mqtt") else _rest(url, key, authority) as once:

        def send(moments: list[Moment]) -> dict[str, Any]:
            for _ in range(10):
                receipt = once(moments)
                if receipt and "rejected" in receipt:
                    return receipt
                if receipt and receipt["status"] < 500:
                    raise InputError(f"the clinic refused the readings: {receipt['detail']}")
                time.sleep(0.5)
            raise UnavailableError("no receipt came from the clinic. Is it running there?")

        yield send


Attempt = Callable[[list[Moment]], dict[str, Any] | None]


@contextmanager
def _rest(url: str, key: str, authority: Path | None) -> Iterator[Attempt]:
    if not url.startswith(("http://", "https://")) or not (key.isascii() and key.isalnum()):
        raise InputError("give the clinic's URL (http, https, mqtt or mqtts), and a device's key")
    verify, local = ssl.create_default_context(cafile=authority), is_loopback(httpx.URL(url).host)
    with httpx.Client(
        base_url=url, headers={"authorization": f"Bearer {key}"}, verify=verify, trust_env=not local
    ) as http:

        def once(moments: list[Moment]) -> dict[str, Any] | None:
            try:
                return dict(http.post("/api/v1/vitals", json=moments).json())
            except (httpx.TransportError, ValueError):
                return None

        yield once


@contextmanager
def _mqtt(url: str, key: str, device: str, prefix: str, authority: Path | None) -> Iterator[Attempt]:
    if not device:
        raise InputError("MQTT needs the device's name: give --device")
    client, arrived, ready = connect(url, authority), threading.Condition(), threading.Event()
    receipts: dict[str, dict[str, Any]] = {}

    def received(_client: object, _data: object, message: Any) -> None:
        receipt = orjson.loads(message.payload)
        with arrived:
            receipts[receipt["id"]] = receipt
            arrived.notify()

    def once(moments: list[Moment]) -> dict[str, Any] | None:
        name = str(uuid.uuid4())
        if ready.wait(1):
            client.publish(f"{prefix}/vitals/{device}", orjson.dumps({"key": key, "id": name, "readings": moments}))
        with arrived:
            arrived.wait_for(lambda: name in receipts, 2)
            return receipts.pop(name, None)

    client.on_connect = lambda *_: client.subscribe(f"{prefix}/receipts/{device}") and None
    client.on_subscribe, client.on_message = lambda *_: ready.set(), received
    client.loop_start()
    try:
        yield once
    finally:
        client.disconnect()
        client.loop_stop()

"""Kills the clinic and the broker at random moments while devices send, and looks for what was acknowledged."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from sqlalchemy import select

from tests.clinic.ward import SECRET, Platform, clinic_process, free_port, monitors, mosquitto, subscribed
from tests.inference.replica import eventually
from wardround.errors import UnavailableError
from wardround_clinic.clinic import Clinic
from wardround_clinic.settings import Settings
from wardround_clinic.simulator import sender
from wardround_clinic.tables import alerts, patients, readings

PROVE = os.environ.get("WARDROUND_TEST_PROVE") == "1"
KILLS = 25 if PROVE else 3
"""Of each."""
LANES = 4
pytestmark = pytest.mark.skipif(
    "WARDROUND_TEST_MQTT" not in os.environ or not (PROVE or os.environ.get("WARDROUND_TEST_TRIALS") == "1"),
    reason="needs WARDROUND_TEST_TRIALS and WARDROUND_TEST_MQTT",
)


def test_no_acknowledged_reading_and_no_alert_is_lost(tmp_path):
    keys, chance = monitors(tmp_path, 16 * KILLS), random.Random(0)
    port, broker_port, stop, acknowledged = free_port(), free_port(), threading.Event(), set()
    broker_url = f"mqtt://127.0.0.1:{broker_port}"

    def lane(first):
        """Goes from patient to patient, by REST or by MQTT. Each has a single ill reading among well ones."""
        for device in range(first, len(keys), LANES):
            with sender(
                broker_url if first % 2 else f"http://127.0.0.1:{port}", keys[device], f"monitor-{device}"
            ) as send:
                for number in range(20):
                    if stop.wait(0.02):
                        return
                    moment = {"time": round(time.time(), 3), "spo2": 85 if number == 10 else 98}
                    while True:
                        with suppress(UnavailableError):
                            assert not send([moment])["rejected"]
                            break
                        assert not stop.is_set() or time.time() < moment["time"] + 120
                    acknowledged.add((f"SYN-{device}", moment["time"], moment["spo2"]))

    with Platform() as platform, ExitStack() as stack, ThreadPoolExecutor(LANES) as pool:
        links = ("--webhook-url", platform.url, "--webhook-secret", SECRET, "--mqtt-url", broker_url)
        starts = {
            "broker": lambda: stack.enter_context(mosquitto(tmp_path, broker_port)),
            "clinic": lambda: stack.enter_context(clinic_process(tmp_path, *links, port=port))[0],
        }
        running = {name: start() for name, start in starts.items()}
        lanes = [pool.submit(lane, first) for first in range(LANES)]
        try:
            for name in [*starts] * KILLS:
                # Only a kill in the middle of traffic shows anything.
                before = len(acknowledged)
                eventually(lambda before=before: len(acknowledged) > before + 20, 60)
                time.sleep(chance.uniform(0, 1))
                running[name].kill()
                running[name].wait()
                running[name] = starts[name]()
        finally:
            stop.set()
        for one in lanes:
            one.result()
        ill = sorted(patient for patient, _, spo2 in acknowledged if spo2 == 85)
        with subscribed(broker_url, "wardround/alerts/+") as (_, retained):
            for events in (platform.events, lambda: retained):
                eventually(lambda events=events: sorted({event["data"]["patient"] for event in events()}) == ill, 60)

    with Clinic(Settings(tmp_path / "clinic")).reading() as db:
        stored = db.execute(select(patients.c.number, readings.c.at, readings.c.value).join(readings)).all()
        raised = db.scalars(select(patients.c.number).join(alerts).where(alerts.c.rule == "news2")).all()
    assert sorted(stored) == sorted(acknowledged)
    assert sorted(raised) == ill != []
    assert len({event["id"] for event in platform.events()}) == len(ill)
    print(f"{2 * KILLS} kills, {len(stored)} readings, {len(ill)} alerts")

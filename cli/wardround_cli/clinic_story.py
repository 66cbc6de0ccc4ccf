"""The clinic's part of the demo: a synthetic patient declines, is imaged, and the finding raises an alert."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import IO, Any

from wardround.home import Home
from wardround_cli.tethered import child, ready

HOURS = 6


@dataclass(frozen=True)
class Story:
    url: str
    setup_token: str | None
    alerts: list[str]
    lines: list[str]
    """What happened, and how to see it."""


def greeting(opened: Mapping[str, Any]) -> list[str]:
    """From what `clinic run --json` prints."""
    lines = [f"The clinic is at {opened['clinic']}"]
    if opened["setup_token"]:
        lines.append(f"Open it, and make the first administrator with this one-time token: {opened['setup_token']}")
    if opened["authority"]:
        lines.append(f"Browsers and devices verify its certificate with {opened['authority']}")
    return lines


@contextmanager
def clinic_story(
    home: Path, inference_url: str, model: str, port: int = 0, log: IO[bytes] | None = None
) -> Iterator[Story]:
    """Runs a clinic in `home` until the block ends. `model` must have been trained on phantoms."""
    run = ("clinic", "run", "--host", "127.0.0.1", "--port", port, "--inference-url", inference_url, "--home", home)
    # Whatever this shell has set up for a real clinic, a synthetic patient must not reach it.
    apart = {name: "" for name in os.environ if name.startswith(("WARDROUND_CLINIC_", "WARDROUND_TLS_"))}
    with child(*run, log=log, variables=apart) as process:
        opened = ready(process, "the clinic")
        name, alerts = tell(home, opened["clinic"], inference_url, model)
        lines = [f"{name} wore a simulated monitor for {HOURS} hours, declined, and had an X-ray. The alerts:"]
        lines += [f"  {alert}" for alert in alerts]
        yield Story(opened["clinic"], opened["setup_token"], alerts, [*lines, *greeting(opened)])


def tell(home: Path, url: str, inference_url: str, model: str) -> tuple[str, list[str]]:
    """Adds one more synthetic patient to the clinic at `url`. Returns their name and alerts."""
    from sqlalchemy import func, select

    from wardround.study.phantom import phantom_file
    from wardround_clinic import accounts, patients, simulator, tables
    from wardround_clinic.clinic import Clinic
    from wardround_clinic.reports.analysis import ReportForm, create_report
    from wardround_clinic.settings import Settings
    from wardround_clinic.vitals import devices

    now = time.time()
    start = clock = now - HOURS * 3600
    clinic = Clinic(Settings(Home(home).folder("clinic"), inference_url=inference_url), now=lambda: clock)
    user = accounts.program_account(clinic, "Simulator")
    with clinic.reading() as db:
        number = (db.scalar(select(func.max(tables.accesses.c.patient_id))) or 0) + 1
    person = patients.PatientForm(name=f"Synthetic patient {number}", number=f"SYN-{number:04}", born=date(1951, 4, 12))
    patient = patients.save_patient(clinic, user, person)

    def image(ill: bool, notes: str) -> None:
        form = ReportForm(patient=patient, model=model, body_site="Chest", notes=notes)
        create_report(clinic, user, form, phantom_file(1_000_003, ill, 512), {})

    image(False, "On admission. A drawn phantom, not a person.")
    clock = now
    device, key = devices.add_device(clinic, devices.NewDevice(name=f"simulated-monitor-{number}", patience=24 * 60))
    devices.attach(clinic, user, patient, devices.Attaching(device_id=device, since=datetime.fromtimestamp(start, UTC)))
    with simulator.sender(url, key) as send:
        send(simulator.course(start, now, 300, decline=True))
    clock = time.time()
    image(True, "Taken because the vital signs declined. A drawn phantom, not a person.")
    with clinic.reading() as db:
        raised = db.execute(select(tables.alerts).where(tables.alerts.c.patient_id == patient).order_by("id")).all()
    clinic.database.close()
    return person.name, [f"{alert.title}. {alert.detail}" for alert in raised]

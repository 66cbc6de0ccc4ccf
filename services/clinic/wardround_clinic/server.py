"""Runs a clinic: its pages, and the threads that store readings, deliver alerts and follow up reports."""

import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager

import filelock
import structlog

from wardround.errors import RefusedError
from wardround.web.listening import serving
from wardround.web.tls import Tls
from wardround_clinic.alerts import outbox
from wardround_clinic.alerts.webhook import Webhook
from wardround_clinic.clinic import Clinic, describe
from wardround_clinic.mqtt import Broker
from wardround_clinic.reports.analysis import analyse_waiting
from wardround_clinic.reports.catalogue import refresh_models
from wardround_clinic.reports.dataset import confirmed_cases, refresh_datasets
from wardround_clinic.reports.review import send_outcomes
from wardround_clinic.vitals.devices import notice_silence
from wardround_clinic.vitals.inbox import Inbox
from wardround_clinic.web.app import application

SILENCE_GRACE = 60
"""Seconds after a start in which devices may catch up, since it was the clinic that was away."""

log = structlog.get_logger()


@asynccontextmanager
async def running(clinic: Clinic, listener: socket.socket, tls: Tls | None) -> AsyncIterator[str]:
    """Yields the clinic's URL."""
    inbox = Inbox(clinic)
    # A query gives up the GIL for every row, and by default would wait 5 ms for it each time behind a long export.
    sys.setswitchinterval(0.0005)
    with _alone(clinic), _background(clinic, inbox):
        async with serving(application(clinic, inbox), listener, tls) as url:
            yield url


@contextmanager
def _alone(clinic: Clinic) -> Iterator[None]:
    try:
        lock = filelock.FileLock(clinic.settings.folder / "running.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise RefusedError("a clinic is already running in this home") from None
    with lock:
        yield


@contextmanager
def _background(clinic: Clinic, inbox: Inbox) -> Iterator[None]:
    settings, began = clinic.settings, clinic.now()
    with clinic.reading() as db:
        folder = settings.folder / "datasets"
        clinic.stale_datasets.update(confirmed_cases(db), (path.name for path in folder.glob("*")))

    tried: dict[int, float] = {}

    def follow_up() -> None:
        if clinic.inference_fault:
            tried.clear()
        else:
            analyse_waiting(clinic, tried)
            send_outcomes(clinic)

    def keep_datasets() -> None:
        started = time.monotonic()
        refresh_datasets(clinic)
        # However large they grow, they take at most a tenth of the time.
        clinic.stopping.wait(9 * (time.monotonic() - started))

    def watch() -> None:
        if clinic.now() - began > SILENCE_GRACE:
            notice_silence(clinic)

    # Each job, and the seconds between its turns. A job that returns True has more to do, and goes again at once.
    jobs: dict[str, tuple[Callable[[], bool | None], float]] = {
        "readings": (inbox.store_waiting, 0),
        "models": (lambda: refresh_models(clinic), 2),
        "reports": (follow_up, 1),
        "datasets": (keep_datasets, 2),
        "silence": (watch, 1),
    }
    with ExitStack() as stack:
        if settings.webhook_url:
            webhook = Webhook(clinic, settings.webhook_url, settings.webhook_secret or "")
            jobs["webhook"] = (lambda: outbox.deliver(clinic, "webhook", webhook.send), 0.1)
        if settings.mqtt_url:
            broker = Broker(clinic, inbox, settings.mqtt_url)
            stack.enter_context(broker)
            jobs["mqtt"] = (broker.deliver, 0.1)
        threads = [
            threading.Thread(target=_repeat, args=(clinic, name, *job), name=name, daemon=True)
            for name, job in jobs.items()
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            clinic.stopping.set()
            for thread in threads:
                # Whatever a job leaves unfinished is still in the database at the next start.
                thread.join(0.5)


def _repeat(clinic: Clinic, name: str, job: Callable[[], bool | None], pause: float) -> None:
    while not clinic.stopping.is_set():
        try:
            if not job():
                clinic.stopping.wait(pause)
        except Exception as error:  # noqa: BLE001 (a full disk or a lost database must not end the job for good)
            log.error("a background job failed", job=name, cause=describe(error))
            clinic.stopping.wait(1)

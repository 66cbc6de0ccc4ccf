"""What every part of a running clinic shares: its settings, database, clock and connections."""

import threading
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Table, event
from sqlalchemy.dialects import postgresql, sqlite

from wardround.client import Client
from wardround.storage.database import Database, sqlite_url
from wardround_clinic.settings import Settings
from wardround_clinic.site import Site


class Clinic:
    def __init__(self, settings: Settings, site: Site | None = None, now: Callable[[], float] = time.time) -> None:
        self.settings, self.site, self.now = settings, site, now
        url = settings.database or sqlite_url(settings.folder / "clinic.db")
        self.database = Database(url, Path(__file__).parent / "migrations")
        self.reading, self.writing = self.database.read, self.database.write
        self._on_sqlite = self.database.engine.dialect.name == "sqlite"
        self.insert: Callable[[Table], Any] = sqlite.insert if self._on_sqlite else postgresql.insert
        """Makes an insert that can be told what to do on a conflict."""
        if self._on_sqlite:
            # Or what was erased would stay in the file's free pages.
            event.listen(self.database.engine, "connect", lambda db, _: db.execute("PRAGMA secure_delete = ON"))
            self.database.close()
        self.inference_fault: str | None = None
        self.broker_fault: str | None = None
        self.stale_datasets: set[str] = set()
        """The models whose confirmed cases have changed since their dataset was written."""
        self.files = threading.Lock()
        """Held while patients' files are written or erased."""
        self.datasets = threading.Lock()
        self.stopping = threading.Event()

    def forget_history(self) -> None:
        """Empties SQLite's write-ahead log, which still holds the pages from before an erasure."""
        if self._on_sqlite:
            with closing(self.database.engine.raw_connection()) as db:
                db.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def patient_folder(self, patient_id: int) -> Path:
        return self.settings.folder / "patients" / str(patient_id)

    def inference(self, deadline: float) -> Client:
        settings = self.settings
        return Client(
            settings.inference_url, settings.inference_key, authority=settings.inference_authority, deadline=deadline
        )


def instant(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def describe(error: Exception) -> str:
    """An unexpected error, for the log: its kind and place, without any message that could quote a patient's data."""
    place = traceback.extract_tb(error.__traceback__)
    ours = next(
        (frame for frame in reversed(place) if "wardround" in frame.filename.rpartition("site-packages")[2]), place[-1]
    )
    cause = getattr(error, "orig", error)
    reason = getattr(cause, "sqlite_errorname", None) or getattr(cause, "strerror", None) or ""
    return f"{type(error).__name__} in {Path(ours.filename).name}, line {ours.lineno} {reason}".strip()

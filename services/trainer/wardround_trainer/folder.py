"""A site's settings on disk. The trainer and the operator's commands share them, and a change applies at once."""

import difflib
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, TypeVar

from filelock import FileLock, Timeout
from pydantic import JsonValue

from wardround.document import Document, Name
from wardround.errors import NotFoundError, RefusedError
from wardround.federation.charter import STUDY_ID
from wardround.federation.stored import load, store
from wardround.rpc.identity import Credentials
from wardround_trainer.ledger import Ledger
from wardround_trainer.policy import Policy, SiteError
from wardround_trainer.record import Record

D = TypeVar("D", bound=Document)
Decision = Literal["approved", "withdrawn"]


class Source(Document):
    path: str
    reading: dict[str, JsonValue] = {}
    """The keys of a study's `reading` that this site replaces."""
    listed: bool = False
    """`path` is a list of cases that were already read, as `simulate` hands them over."""


class Settings(Document):
    format: Literal[1] = 1
    proxy: str | None = None
    policy: Policy = Policy()
    datasets: dict[Name, Source] = {}
    decisions: dict[str, Decision] = {}
    """By the digest of a study's charter."""

    def source(self, dataset: str) -> Source:
        if dataset not in self.datasets:
            raise SiteError(
                "dataset", f"this site has no dataset {dataset}; run: wardround site add-dataset {dataset} PATH"
            )
        return self.datasets[dataset]


class SiteFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.credentials_file = path / "credentials.json"
        self.settings_file, self.ledger_file = path / "settings.json", path / "budget.json"
        self.studies = path / "studies"
        self._cached: tuple[object, Settings] = None, Settings()

    def credentials(self) -> Credentials:
        if not self.credentials_file.exists():
            raise NotFoundError("this home has not joined a hub; first run: wardround site join TOKEN")
        return Credentials.load(self.credentials_file)

    def exclusively(self) -> AbstractContextManager[object]:
        try:
            return FileLock(self.path / "trainer.lock").acquire(timeout=1)
        except Timeout:
            raise RefusedError(f"a trainer is already running in {self.path}; stop it first") from None

    def stamp(self) -> object:
        """Differs after any change to the settings or the budgets."""
        found = [file.stat() for file in (self.settings_file, self.ledger_file) if file.exists()]
        return [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in found]

    def settings(self) -> Settings:
        if (stamp := self.stamp()) != self._cached[0]:
            self._cached = stamp, load(self.settings_file, Settings) or Settings()
        return self._cached[1]

    def ledger(self) -> Ledger:
        return load(self.ledger_file, Ledger) or Ledger()

    def change_settings(self, change: Callable[[Settings], Settings]) -> Settings:
        return self._change(self.settings_file, Settings, change)

    def change_ledger(self, change: Callable[[Ledger], Ledger]) -> Ledger:
        return self._change(self.ledger_file, Ledger, change)

    def _change(self, file: Path, kind: type[D], change: Callable[[D], D]) -> D:
        with FileLock(self.path / "settings.lock"):
            store(file, changed := change(load(file, kind) or kind()))
        return changed

    def records(self) -> list[Record]:
        """Every study that was offered, oldest first."""
        charters = sorted(self.studies.glob("*/charter.json"), key=lambda file: file.stat().st_mtime_ns)
        return [Record(charter.parent) for charter in charters]

    def record(self, study: str) -> Record:
        if re.fullmatch(STUDY_ID, study) and (record := Record(self.studies / study)).offered():
            return record
        names = [record.folder.name for record in self.records()]
        nearest = difflib.get_close_matches(study, names, 1, 0.5)
        advice = f"did you mean {nearest[0]}?" if nearest else "offers arrive while `wardround site run` is running"
        raise NotFoundError(f"no study {study!r} has been offered to this site; {advice}")

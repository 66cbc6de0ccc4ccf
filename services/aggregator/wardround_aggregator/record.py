"""What the aggregator keeps of one study, so that it can carry on after a crash."""

import hashlib
import shutil
from pathlib import Path

from wardround.arrays import Arrays
from wardround.document import Document
from wardround.errors import RefusedError
from wardround.federation.journal import Journal
from wardround.federation.parcel import Parcel, read_parcel
from wardround.federation.status import Point, Status
from wardround.federation.stored import load, store
from wardround.federation.task import Total
from wardround.files import write_atomically
from wardround.rpc.v1.federation_pb2 import Joining, Order

EARLY, ROUND, LATE = "early", "round", "late"
"""A total was summed before the first round, in a round, or after one. Only those of rounds are ever dropped."""


class Closing(Document):
    """The last step that allowed dropouts. Once sites have been shown its survivors, it can close with no others."""

    step: str | None = None
    survivors: tuple[str, ...] = ()
    counted: dict[str, str] = {}
    """For each site, the last such step in which it counted."""


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.history = Journal(folder / "history.jsonl", Point)
        self.scratch = folder / "scratch"
        self._checkpoint = folder / "checkpoint"

    def create(self, charter: str, status: Status, continues: "Record | None") -> None:
        """The status is written last, and a folder without one is no study."""
        if continues and not continues.has_checkpoint():
            raise RefusedError(f"{continues.folder.name} has no checkpoint to start from")
        self.folder.mkdir()
        write_atomically(self.folder / "charter.json", charter.encode())
        # Asking a smaller cohort the same questions again would let the hub subtract one answer from the other.
        for file in [continues._checkpoint, *continues.folder.glob(f"{EARLY}-*")] if continues else []:
            write_atomically(self.folder / file.name, file.read_bytes())
        self.save_status(status)

    def charter(self) -> str:
        return (self.folder / "charter.json").read_text("utf-8")

    def status(self) -> Status | None:
        return load(self.folder / "status.json", Status)

    def save_status(self, status: Status) -> None:
        store(self.folder / "status.json", status)

    def roster(self) -> list[Joining]:
        file = self.folder / "roster"
        return list(Order.FromString(file.read_bytes()).roster) if file.exists() else []

    def save_roster(self, roster: list[Joining]) -> None:
        write_atomically(self.folder / "roster", Order(roster=roster).SerializeToString())

    def closing(self) -> Closing:
        return load(self.folder / "closing.json", Closing) or Closing()

    def save_closing(self, closing: Closing) -> None:
        store(self.folder / "closing.json", closing)

    def total(self, step: str) -> Total | None:
        for period in (EARLY, ROUND, LATE):
            if (file := self._total(period, step)).exists():
                arrays, sites = read_parcel(file)
                for array in arrays.values():
                    array.flags.writeable = False
                return Total(arrays, tuple(sites.split()))
        return None

    def save_total(self, period: str, step: str, total: Total) -> None:
        Parcel(total.arrays, " ".join(total.sites)).write(self._total(period, step))

    def _total(self, period: str, step: str) -> Path:
        return self.folder / f"{period}-{hashlib.sha256(step.encode()).hexdigest()[:32]}"

    def first_inputs(self, step: str, inputs: Arrays) -> Arrays:
        """The inputs that this step had before a crash, or else these, which are then kept."""
        file = self.folder / "inputs"
        if file.exists() and (kept := read_parcel(file))[1] == step:
            return kept[0]
        Parcel(inputs, step).write(file)
        return inputs

    def has_checkpoint(self) -> bool:
        return self._checkpoint.exists()

    def checkpoint(self) -> Arrays | None:
        return read_parcel(self._checkpoint)[0] if self.has_checkpoint() else None

    def save_checkpoint(self, arrays: Arrays) -> None:
        Parcel(arrays).rewrite(self._checkpoint)
        self._delete(f"{ROUND}-*")

    def tidy(self, ended: bool = False, continuable: bool = True) -> None:
        """Delete what a crash left half written, and what an ended study no longer needs."""
        self._delete(".*")
        if ended:
            shutil.rmtree(self.scratch, ignore_errors=True)
            self._delete("inputs", f"{ROUND}-*", f"{LATE}-*", *(() if continuable else (f"{EARLY}-*", "checkpoint")))

    def _delete(self, *patterns: str) -> None:
        for pattern in patterns:
            for file in self.folder.glob(pattern):
                file.unlink(missing_ok=True)

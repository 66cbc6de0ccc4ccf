"""Labelled cases, held by column so that a million stay small, and the file that carries them."""

import json
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from wardround.arrays import Tensor
from wardround.errors import DatasetError, InputError
from wardround.files import replacing

FORMAT = 1
SplitName = Literal["train", "val", "test"]
Advance = Callable[[int, int], None]
"""Told how much is done, and the total."""


class LabelsError(DatasetError):
    """A dataset's labels do not map to the study's classes."""


class ColumnsError(DatasetError):
    """A table lacks a column that the study needs."""


class UnknownLabelError(InputError):
    """One case's label is not among the study's classes."""


class Case(NamedTuple):
    key: str
    """From the content, so it survives a renamed file or a sorted table. Unique in its dataset."""
    patient: str
    labels: tuple[int, ...]
    """Indices into the study's classes."""
    split: SplitName | None = None
    site: str | None = None
    file: Path | None = None
    values: Tensor | None = None
    age: float | None = None
    sex: str | None = None
    """'female' or 'male'."""


class LeftOut(NamedTuple):
    name: str
    reason: str


class Cases(Sequence[Case]):
    """A list of cases that makes each `Case` on demand. Add none while holding a row's `values`."""

    def __init__(self, cases: Iterable[Case] = ()) -> None:
        self.columns: dict[str, list[Any]] = {name: [] for name in Case._fields if name != "values"}
        self._values = bytearray()
        for case in cases:
            self.append(case)

    @classmethod
    def of(cls, cases: Iterable[Case]) -> "Cases":
        return cases if isinstance(cases, Cases) else cls(cases)

    def append(self, case: Case) -> None:
        key, patient, labels, split, site, file, values, age, sex = case
        packed = b"" if values is None else np.asarray(values, np.float32).tobytes()
        self.add(packed, key, patient, labels, split, site, file and str(file), age, sex)

    def add(self, values: bytes, *fields: object) -> None:
        """The same, from the values as 32-bit floats and the other fields in order."""
        self._values += values
        for column, cell in zip(self.columns.values(), fields, strict=True):
            column.append(cell)

    def without(self, dropped: Container[int]) -> "Cases":
        kept, cases = [index not in dropped for index in range(len(self))], Cases()
        cases.columns = {name: list(compress(column, kept)) for name, column in self.columns.items()}
        cases._values = bytearray(self.values[kept].tobytes())
        return cases

    @property
    def values(self) -> Tensor:
        """Every row's values at once: cases x columns."""
        flat = np.frombuffer(self._values, np.float32)
        return flat.reshape(len(self), len(flat) // max(len(self), 1))

    def __len__(self) -> int:
        return len(self.columns["key"])

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice) -> "Cases": ...
    def __getitem__(self, index: int | slice) -> "Case | Cases":
        if isinstance(index, slice):
            return Cases(self[i] for i in range(len(self))[index])
        key, patient, labels, split, site, file, age, sex = (column[index] for column in self.columns.values())
        values = self.values[index] if self._values else None
        return Case(key, patient, labels, split, site, file and Path(file), values, age, sex)

    def __iter__(self) -> Iterator[Case]:
        rows = iter(self.values) if self._values else iter(())
        for key, patient, labels, split, site, file, age, sex in zip(*self.columns.values(), strict=True):
            yield Case(key, patient, labels, split, site, file and Path(file), next(rows, None), age, sex)


@dataclass
class Findings:
    """What a loader has found so far."""

    cases: Cases = field(default_factory=Cases)
    left_out: list[LeftOut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unknown_label: LeftOut | None = None
    """The first case whose label is not one of the study's."""

    def leave(self, name: str, reason: str | Exception) -> None:
        self.left_out.append(LeftOut(name, sys.intern(str(reason))))
        if isinstance(reason, UnknownLabelError):
            self.unknown_label = self.unknown_label or self.left_out[-1]


@dataclass(frozen=True)
class Dataset:
    cases: Sequence[Case]
    left_out: Sequence[LeftOut] = field(default_factory=list)
    warnings: Sequence[str] = field(default_factory=list)


def write_dataset(dataset: Dataset, path: Path) -> None:
    """One line of JSON, then the rows' values as 32-bit floats."""
    cases = Cases.of(dataset.cases)
    left_out = [tuple(entry) for entry in dataset.left_out]
    head = {"format": FORMAT, "columns": cases.columns, "left_out": left_out, "warnings": dataset.warnings}
    with replacing(path) as file:
        file.write(json.dumps(head).encode() + b"\n")
        file.write(cases.values.tobytes())


def read_dataset(path: Path) -> Dataset:
    with path.open("rb") as file:
        head = json.loads(file.readline())
        if head["format"] > FORMAT:
            raise DatasetError(f"{path} was written by a newer Wardround (format {head['format']}); upgrade this one")
        cases = Cases()
        cases.columns = head["columns"] | {"labels": [tuple(labels) for labels in head["columns"]["labels"]]}
        cases._values = bytearray(file.read())
    return Dataset(cases, [LeftOut(*entry) for entry in head["left_out"]], head["warnings"])

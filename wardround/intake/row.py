"""From a row of named values to what a network takes. A table's rows and the API's follow the same rules."""

import difflib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wardround.arrays import Array, Tensor
from wardround.errors import InputError
from wardround.intake.cells import MISSING, SEXES, Vocabulary, fold, fold_name, number, point_only, quoted
from wardround.intake.population import AGE_NAMES, SEX_NAMES, Tags, excluded
from wardround.intake.settings import Column, Intake, Population, TableIntake

FAR = 10
"""Standard deviations, for a column that has a mean but no limits."""
LARGEST = 1e30
_AGES, _SEXES = (tuple(map(fold_name, usual)) for usual in (AGE_NAMES, SEX_NAMES))
_known_name = lru_cache(maxsize=4096)(fold_name)


class UnfamiliarError(InputError):
    """A value can be read, but is unlike any in training."""


@dataclass(frozen=True, slots=True)
class Row:
    values: Tensor
    """For each column: its number, or its category's index, or NaN if it is missing."""
    unfamiliar: str | None = None
    """Why the row must not be scored, if it must not."""


class ColumnReader:
    """Turns one column's cells into values."""

    def __init__(self, column: Column, factor: float = 1, settle: Callable[[str], str] = point_only) -> None:
        self._column, self._factor, self._settle = column, factor, settle
        self._categories = Vocabulary({name: index for index, name in enumerate(column.categories or ())})
        self._missing = {fold(text) for text in column.missing} | {number(text) for text in column.missing} - {None}
        self._low = -LARGEST if column.low is None else column.low
        self._high = LARGEST if column.high is None else column.high
        self._unbounded = column.low is None and column.high is None and (column.mean, column.std) != (0, 1)

    def __call__(self, cell: str | float) -> float:
        column = self._column
        if column.categories:
            return self._category(str(cell), column.categories)
        try:
            value = number(cell, self._settle) if isinstance(cell, str) else cell
        except InputError as error:
            raise InputError(f"{column.name}: {error}") from None
        if value is None:
            if fold(str(cell)) in MISSING or fold(str(cell)) in self._missing:
                return math.nan
            raise InputError(f"{column.name} is {quoted(str(cell))}, which is not a number")
        if value in self._missing or math.isnan(value):
            return math.nan
        value = value * self._factor + 0.0  # Adding zero turns -0.0 into 0.0.
        low, high = self._low, self._high
        if self._unbounded and value not in (0, 1):
            low, high = column.mean - FAR * column.std, column.mean + FAR * column.std
        if not low <= value <= high:
            bound = f"below {low:g}" if value < low else f"above {high:g}"
            unit = f"is it in {column.unit}?" if column.unit else "check its unit"
            raise UnfamiliarError(f"{column.name} is {value:g}, far outside the expected range ({bound}); {unit}")
        return value

    def _category(self, text: str, categories: tuple[str, ...]) -> float:
        index = self._categories.find(text)
        if index is not None:
            return index
        if fold(text) in MISSING or fold(text) in self._missing or number(text, lambda _: "point") in self._missing:
            return math.nan
        known = ", ".join(categories[:20]) + (", ..." if len(categories) > 20 else "")
        raise UnfamiliarError(f"{self._column.name} is {quoted(text)}, which is not one of {known}")


@lru_cache(maxsize=64)
def _readers(intake: TableIntake) -> list[tuple[str, ColumnReader]]:
    return [(fold_name(column.name), ColumnReader(column)) for column in intake.columns]


def read_row(features: Mapping[str, object], intake: TableIntake, population: Population | None = None) -> Row:
    """Names are matched in any case and order, and others are ignored. Every column must be there, if only as null."""
    names: dict[str, list[str]] = {}
    for name in features:
        names.setdefault(_known_name(name) if len(name) < 200 else fold_name(name), []).append(name)
    readers = _readers(intake)
    absent = [column.name for column, (name, _) in zip(intake.columns, readers, strict=True) if name not in names]
    if absent:
        spare = [given[0] for name, given in names.items() if name not in dict(readers)][:200]
        nearest = difflib.get_close_matches(absent[0], spare, 1)
        advice = f"is {quoted(nearest[0])} misspelt?" if nearest else "give null for a value that is not known"
        raise InputError(f"the row has no {', '.join(absent)}; {advice}")
    values, reasons = [], []
    for name, reader in readers:
        if len(names[name]) > 1:
            raise InputError(f"the row gives one column twice: {' and '.join(map(quoted, names[name][:2]))}")
        try:
            values.append(reader(_cell(names[name][0], features[names[name][0]])))
        except UnfamiliarError as error:
            values.append(math.nan)
            reasons.append(str(error))
    if not reasons and all(map(math.isnan, values)):
        reasons.append("every value is missing")
    if population and (reason := excluded(_subject({n: features[given[0]] for n, given in names.items()}), population)):
        reasons.append(reason)
    return Row(np.array(values, np.float32), "; ".join(reasons) or None)


def _cell(name: str, value: object) -> str | float:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | float):
        return "" if value is None else value
    if isinstance(value, int) and abs(value) < 10**60:
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    raise InputError(f"{name} must be one number, text, true, false or null")


def _subject(features: Mapping[str, object]) -> Tags:
    age, sex = (next((str(features[name]) for name in usual if name in features), "") for usual in (_AGES, _SEXES))
    return Tags(age=number(age, lambda _: "point"), sex=SEXES.get(fold(sex)))


def owners(intake: TableIntake) -> tuple[int, ...]:
    """For each position of the encoding, the index of its column."""
    return tuple(i for i, column in enumerate(intake.columns) for _ in range(len(column.categories or "1") + 1))


def tensor_shape(intake: Intake) -> tuple[int, ...]:
    """Of one case, as a network takes it."""
    if intake.kind == "table":
        return (len(owners(intake)),)
    height, width, channels = intake.shape
    return (height, width, channels) if intake.layout == "NHWC" else (channels, height, width)


def encode(values: Array, intake: TableIntake) -> Tensor:
    """One row's values, or a batch. A number is standardised, a category is one-hot, and each has a missing flag."""
    encoded = np.zeros((*values.shape[:-1], len(owners(intake))), np.float32)
    start = 0
    for index, column in enumerate(intake.columns):
        value = values[..., index, None].astype(np.float32)
        missing = np.isnan(value)
        end = start + len(column.categories or "1")
        if column.categories:
            encoded[..., start:end] = value == np.arange(end - start)
        else:
            encoded[..., start:end] = np.where(missing, 0, (value - column.mean) / column.std)
        encoded[..., end : end + 1] = missing
        start = end + 1
    return encoded

"""From a row of named values to what a network takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wardround.errors import InputError
from wardround.intake.settings import TableIntake


@dataclass(frozen=True, slots=True)
class Row:
    values: NDArray[np.float32]
    """For each column: its number, or its category's index, or NaN if it is missing."""
    unfamiliar: str | None = None
    """Why the row must not be scored, if it must not."""


def read_row(features: Mapping[str, object], intake: TableIntake) -> Row:
    values, unfamiliar = [], None
    for column in intake.columns:
        if column.name not in features:
            raise InputError(f"the row has no {column.name!r}")
        text = str(features[column.name])
        if text in ("", "None", "?", *column.missing):
            values.append(math.nan)
        elif column.categories is None:
            values.append(float(text))
        elif text in column.categories:
            values.append(column.categories.index(text))
        else:
            values.append(math.nan)
            unfamiliar = f"{column.name} is {text!r}, which is not a known category"
    return Row(np.array(values, np.float32), unfamiliar)


def owners(intake: TableIntake) -> tuple[int, ...]:
    """For each position of the encoding, the index of its column."""
    return tuple(i for i, column in enumerate(intake.columns) for _ in range(len(column.categories or "1") + 1))


def encode(values: NDArray[np.floating], intake: TableIntake) -> NDArray[np.float32]:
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

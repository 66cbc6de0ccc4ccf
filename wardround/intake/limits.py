"""The range of each numeric column in training, learnt from counts that can be summed over sites."""

import numpy as np

from wardround.arrays import Array
from wardround.intake.settings import TableIntake

_SIZES = 2 ** np.arange(-20, 40.5, 0.5)
_EDGES = np.concatenate([-_SIZES[::-1], _SIZES])
BINS = len(_EDGES) + 1
"""Half an octave each: fine enough to tell units apart, too coarse to give away a patient's value."""
TAIL = 0.001
MARGIN = 1.5


def count_magnitudes(values: Array) -> Array:
    """From cases x columns to columns x BINS counts."""
    bins = [np.searchsorted(_EDGES, column[~np.isnan(column)], side="right") for column in values.T]
    return np.stack([np.bincount(found, minlength=BINS) for found in bins])


def with_limits(intake: TableIntake, counts: Array) -> TableIntake:
    """Gives each numeric column the limits past which a value is unfamiliar, unless the study states them."""
    columns = []
    for column, bins in zip(intake.columns, counts, strict=True):
        if column.categories is None and bins.sum() > 0:
            low, high = _limits(bins)
            column = column.model_copy(
                update={
                    "low": low if column.low is None else column.low,
                    "high": high if column.high is None else column.high,
                }
            )
        columns.append(column)
    return intake.model_copy(update={"columns": tuple(columns)})


def _limits(bins: Array) -> tuple[float, float]:
    # Leaving out the tails keeps one mistyped value from widening the range.
    shares = np.cumsum(bins) / bins.sum()
    first, last = np.searchsorted(shares, [TAIL, 1 - TAIL])
    low, high = float(_EDGES[max(first - 1, 0)]), float(_EDGES[min(last, len(_EDGES) - 1)])
    if high < _SIZES[1] and low < -_SIZES[0]:
        high, low = (-limit for limit in _widen(-high, -low))
        return low, high
    return _widen(low, high)


def _widen(low: float, high: float) -> tuple[float, float]:
    if low < -_SIZES[0]:
        spare = (high - low) * (MARGIN - 1)
        low, high = low - spare, high + spare
    else:
        # A column that spans orders of magnitude, such as CRP, can be as near zero as it likes.
        low, high = low / MARGIN if low > high / 32 else 0, high * MARGIN
    return float(f"{low:.2g}"), float(f"{high:.2g}")

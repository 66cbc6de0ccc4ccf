"""The outline of what a picture shows: where to crop it, and its measurements."""

import numpy as np

from wardround.arrays import Array, Pixels
from wardround.intake.settings import Subject

FILLED = 0.1
"""A row or column with less of the subject than this share of the fullest one's holds only markers or specks."""


def subject_mask(pixels: Pixels, subject: Subject) -> Array:
    """The pixels on the subject's side of Otsu's threshold (1979). A picture of one grey is all subject."""
    grey = pixels.mean(axis=2).astype(np.uint8)
    shares = np.bincount(grey.ravel(), minlength=256) / grey.size
    below, moment = shares.cumsum(), (shares * np.arange(256)).cumsum()
    bright = grey > np.argmax((moment[-1] * below - moment) ** 2 / (below * (1 - below) + 1e-12))
    mask: Array = bright if subject == "bright" else ~bright
    return mask if mask.any() else ~mask


def extremes(mask: Array) -> tuple[slice, slice]:
    """The rows and the columns between the subject's extreme points."""
    rows = _longest_run(mask.sum(axis=1))
    return rows, _longest_run(mask[rows].sum(axis=0))


def _longest_run(counts: Array) -> slice:
    edges = np.flatnonzero(np.diff(counts >= FILLED * counts.max(), prepend=False, append=False)).reshape(-1, 2)
    return slice(*map(int, edges[np.diff(edges).argmax()]))


def measure(pixels: Pixels, subject: Subject) -> dict[str, float]:
    """In pixels and grey levels. The outline runs through each row's outermost points, so it takes in any hole."""
    from scipy.spatial import ConvexHull

    mask = subject_mask(pixels, subject)
    rows, columns = extremes(mask)
    box, grey = mask[rows, columns], pixels[rows, columns].mean(axis=2)
    (height, width), lines = box.shape, np.flatnonzero(box.any(axis=1))
    left, right = box[lines].argmax(axis=1), width - box[lines, ::-1].argmax(axis=1)
    ys = np.r_[lines[0], lines + 0.5, lines[-1] + 1]
    sides = (np.column_stack([np.r_[xs[0], xs, xs[-1]], ys]) for xs in (left, right))
    outline = np.concatenate([next(sides), next(sides)[::-1]])
    area, inside = int((right - left).sum()), np.full(box.shape, np.nan)
    across = np.arange(width)
    inside[lines] = np.where((across >= left[:, None]) & (across < right[:, None]), grey[lines], np.nan)
    figures = {
        "left": columns.start,
        "top": rows.start,
        "width": width,
        "height": height,
        "area": area,
        "perimeter": np.linalg.norm(outline - np.roll(outline, 1, axis=0), axis=1).sum(),
        "aspect_ratio": width / height,
        "extent": area / (width * height),
        "solidity": min(area / ConvexHull(outline).volume, 1),
        "mean_intensity": np.nanmean(inside),
    }
    for name, place in (("min", np.nanargmin(inside)), ("max", np.nanargmax(inside))):
        y, x = divmod(place, width)
        figures |= {f"{name}_intensity": grey[y, x], f"{name}_x": columns.start + x, f"{name}_y": rows.start + y}
    return {name: round(float(value), 4) for name, value in figures.items()}

"""What a dataset holds, for its own site to look at: counts, each column's spread, and a contact sheet."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from wardround.intake.cases import Cases, Dataset
from wardround.intake.contour import measure
from wardround.intake.image import read_file, read_image
from wardround.intake.settings import ImageIntake, Intake, TableIntake
from wardround.study.labels import Labels

NO_FINDING = "(no finding)"
_ACROSS, _TILE, _CAPTION, _MOST_CLASSES = 8, 160, 18, 40


def summarise(dataset: Dataset, intake: Intake, labels: Labels) -> dict[str, Any]:
    cases = Cases.of(dataset.cases)
    columns = cases.columns
    by_class: dict[str, Counter[str]] = {name: Counter() for name in labels.classes}
    for (classes, split), count in Counter(zip(columns["labels"], columns["split"], strict=True)).items():
        for name in [labels.classes[index] for index in classes] or [NO_FINDING]:
            by_class.setdefault(name, Counter())[split or "unassigned"] += count
    return {
        "cases": len(cases),
        "patients": len(set(columns["patient"])),
        "classes": {name: splits.total() for name, splits in by_class.items()},
        "splits": {name: dict(sorted(splits.items())) for name, splits in by_class.items()},
        "sites": dict(sorted(Counter(filter(None, columns["site"])).items())),
        "columns": _columns(cases, intake) if isinstance(intake, TableIntake) else [],
        "left_out": [entry._asdict() for entry in dataset.left_out],
        "warnings": list(dataset.warnings),
    }


def _columns(cases: Cases, intake: TableIntake) -> list[dict[str, Any]]:
    described = []
    for column, values in zip(intake.columns, cases.values.T, strict=True):
        known = values[~np.isnan(values)]
        entry: dict[str, Any] = {"name": column.name, "unit": column.unit, "missing": len(values) - len(known)}
        if column.categories:
            counts = np.bincount(known.astype(int), minlength=len(column.categories))
            entry["categories"] = dict(zip(column.categories, counts.tolist(), strict=True))
        elif len(known):
            spread = (float(f"{value:.6g}") for value in np.percentile(known, [0, 50, 100]))
            entry |= zip(("min", "median", "max"), spread, strict=True)
        described.append(entry)
    return described


def contact_sheet(dataset: Dataset, intake: ImageIntake, labels: Labels) -> Image.Image:
    """Rows of pictures for each class, spread over the dataset, with the pixels that the model gets."""
    cases = Cases.of(dataset.cases)
    members: dict[int, list[int]] = {}
    for at, classes in enumerate(cases.columns["labels"]):
        for index in classes or (-1,):
            members.setdefault(index, []).append(at)
    shown = sorted(members)[:_MOST_CLASSES]
    rows = 3 if len(shown) <= 3 else 1
    height, width, _ = intake.shape
    scale = _TILE / max(height, width) if not 96 <= max(height, width) <= 256 else 1
    tile = max(round(width * scale), 1), max(round(height * scale), 1)
    step = tile[0] + 4, tile[1] + _CAPTION
    sheet = Image.new("RGB", (_ACROSS * step[0], len(shown) * (rows * step[1] + _CAPTION)), "white")
    draw, top = ImageDraw.Draw(sheet), 0
    for index in shown:
        name = labels.classes[index] if index >= 0 else NO_FINDING
        draw.text((2, top + 2), f"{name} ({len(members[index])})", "black", font_size=14)
        picks = np.unique(np.linspace(0, len(members[index]) - 1, rows * _ACROSS).astype(int))
        for place, pick in enumerate(picks.tolist()):
            file = cases[members[index][pick]].file
            assert file is not None
            pixels = read_image(read_file(file), intake).pixels
            picture = Image.fromarray(pixels[..., 0] if intake.channels == 1 else pixels)
            x, y = place % _ACROSS * step[0] + 2, top + _CAPTION + place // _ACROSS * step[1]
            sheet.paste(picture.resize(tile, Image.Resampling.BOX), (x, y))
            draw.text((x, y + tile[1] + 1), ascii(file.name)[1:-1][-(tile[0] // 6) :], "dimgrey", font_size=10)
        top += _CAPTION + -(-len(picks) // _ACROSS) * step[1]
    return sheet.crop((0, 0, sheet.width, top))


def outlines(dataset: Dataset, intake: ImageIntake, labels: Labels) -> Iterator[tuple[object, ...]]:
    """A header, and each picture's measurements at the model's size, before any crop."""
    whole = intake.model_copy(update={"crop": None})
    for index, case in enumerate(dataset.cases):
        figures = measure(read_image(read_file(Path(str(case.file))), whole).pixels, intake.crop or "bright")
        if not index:
            yield "file", "labels", *figures
        yield str(case.file), "|".join(labels.classes[label] for label in case.labels), *figures.values()

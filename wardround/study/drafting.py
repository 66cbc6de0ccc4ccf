"""Drafts a study from a dataset. Each guess that a person should check becomes a comment at the top."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from wardround.document import Document
from wardround.errors import DatasetError, InputError
from wardround.intake import cells
from wardround.intake.cells import MISSING, fold, fold_name, number, quoted
from wardround.intake.facts import LABEL_NAMES, NO_FINDING, PATIENT_NAMES, split_named, usual_names
from wardround.intake.image import read_file, read_image
from wardround.intake.label_tables import IMAGE_NAMES, ImageIndex, image_column
from wardround.intake.listing import Listing, list_folder
from wardround.intake.settings import ImageIntake
from wardround.intake.table import Table
from wardround.study.reading import Reading
from wardround.study.schema import Study
from wardround.study.typed import parse_document, read_document

SAMPLE_ROWS = 50_000
SAMPLE_PICTURES = 24
MOST_CATEGORIES = 30
ENOUGH_TO_FINE_TUNE = 2000

_WELL = NO_FINDING | {"benign", "control", "absent", "other", "well"}
_NOT_INPUTS = {fold_name(name) for name in (*PATIENT_NAMES, "id", "name", "split", "index", "row", "unnamed: 0", "")}
_SITE_NAMES = ("site", "hospital", "centre", "center", "institution")


@dataclass(frozen=True)
class Draft:
    study: Study
    text: str
    notes: list[str]


class _Hints(Document):
    reading: Reading = Reading()


def draft_study(path: Path, name: str | None = None, label: str | None = None, overrides: Sequence[str] = ()) -> Draft:
    """Overrides of `reading` steer the draft itself. Others are laid over it."""
    if not path.exists():
        raise DatasetError(f"{path} does not exist")
    hints = [override for override in overrides if override.startswith("reading.")]
    reading = read_document(_Hints, None, hints).reading
    reading = reading.model_copy(update={"label_column": label}) if label else reading
    folder = path if path.is_dir() else path.parent
    notes: list[str] = []
    if path.is_dir():
        listing = list_folder(path)
        body = _images(path, listing, reading, notes) if listing.images else _rows(path, listing.tables, reading, notes)
    elif reading.image_column or _names_images(Table(path, reading, usual_names(None, reading))):
        body = _images(folder, list_folder(folder)._replace(tables=[path.name]), reading, notes, by_folder=False)
    else:
        body = _rows(folder, [path.name], reading, notes)
    body["reading"] = reading.model_dump(mode="json", exclude_defaults=True) | body["reading"]
    stem = re.sub(r"[^a-z0-9]+", "-", path.resolve().stem.lower()).strip("-")[:63] or "study"
    document = {"name": name or stem, "dataset": stem} | {key: part for key, part in body.items() if part}
    study = parse_document(Study, yaml.safe_dump(document).encode(), "the draft", overrides)
    shown = study.model_dump(mode="json", exclude_unset=True)
    lines = [line for note in notes for line in textwrap.wrap(note, 116, initial_indent="# ", subsequent_indent="#   ")]
    text = yaml.safe_dump(shown, sort_keys=False, default_flow_style=None, allow_unicode=True, width=116)
    return Draft(study, "\n".join([*lines, text]), notes)


def _names_images(table: Table) -> bool:
    return table.find(*IMAGE_NAMES) is not None and bool(list_folder(table.path.parent).images)


def _images(
    folder: Path, listing: Listing, reading: Reading, notes: list[str], by_folder: bool = True
) -> dict[str, Any]:
    labels, found, refusal = _table_labels(folder, listing, reading, notes)
    if labels is None and by_folder and not reading.label_column and len(names := _class_folders(listing.images)) > 1:
        labels = _labels(names, reading, notes)
    if labels is None:
        raise DatasetError(f"{folder} has neither two class folders nor a table that labels its images{refusal}")
    pictures = []
    for name in listing.images[:: -(-len(listing.images) // SAMPLE_PICTURES)]:
        try:
            pictures.append(read_image(read_file(folder / name), ImageIntake(size=32, channels=3)))
        except InputError:
            continue
    if not pictures:
        raise DatasetError(f"{folder}: none of a sample of its images can be read")
    colour = np.median([np.ptp(picture.pixels, axis=2).mean() for picture in pictures]) > 4
    tags = {"modalities": {p.tags.modality for p in pictures}, "body_parts": {p.tags.body_part for p in pictures}}
    population = {key: sorted(filter(None, seen)) for key, seen in tags.items() if None not in seen}
    if colour:
        intake = {
            "size": 224,
            "channels": 3,
            "normalise": {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
        }
        views: dict[str, Any] = {"crop": 0.6, "flip": "both", "contrast": 0.2, "brightness": 0.1}
        notes.append("The pictures are flipped in training, as suits skin or tissue. Remove `flip` if sides matter.")
    else:
        intake = {"size": 128, "channels": 1}
        views = {
            "crop": 0.35,
            "rotation": 12,
            "blur": 1,
            "gamma": 1.65,
            "contrast": 0.4,
            "brightness": 0.15,
            "noise": 6,
        }
    if colour or len(listing.images) < ENOUGH_TO_FINE_TUNE:
        model, training = {"frozen": "all"}, dict[str, Any](method="closed-form")
    else:
        model, training = {}, {"rounds": 10, "epochs": 0.3, "learning_rate": 5e-4, "label_smoothing": 0.05}
    return {
        "input": {"kind": "image", **intake},
        "labels": labels,
        "reading": found,
        "population": population,
        "model": {"network": "resnet18", **model},
        "training": {**training, "augmentation": views},
    }


def _class_folders(images: list[str]) -> list[str]:
    """The names at the first depth that has several, splits aside."""
    paths = {tuple(name for name in image.split("/")[:-1] if not split_named(name)) for image in images}
    for depth in range(max(map(len, paths))):
        names = {fold(path[depth]) for path in paths if len(path) > depth}
        if len(names) > 1:
            return sorted(names) if len(names) <= max(len(images) // 4, 2) else []
    return []


def _table_labels(
    folder: Path, listing: Listing, reading: Reading, notes: list[str]
) -> tuple[dict[str, Any] | None, dict[str, Any], str]:
    """The labels that a table beside the images gives and how to read them, or else why no table does."""
    index, refusal = ImageIndex(folder, listing.images if listing.tables else []), ""
    for name in listing.tables:
        try:
            table = Table(folder / name, reading, [*IMAGE_NAMES, *usual_names(None, reading)])
            images = image_column(table, reading, index)
            if images is None and table.find(*PATIENT_NAMES) is None:
                continue
            columns, label = _sample([table]), _label_column(table, reading)
        except DatasetError as error:
            refusal = refusal if name.lower().endswith(".txt") else f" ({error})"
            continue
        found = {} if images is None else {"image_column": table.header[images]}
        if label:
            return _labels(columns[label], reading, notes), found | {"label_column": label}, ""
        flags = [name for name, seen in columns.items() if {_flag(cell) for cell in seen} - {None} == {0, 1}]
        flags = [name for name in flags if fold_name(name) not in NO_FINDING | {"sex", "gender"}]
        if len(flags) == 1:
            return {"classes": [f"no {flags[0]}", flags[0]]}, found, ""
        if flags:
            notes.append("Each yes-or-no column is taken as a finding. Remove from `classes` any that is not one.")
            return {"classes": flags, "multi": True}, found, ""
        refusal = f" (name the label among {name}'s columns with --label)"
    return None, {}, refusal


def _flag(cell: str) -> float | None:
    return None if fold(cell) in MISSING else -1 if (value := number(cell, lambda _: "point")) is None else value


def _rows(folder: Path, names: list[str], reading: Reading, notes: list[str]) -> dict[str, Any]:
    names = [name for name in names if not name.lower().endswith(".txt")] or names
    if not names:
        raise DatasetError(f"{folder} holds no images and no tables")
    tables = [Table(folder / name, reading, usual_names(None, reading)) for name in names]
    first, found = tables[0], dict[str, Any]()
    if first.headless:
        found["columns"] = [f"column{at + 1}" for at in range(len(first.header))]
        notes.append(f"{first.name} has no header. Draft again with --set reading.columns=[a,b,...] to name them.")
        reading = reading.model_copy(update=found)
        tables = [Table(folder / name, reading) for name in names]
    tables = [table for table in tables if {*map(fold_name, table.header)} == {*map(fold_name, tables[0].header)}]
    first, columns = tables[0], _sample(tables)
    label = _label_column(first, reading)
    if label is None:
        label = first.header[-1]
        notes.append(
            f"The last column, {quoted(label)}, is taken as the label. If it is not, draft again with --label."
        )
    found["label_column"] = label
    if not reading.site_column and (site := first.find(*_SITE_NAMES)) is not None:
        found["site_column"] = first.header[site]
    stated = (label, reading.patient_column, reading.site_column, reading.split_column, found.get("site_column"))
    reserved = {fold_name(name) for name in stated if name}
    described = {name: _column(name, seen) for name, seen in columns.items() if fold_name(name) not in reserved}
    if passed := [name for name, column in described.items() if name and column is None]:
        notes.append(f"Not inputs, as identifiers, dates, free text or constants: {', '.join(map(quoted, passed))}.")
    if not any(described.values()):
        raise DatasetError(f"{first.name} has no column of numbers or categories to learn from")
    notes.append("Remove any input that is known only after the diagnosis, and give each number its `unit`.")
    rows = columns[label].total()
    return {
        "input": {"kind": "table", "columns": [column for column in described.values() if column]},
        "labels": _labels(columns[label], reading, notes),
        "reading": found,
        "model": {"network": "linear" if rows < 3000 else "mlp"},
        "training": {
            "rounds": 15,
            "epochs": 3 if rows < 20_000 else 0.5,
            "learning_rate": 0.02 if rows < 3000 else 0.002,
        },
    }


def _sample(tables: list[Table]) -> dict[str, Counter[str]]:
    """How often each column holds each text."""
    columns = {name: Counter[str]() for name in tables[0].header if name}
    for table in tables:
        rows = [cells for _, cells in islice(table.rows(), SAMPLE_ROWS // len(tables))]
        for name, seen in columns.items():
            at = table.require(name, "reading.rename")
            seen.update(row[at].strip() for row in rows)
    if not any(columns.values()):
        raise DatasetError(f"{tables[0].name} has a header, but no rows")
    return columns


def _label_column(table: Table, reading: Reading) -> str | None:
    at = table.require(reading.label_column, "--label") if reading.label_column else table.find(*LABEL_NAMES)
    return None if at is None else table.header[at]


def _column(name: str, seen: Counter[str]) -> dict[str, Any] | None:
    known = Counter({text: count for text, count in seen.items() if fold(text) not in MISSING - {"none"}})
    identifier = fold_name(name) in _NOT_INPUTS or re.search(r"(?:[\s_.-](?i:id|name)|[a-z]I[Dd])$", name)
    if identifier or len(known) < 2:
        return None
    words = _distinct(known)
    numbers = sum(count for text, count in known.items() if _flag(text) != -1 or text == "-1")
    if numbers >= 0.9 * known.total() and not {*map(fold, known)} & {"f", "m"}:
        return {"name": name}
    # A word that few rows share could be a patient's name, and the study travels.
    return {"name": name, "categories": words} if len(words) <= min(MOST_CATEGORIES, known.total() / 5) else None


def _distinct(texts: Iterable[str]) -> list[str]:
    """One spelling of each word, and `1` for `1.0`."""
    words: dict[object, str] = {}
    for text in texts:
        word = re.sub(r"^(\d+)[.,]0$", r"\1", text)
        sense = cells.SEXES.get(fold(word)) or (fold_name(word) if _flag(word) not in (0, 1) else _flag(word))
        words.setdefault(word if word.isdecimal() and len(word) > 1 else sense, word)
    return sorted(words.values(), key=lambda word: (len(word) if word.isdecimal() else 0, fold(word)))


def _labels(texts: Iterable[str], reading: Reading, notes: list[str]) -> dict[str, Any]:
    texts = [text for text in texts if fold(text) not in MISSING - {"none"}]
    texts = [text for text in texts if fold(text) not in map(fold, reading.ignore)]
    multi = any("|" in text for text in texts)
    merged = cells.Vocabulary({local: name for name, spellings in reading.merge.items() for local in spellings})
    parts = (part.strip() for text in texts for part in text.split("|"))
    classes = _distinct(merged.find(part) or part for part in parts if not (multi and fold_name(part) in NO_FINDING))
    if not 2 <= len(classes) <= 100:
        some = ", ".join(map(quoted, classes[:5]))
        raise DatasetError(
            f"the labels have {len(classes)} values ({some}), not 2 to 100; name their column with --label"
        )
    classes.sort(
        key=lambda name: not (fold_name(name) in _WELL or _flag(name) == 0 or re.match(r"(?i)no[nt]?\b", name))
    )
    if len(classes) == 2 and not multi:
        notes.append(f"The second class, {quoted(classes[1])}, is the positive one. Swap them if it should not be.")
    elif not multi:
        notes.append("To count several labels as one class, list them under it in reading.merge.")
    return {"classes": classes, "multi": True} if multi else {"classes": classes}

"""Joins the tables that lie beside images to the images that their rows name."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wardround.errors import InputError
from wardround.intake.cases import ColumnsError, Findings
from wardround.intake.cells import fold, fold_name, quoted
from wardround.intake.facts import PATIENT_NAMES, FactReader, Facts, split_named
from wardround.intake.image import read_file, read_image
from wardround.intake.inspection import PROBE
from wardround.intake.listing import IMAGE_SUFFIXES
from wardround.intake.table import Table
from wardround.study.reading import Reading

IMAGE_NAMES = ("image", "image id", "image index", "image name", "image path", "file", "file name", "path")


class Record(NamedTuple):
    facts: Facts
    patient: str | None


class ImageIndex:
    """Finds images by a path or its end, with or without the extension, or by a folder that holds them."""

    def __init__(self, folder: Path, images: list[str]) -> None:
        self._folder = folder
        self._files: dict[str, list[str]] = defaultdict(list)
        self._folders: dict[str, list[str]] = defaultdict(list)
        self._crowd = Counter(image.rpartition("/")[0] for image in images)
        for image in images:
            *above, name = _parts(image)
            self._files[name].append(image)
            for part in set(above):
                self._folders[part].append(image)

    def names_file(self, identifier: str) -> bool:
        return _parts(identifier)[-1] in self._files

    def names_folder(self, identifier: str) -> bool:
        return _parts(identifier)[-1] in self._folders

    def find(self, identifier: str, split: str | None) -> list[str]:
        parts = _parts(identifier)
        if files := self._files.get(parts[-1]):
            return [self._choose(identifier, files, split)]
        inside = (_parts(image)[:-1] for image in self._folders.get(parts[-1], ()))
        end = "/" + "/".join(parts[-2:]) + "/"
        images = self._folders.get(parts[-1], [])
        found = [image for image, above in zip(images, inside, strict=True) if end in "/" + "/".join(above) + "/"]
        if not found:
            raise InputError("the image that the row names is not in the folder")
        return found

    def _choose(self, identifier: str, files: list[str], split: str | None) -> str:
        """Of several files with one name, the one that the path, extension or split points to."""
        parts = _parts(identifier)

        def closeness(file: str) -> tuple[int, bool, bool]:
            own = _parts(file)
            shared = next((n for n, (a, b) in enumerate(zip(own[::-1], parts[::-1], strict=False)) if a != b), None)
            in_split = split is not None and any(split_named(part) == split for part in own[:-1])
            same_suffix = fold(Path(file).suffix) == fold(Path(identifier).suffix)
            return min(len(own), len(parts)) if shared is None else shared, in_split, same_suffix

        if len(files) > 1:
            ranks = [closeness(file) for file in files]
            files = [file for file, rank in zip(files, ranks, strict=True) if rank == max(ranks)]
        if len(files) > 1 and (len(files) > 4 or not self._one_picture(files)):
            raise InputError(f"the row's image could be {' or '.join(files[:2])}, which differ; give its path")
        return max(files, key=lambda file: self._crowd[file.rpartition("/")[0]])

    def _one_picture(self, files: list[str]) -> bool:
        """As when a folder of originals lies beside their small copies."""
        pixels = np.stack([read_image(read_file(self._folder / file), PROBE).pixels for file in files]).astype(int)
        return bool(np.abs(pixels - pixels[0]).mean(axis=(1, 2, 3)).max() < 2)


def _parts(path: str) -> list[str]:
    """Without an extension, or the leading zeros that a spreadsheet drops."""
    *above, name = fold(path).replace("\\", "/").rstrip("/").split("/")
    stem, dot, suffix = name.rpartition(".")
    name = stem if dot + suffix in IMAGE_SUFFIXES else name
    return [part.lstrip("0") or "0" if part.isdecimal() else part for part in (*above, name)]


def image_column(table: Table, reading: Reading, index: ImageIndex) -> int | None:
    """The column whose cells name the images: by its usual name, or else by its contents."""
    if reading.image_column:
        return table.require(reading.image_column, "reading.image_column")
    if (usual := table.find(*IMAGE_NAMES)) is not None:
        return usual
    # A table may list far more images than are here, so look well down it.
    sample = [cells for _, cells in islice(table.rows(), 2000)]
    values = [{cells[at] for cells in sample} for at in range(len(table.header))]
    for names in (index.names_file, index.names_folder):
        hits = [sum(map(names, column)) for column in values]
        # Counters and ages match files named by number too, and a class's name matches its folder.
        fitting = [at for at, count in enumerate(hits) if count > max(hits) / 2 and len(values[at]) > len(sample) / 4]
        worded = [at for at in fitting if not all(value.strip().isdecimal() for value in values[at])]
        fitting = worded or [at for at in fitting if fold_name(table.header[at]).endswith(("id", "accession"))]
        patients = set(map(fold_name, PATIENT_NAMES))
        fitting = [at for at in fitting if fold_name(table.header[at]) not in patients] or fitting
        if len(fitting) > 1:
            columns = " or ".join(quoted(table.header[at]) for at in fitting)
            raise ColumnsError(f"{table.name}: {columns} could name the image; set reading.image_column")
        if fitting:
            return fitting[0]
    return None


def records(
    table: Table, column: int | None, facts: FactReader, index: ImageIndex, found: Findings, several: bool
) -> Iterator[tuple[str, Record | InputError]]:
    """For each image (or, with no image column, each patient) its record, or what is wrong with its row."""
    split = split_named(table.name) if several else None
    for row, cells in table.rows(found.leave):
        patient = facts.patient(cells)
        record: Record | InputError
        try:
            known = facts(cells)
            record = Record(known._replace(split=known.split or split), patient)
        except InputError as error:
            record = error.with_traceback(None)
        try:
            side = record.facts.split if isinstance(record, Record) else split
            targets = [patient or ""] if column is None else index.find(cells[column], side)
        except InputError as error:
            if facts.label_columns:
                found.leave(table.place(row), error)
            continue
        for target in targets:
            yield target, record

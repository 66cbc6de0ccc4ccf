"""Finds the labelled cases in a site's folder or table."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from wardround.errors import DatasetError, InputError
from wardround.intake.cases import Case, ColumnsError, Dataset, LabelsError, LeftOut, read_dataset, write_dataset
from wardround.intake.image import read_image
from wardround.intake.settings import ImageIntake, Intake, Population
from wardround.study.labels import Labels
from wardround.study.reading import Reading

__all__ = ["Case", "ColumnsError", "Dataset", "LabelsError", "LeftOut", "load_dataset", "read_dataset", "write_dataset"]


def load_dataset(
    path: Path,
    intake: Intake,
    labels: Labels,
    reading: Reading,
    population: Population,
    advance: Callable[[int, int], None] | None = None,
) -> Dataset:
    """`advance(done, total)` reports progress."""
    if not path.is_dir() or not isinstance(intake, ImageIntake):
        raise DatasetError(f"{path} is not a folder of images")
    classes = {name.casefold(): index for index, name in enumerate(labels.classes)}
    cases, left_out, seen = [], [], {}
    for file in sorted(path.resolve().rglob("*.*")):
        parts = [part.casefold() for part in file.relative_to(path.resolve()).parts[:-1]]
        if not parts or parts[-1] not in classes:
            continue
        try:
            read_image(data := file.read_bytes(), intake)
        except InputError as error:
            left_out.append(LeftOut(str(file), str(error)))
            continue
        key = hashlib.sha256(data).hexdigest()[:32]
        match = re.search(reading.patient_pattern, file.name) if reading.patient_pattern else None
        patient, copies = seen.get(key, (match[0] if match else key, 0))
        seen[key] = patient, copies + 1
        split = next((part for part in parts if part in ("train", "val", "test")), None)
        cases.append(Case(f"{key}-{copies}" if copies else key, patient, (classes[parts[-1]],), split, None, file))
    if not cases:
        raise DatasetError(f"{path} has no images in folders named {', '.join(labels.classes)}")
    return Dataset(cases, left_out)

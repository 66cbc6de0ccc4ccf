"""Finds the labelled cases in a site's folder or table, and says what it left out and why."""

from collections import Counter
from pathlib import Path

from wardround.errors import DatasetError
from wardround.intake.cases import (
    Advance,
    Case,
    Cases,
    ColumnsError,
    Dataset,
    Findings,
    LabelsError,
    LeftOut,
    read_dataset,
    write_dataset,
)
from wardround.intake.copies import separate_splits
from wardround.intake.facts import LabelReader
from wardround.intake.image_cases import image_cases
from wardround.intake.settings import ImageIntake, Intake, Population
from wardround.intake.table_cases import table_cases
from wardround.study.labels import Labels
from wardround.study.reading import Reading

__all__ = [
    "Case",
    "Cases",
    "ColumnsError",
    "Dataset",
    "LabelsError",
    "LeftOut",
    "load_dataset",
    "read_dataset",
    "write_dataset",
]


def load_dataset(
    path: Path,
    intake: Intake,
    labels: Labels,
    reading: Reading,
    population: Population,
    advance: Advance | None = None,
) -> Dataset:
    """A site may hold one class only, so that is a warning. A dataset with no usable case is an error."""
    if not path.exists():
        raise DatasetError(f"{path} does not exist")
    path = path.absolute()
    reader, advance = LabelReader(labels, reading), advance or (lambda done, total: None)
    if isinstance(intake, ImageIntake):
        found = image_cases(path, reader, reading, population, advance)
    else:
        found = table_cases(path, intake, reader, reading, population, advance)
    separate_splits(found, path if path.is_dir() else path.parent)
    present = {index for classes in set(found.cases.columns["labels"]) for index in classes}
    absent = " or ".join(name for index, name in enumerate(labels.classes) if index not in present)
    if absent and found.unknown_label and not labels.multi:
        # Most likely the site has its own word for that class, and must not join with the others alone.
        raise LabelsError(
            f"{path} has no case of {absent}, and other labels ({': '.join(found.unknown_label)}). "
            "Map them to classes with reading.merge, or list them in reading.ignore"
        )
    if not found.cases:
        raise _nothing_left(path, found)
    if labels.multi and reader.unknown and not present:
        local = ", ".join(sorted(reader.unknown)[:10])
        raise LabelsError(f"{path}: no label ({local}) is one of {', '.join(labels.classes)}; see reading.merge")
    return Dataset(found.cases, found.left_out, found.warnings + _doubts(found, absent, reader, population))


def _nothing_left(path: Path, found: Findings) -> DatasetError:
    if not found.left_out:
        return DatasetError(f"{path} has a header, but no rows")
    reasons = Counter(reason for _, reason in found.left_out).most_common(3)
    examples = {reason: name for name, reason in reversed(found.left_out)}
    told = "; ".join(f"{reason} ({count}, such as {examples[reason]})" for reason, count in reasons)
    return DatasetError(f"{path} has no usable case: {told}")


def _doubts(found: Findings, absent: str, reader: LabelReader, population: Population) -> list[str]:
    columns, doubts = found.cases.columns, []
    if absent:
        doubts.append(f"No case is {absent}. A study needs each class at one site at least.")
    if reader.unknown:
        doubts.append(f"The study has no class for {', '.join(sorted(reader.unknown))}. Those labels are not used.")
    if len(found.left_out) > len(found.cases) / 9:
        doubts.append(f"{len(found.left_out)} of {len(found.left_out) + len(found.cases)} are left out. Check why.")
    by_age = population.min_age is not None or population.max_age is not None
    for name, selects in (("age", by_age), ("sex", population.sex)):
        unknown = columns[name].count(None)
        # Plain pictures never state an age, and a limit on it is then for serving alone.
        if selects and unknown and (unknown < len(found.cases) or name == "sex" or not columns["file"][0]):
            doubts.append(
                f"{unknown} cases state no {name}, so the study's limit on it cannot be checked. They are kept."
            )
    return doubts

"""The cases in a folder of images, labelled by class folders or by a table."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from wardround.errors import DatasetError, InputError
from wardround.intake.cases import Advance, Case, ColumnsError, Findings, LabelsError, UnknownLabelError
from wardround.intake.cells import fold_name, quoted
from wardround.intake.copies import settle_copies
from wardround.intake.facts import (
    IGNORED,
    NO_FINDING,
    PATIENT_NAMES,
    FactReader,
    Facts,
    LabelReader,
    split_named,
    usual_names,
)
from wardround.intake.formats import READABLE
from wardround.intake.inspection import inspect_all
from wardround.intake.label_tables import IMAGE_NAMES, ImageIndex, Record, image_column, records
from wardround.intake.listing import list_folder
from wardround.intake.population import Tags, excluded
from wardround.intake.settings import Population
from wardround.intake.table import Table
from wardround.study.reading import Reading

Records = dict[str, Record | InputError]
_NOTHING = Record(Facts(), None)


def image_cases(
    path: Path, labels: LabelReader, reading: Reading, population: Population, advance: Advance
) -> Findings:
    """`path` is the folder, or a label table with the images beside or below it."""
    found, folder = Findings(), path if path.is_dir() else path.parent
    images, tables, others = list_folder(folder)
    if not images:
        archives = [name for name in others if name.lower().endswith((".zip", ".gz", ".tar", ".7z"))]
        raise DatasetError(f"{folder} holds no images in {READABLE}" + "".join(f"; unpack {a}" for a in archives[:1]))
    folders = _folder_facts({image.rpartition("/")[0] for image in images}, labels)
    classes = {facts.labels for facts in folders.values()} - {None}
    sources = _Tables(folder, images, reading, population, found)
    if not path.is_dir():
        sources.read([path.name], labels)
    elif len(classes) < 2 or reading.label_column:
        try:
            sources.read(tables, labels)
        except ColumnsError as error:
            if not classes:
                raise _unlabelled(folder, folders, labels, str(error)) from None
    if not sources.labelled:
        sources.read(tables, None)

    unlabelled = "no row of the table labels it"
    wanted, ignored = [], cache(labels.ignores)
    for image in images:
        record, above = sources.by_image.get(image), image.rpartition("/")[0]
        if isinstance(record, InputError):
            found.leave(image, record)
        elif sources.labelled and record is None and not sources.by_patient:
            found.leave(image, unlabelled)
        elif not sources.labelled and any(map(ignored, above.split("/"))):
            found.leave(image, IGNORED)
        elif not sources.labelled and folders[above].labels is None:
            reason = f"its folder {quoted(above or '.')} is not one of {', '.join(labels.labels.classes)}"
            found.leave(image, UnknownLabelError(reason) if above else reason)
        else:
            wanted.append(image)

    candidates = []
    for image, seen in zip(wanted, inspect_all(folder, wanted, advance), strict=True):
        if isinstance(seen, str):
            found.leave(image, seen)
            continue
        tags, home = seen.tags, folders[image.rpartition("/")[0]]
        record = sources.by_image.get(image) or sources.by_patient.get(tags.patient or "") or _NOTHING
        if isinstance(record, InputError):
            found.leave(image, record)
            continue
        facts = record.facts
        age, sex = tags.age if facts.age is None else facts.age, facts.sex or tags.sex
        label = facts.labels if sources.labelled else home.labels
        reason = excluded(Tags(None, tags.modality, tags.body_part, age, sex), population) or ""
        if label is None or reason:
            found.leave(image, reason or unlabelled)
            continue
        patient = record.patient or _named_patient(image, reading.patient_pattern) or tags.patient or ""
        case = Case(seen.key, patient, label, facts.split or home.split, facts.site, None, None, age, sex)
        candidates.append((image, seen.picture, case))
    settle_copies(candidates, folder, labels.labels.multi, found)
    if others:
        found.warnings.append(f"{len(others)} files are not images, and were passed over, such as {others[0]!r}.")
    return found


class _Tables:
    """What the tables in a folder say, by image, or by DICOM patient if they name no images."""

    def __init__(self, folder: Path, images: list[str], reading: Reading, population: Population, found: Findings):
        self._folder, self._images, self._found = folder, images, found
        self._reading, self._population = reading, population
        self.by_image: Records = {}
        self.by_patient: Records = {}
        self.labelled = False

    def read(self, names: list[str], labels: LabelReader | None) -> None:
        """With no `labels`, the tables only add patients, ages and so on to class folders."""
        index = ImageIndex(self._folder, self._images if names else [])
        fitting, refusals = [], []
        for name in names:
            try:
                wanted = [*IMAGE_NAMES, *usual_names(labels.labels if labels else None, self._reading)]
                table = Table(self._folder / name, self._reading, wanted)
                table.name = name
                column = image_column(table, self._reading, index)
                if column is None and table.find(self._reading.patient_column or "patient", *PATIENT_NAMES) is None:
                    raise ColumnsError(f"{name} has no column that names the images; set reading.image_column")
                fitting.append((table, column, FactReader(table, labels, self._reading, self._population)))
            except DatasetError as error:
                # Beside images, a text file is nearly always a note or a licence.
                refusals += [] if name.lower().endswith(".txt") and len(names) > 1 else [str(error)]
        if labels and not fitting:
            raise ColumnsError("; ".join(refusals[:3]))
        if labels and len(fitting) > 1 and not all(split_named(table.name) for table, _, _ in fitting):
            choices = " and ".join(table.name for table, _, _ in fitting)
            raise DatasetError(f"{choices} all label the images; give the path of the one to use")
        self._found.warnings += [f"A file was passed over: {why}" for why in refusals[:10]]
        for table, column, facts in fitting:
            known = self.by_patient if column is None else self.by_image
            for target, record in records(table, column, facts, index, self._found, len(fitting) > 1):
                known[target] = _joined(known.get(target), record, labels)
        self.by_patient.pop("", None)
        self.labelled = labels is not None


def _joined(
    first: Record | InputError | None, second: Record | InputError, labels: LabelReader | None
) -> Record | InputError:
    """Two rows for one image, as when each gives one finding."""
    if not isinstance(first, Record) or not isinstance(second, Record):
        return first if isinstance(first, InputError) else second
    if first.facts.labels == second.facts.labels:
        return second if second.facts.split == "test" else first
    if not (labels and labels.labels.multi):
        return InputError("two rows give it conflicting labels")
    both = {*(first.facts.labels or ()), *(second.facts.labels or ())}
    return first._replace(facts=first.facts._replace(labels=tuple(sorted(both))))


def _folder_facts(folders: set[str], labels: LabelReader) -> dict[str, Facts]:
    """The class and split that each folder's path names."""

    def label(name: str) -> tuple[int, ...] | None:
        if (index := labels.find(name)) is not None:
            return (index,)
        return () if labels.labels.multi and name and fold_name(name) in NO_FINDING else None

    named = {name: label(name) for name in {name for folder in folders for name in folder.split("/")}}
    paths = {folder: folder.split("/") for folder in folders}
    # A dataset's own folder may be named after one class, so classes start where two first lie side by side.
    places = {(depth, named[name]) for path in paths.values() for depth, name in enumerate(path)}
    classes_at = Counter(depth for depth, found in places if found is not None)
    top = min((depth for depth, count in classes_at.items() if count > 1), default=None)
    facts = {}
    for folder, path in paths.items():
        splits = [split for name in path if named[name] is None and (split := split_named(name))]
        classes = [named[name] for name in path[top:] if named[name] is not None]
        facts[folder] = Facts(classes[-1 if top is None else 0] if classes else None, splits[-1] if splits else None)
    return facts


def _unlabelled(folder: Path, folders: dict[str, Facts], labels: LabelReader, why: str) -> DatasetError:
    names = sorted({path.rpartition("/")[2] for path in folders} - {""})
    has = f"its images are in {', '.join(map(quoted, names[:8]))} (map them with reading.merge)" if names else ""
    problems = filter(None, [has, f"and no label table fits: {why}" if why else "and it has no label table"])
    return LabelsError(f"{folder} has no folder named {' or '.join(labels.labels.classes)}; {', '.join(problems)}")


def _named_patient(image: str, pattern: str | None) -> str | None:
    match = re.search(pattern, image if "/" in pattern else image.rpartition("/")[2]) if pattern else None
    return match.groupdict().get("patient", match[0]) if match else None

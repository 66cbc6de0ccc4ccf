"""What a folder's name or a table's row says about a case: its labels, patient, split, site, age and sex."""

import difflib
import re
from functools import lru_cache
from typing import NamedTuple

from wardround.errors import InputError
from wardround.intake.cases import ColumnsError, LabelsError, SplitName, UnknownLabelError
from wardround.intake.cells import MISSING, SEXES, Vocabulary, fold, fold_name, number, quoted
from wardround.intake.population import AGE_NAMES, SEX_NAMES
from wardround.intake.settings import Population
from wardround.intake.table import Table
from wardround.study.labels import Labels
from wardround.study.reading import Reading

LABEL_NAMES = ("label", "labels", "class", "diagnosis", "dx", "finding labels", "finding", "target", "outcome")
PATIENT_NAMES = ("patient id", "patient", "subject id", "participant id", "mrn", "lesion id")
NO_FINDING = {"nofinding", "nofindings", "none", "normal", "healthy", "negative", ""}
IGNORED = "its label is in reading.ignore"
SPLITS: dict[str, SplitName] = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= {"val": "val", "valid": "val", "validation": "val", "validate": "val"}


class Facts(NamedTuple):
    labels: tuple[int, ...] | None = None
    split: SplitName | None = None
    site: str | None = None
    age: float | None = None
    sex: str | None = None


def split_named(name: str) -> SplitName | None:
    """Of a folder or file named `test`, `Train set` or `heart_val.csv`, but not `stress-test-results`."""
    words = [word for word in re.findall(r"[a-z]+", fold(name)) if word not in _FILLERS]
    found = {SPLITS[word] for word in words if word in SPLITS}
    return found.pop() if len(found) == 1 and words[-1] in SPLITS else None


_FILLERS = {"set", "data", "dataset", "images", "image", "labels", "list", "split", "csv", "tsv", "xlsx", "txt"}


class LabelReader:
    """Maps local labels to a study's classes."""

    def __init__(self, labels: Labels, reading: Reading) -> None:
        self.labels = labels
        self.unknown: set[str] = set()
        """Findings that the study does not ask about."""
        own = {name: index for index, name in enumerate(labels.classes)}
        classes, merged = Vocabulary(own), dict[str, int]()
        for name, spellings in reading.merge.items():
            if (index := classes.find(name)) is None:
                raise LabelsError(f"reading.merge names {name!r}, which is not one of {', '.join(labels.classes)}")
            for spelling in spellings:
                if merged.setdefault(spelling, index) != index:
                    raise LabelsError(f"reading.merge gives {spelling!r} to two classes")
        self._merged, self._own = Vocabulary(merged), classes
        self._ignored = Vocabulary(dict.fromkeys(reading.ignore, True))

    def ignores(self, text: str) -> bool:
        return bool(self._ignored.find(text))

    def find(self, text: str) -> int | None:
        index = self._merged.find(text)
        return self._own.find(text) if index is None else index

    def cell(self, text: str) -> tuple[int, ...]:
        if any(map(self.ignores, text.split("|"))):
            raise InputError(IGNORED)
        if (index := self.find(text)) is not None:
            return (index,)
        if fold(text) in MISSING and not (self.labels.multi and fold(text) in NO_FINDING):
            raise InputError("the label is missing")
        parts = {part.strip(): self.find(part) for part in re.split(r"[|;,]" if self.labels.multi else r"\|", text)}
        found = {index for index in parts.values() if index is not None}
        if self.labels.multi:
            others = [part for part, index in parts.items() if index is None and fold_name(part) not in NO_FINDING]
            for other in others:
                if near := difflib.get_close_matches(fold(other), map(fold, self.labels.classes), 1, 0.9):
                    raise InputError(f"the label {quoted(other)} may be {near[0]!r} misspelt")
            self.unknown.update(others if len(self.unknown) < 100 else ())
        elif None in parts.values():
            raise UnknownLabelError(f"the label {quoted(text)} is not one of {', '.join(self.labels.classes)}")
        return self.checked(found)

    def checked(self, found: set[int]) -> tuple[int, ...]:
        if len(found) != 1 and not self.labels.multi:
            raise InputError("the case has no class, or several, and the study gives each case one")
        return tuple(sorted(found))


def usual_names(labels: Labels | None, reading: Reading) -> list[str]:
    """Names by which to know a header."""
    stated = (reading.label_column, reading.image_column, reading.patient_column, reading.site_column)
    return [*filter(None, stated), *LABEL_NAMES, *PATIENT_NAMES, *(labels.classes if labels else ())]


class FactReader:
    """Finds the columns that describe a case, by the study's reading or else by their usual names."""

    def __init__(self, table: Table, labels: LabelReader | None, reading: Reading, population: Population) -> None:
        def column(setting: str, *usual: str) -> int | None:
            stated = getattr(reading, setting)
            return table.require(stated, f"reading.{setting}") if stated else table.find(*usual)

        self._table, self._labels, self._population = table, labels, population
        self._age_factor = next((by for name, by in reading.factors.items() if fold_name(name) == "age"), 1)
        local = {fold_name(name): renamed for name, renamed in reading.rename.items()}
        self._patient = column("patient_column", *PATIENT_NAMES)
        self._others = [
            column("split_column", "split"),
            column("site_column"),
            column("age_column", local.get("age", "age"), *AGE_NAMES),
            column("sex_column", local.get("sex", "sex"), *SEX_NAMES),
        ]
        self._flags: dict[int, int] = {}
        self.label_columns = self._find_labels(labels, reading) if labels else []
        self._columns = [index for index in (*self.label_columns, *self._others) if index is not None]
        self._read = lru_cache(20_000)(self._facts)

    def patient(self, cells: list[str]) -> str | None:
        text = "" if self._patient is None else cells[self._patient].strip()
        return None if text.lower() in MISSING else text

    def __call__(self, cells: list[str]) -> Facts:
        return self._read(*[cells[index] for index in self._columns])

    def _find_labels(self, labels: LabelReader, reading: Reading) -> list[int]:
        table, study = self._table, labels.labels
        flags = {at: index for at, name in enumerate(table.header) if (index := labels.find(name)) is not None}
        if reading.label_column:
            named: int | None = table.require(reading.label_column, "reading.label_column")
        else:
            present = [name for name in LABEL_NAMES if table.find(name) is not None]
            if len(present) > 1:
                raise ColumnsError(f"{table.name}: {' or '.join(present)} could be the label; set reading.label_column")
            named = table.find(*present)
        if named is not None:
            if study.two_class and flags.get(named) == 1:
                self._flags = {named: 1}
            return [named]
        if not {*range(study.two_class, len(study.classes))} <= {*flags.values()}:
            columns = ", ".join(map(quoted, table.header[:30]))
            raise ColumnsError(f"{table.name}: which of {columns} is the label? Set reading.label_column")
        self._flags = flags
        return list(flags)

    def _facts(self, *texts: str) -> Facts:
        cells = dict(zip(self._columns, texts, strict=True))
        split, site, age, sex = ("" if index is None else cells[index].strip() for index in self._others)
        if fold(split) not in MISSING and fold(split) not in SPLITS:
            raise InputError(f"the split {quoted(split)} is not train, val or test")
        labels = self._classes(self._labels, cells) if self._labels else None
        return Facts(labels, SPLITS.get(fold(split)), site or None, self._age(age), self._sex(sex))

    def _classes(self, labels: LabelReader, cells: dict[int, str]) -> tuple[int, ...]:
        first = cells[self.label_columns[0]]
        if not self._flags or (len(self._flags) == 1 and labels.find(first) is not None):
            return labels.cell(first)
        found = set()
        for at, index in self._flags.items():
            # Beside other classes' columns, an empty cell is one that was not ticked.
            flag = 0 if len(self._flags) > 1 and not cells[at].strip() else number(cells[at], lambda _: "point")
            if flag not in (0, 1):
                raise InputError(f"{self._table.header[at]} is {quoted(cells[at])}, which is neither yes nor no")
            found |= {index} if flag else set()
        only_positive = labels.labels.two_class and 0 not in self._flags.values()
        return labels.checked(found or {0} if only_positive else found)

    def _age(self, text: str) -> float | None:
        # An age in DICOM's form, 058Y, or capped for privacy, 90+.
        years = number(re.sub(r"(?i)(?<=\d)\s*(y|yrs?|years?|\+)$", "", text).replace(",", "."), lambda _: "point")
        limited = self._population.min_age is not None or self._population.max_age is not None
        if years is None and limited and fold(text) not in MISSING:
            raise InputError(f"the age {quoted(text)} is not a number of years")
        return None if years is None else years * self._age_factor

    def _sex(self, text: str) -> str | None:
        if self._population.sex and number(text, lambda _: "point") is not None and fold(text) not in SEXES:
            raise ColumnsError(f"{self._table.name}: the study selects by sex, so write it as F or M, not {text!r}")
        return SEXES.get(fold(text))

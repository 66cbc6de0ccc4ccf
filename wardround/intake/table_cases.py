"""The cases in a table, or in a folder with a table for each site or split."""

import math
import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b
from operator import call
from pathlib import Path

from wardround.errors import DatasetError, InputError
from wardround.intake.cases import Advance, ColumnsError, Findings
from wardround.intake.cells import fold_name, number
from wardround.intake.facts import FactReader, LabelReader, split_named, usual_names
from wardround.intake.listing import list_folder
from wardround.intake.population import Tags, excluded
from wardround.intake.row import ColumnReader
from wardround.intake.settings import Population, TableIntake
from wardround.intake.table import Table
from wardround.study.reading import Reading

RARE_REPEATS = 0.05
"""Below this share, identical rows are copies. Above it, the columns are just too few to tell patients apart."""


def table_cases(
    path: Path, intake: TableIntake, labels: LabelReader, reading: Reading, population: Population, advance: Advance
) -> Findings:
    found, copies = Findings(), dict[str, int]()
    tables = _tables(path, _local_names(intake, reading), usual_names(labels.labels, reading), reading, found)
    for done, (table, site) in enumerate(zip(tables, _sites(tables), strict=True)):

        def step(part: int, whole: int, done: int = done) -> None:
            advance(done * whole + part, len(tables) * whole)

        facts = FactReader(table, labels, reading, population)
        split = split_named(str(table.path.relative_to(path))) if len(tables) > 1 else None
        columns = _columns(table, intake, reading)
        if leaked := set(columns) & set(facts.label_columns):
            raise ColumnsError(f"{table.name}: {table.header[leaked.pop()]!r} is both the label and an input")
        factors = {fold_name(name): factor for name, factor in reading.factors.items()}
        readers = [
            lru_cache(4096)(ColumnReader(column, factors.get(fold_name(column.name), 1), table.settle))
            for column in intake.columns
        ]
        pack = struct.Struct(f"{len(columns)}f").pack
        nothing = pack(*[math.nan] * len(columns))
        outside = lru_cache(4096)(lambda age, sex: excluded(Tags(age=age, sex=sex), population))
        for row, cells in table.rows(found.leave, step):
            try:
                classes, own_split, own_site, age, sex = facts(cells)
                values = pack(*map(call, readers, map(cells.__getitem__, columns)))
            except InputError as error:
                found.leave(table.place(row), error)
                continue
            if reason := "every value is missing" if values == nothing else outside(age, sex):
                found.leave(table.place(row), reason)
                continue
            patient = facts.patient(cells)
            key = blake2b(values + f"{classes}{patient}".encode(), digest_size=10).hexdigest()
            copy = copies[key] = copies.get(key, -1) + 1
            fields = classes, own_split or split, own_site or site, None, age, sex
            found.cases.add(values, f"{key}-{copy}" if copy else key, patient or key, *fields)
    _repeats(found, len(found.cases) - len(copies))
    return found


def read_rows(path: Path, intake: TableIntake) -> Iterator[tuple[str, dict[str, object]]]:
    """Each row's name and its features for the API, from a table that needs no labels."""

    def refuse(name: str, reason: str) -> None:
        raise DatasetError(f"{name}: {reason}")

    reading = Reading()
    table = Table(path, reading, _local_names(intake, reading))
    columns = list(zip(intake.columns, _columns(table, intake, reading), strict=True))
    for row, cells in table.rows(refuse):
        features: dict[str, object] = {}
        for column, at in columns:
            value = None if column.categories else number(cells[at], table.settle)
            known = value is not None and math.isfinite(value) and cells[at].strip() not in column.missing
            features[column.name] = value if value and known else cells[at]
        yield table.place(row), features


def _local_names(intake: TableIntake, reading: Reading) -> list[str]:
    names = {fold_name(column.name): column.name for column in intake.columns}
    for setting, mapping in (("rename", reading.rename), ("factors", reading.factors)):
        if strange := [name for name in mapping if fold_name(name) not in names]:
            raise ColumnsError(f"reading.{setting} names {strange[0]!r}; the study has {', '.join(names.values())}")
    return list((names | {fold_name(name): local for name, local in reading.rename.items()}).values())


def _columns(table: Table, intake: TableIntake, reading: Reading) -> list[int]:
    names = zip(intake.columns, _local_names(intake, reading), strict=True)
    return [table.require(local, f"reading.rename.{column.name}") for column, local in names]


def _tables(path: Path, inputs: list[str], others: list[str], reading: Reading, found: Findings) -> list[Table]:
    if not path.is_dir():
        return [Table(path, reading, inputs + others)]
    tables, refusals = [], []
    for name in list_folder(path).tables:
        try:
            table = Table(path / name, reading, inputs + others)
            table.name = name
            if 2 * sum(table.find(column) is not None for column in inputs) < len(inputs):
                for column in inputs:
                    table.require(column, "reading.rename")
            tables.append(table)
        except ColumnsError as error:
            refusals.append(str(error))
    if not tables:
        raise ColumnsError(f"{path} holds no table that fits the study" + "".join(f"; {why}" for why in refusals[:3]))
    found.warnings += [f"A file was passed over: {why}" for why in refusals]
    return tables


def _sites(tables: list[Table]) -> list[str | None]:
    """What tells the files' names apart, splits aside: `cleveland` from `processed.cleveland.data`."""
    names = [re.findall(r"[^\W_]+", str(Path(table.name).with_suffix(""))) for table in tables]
    shared = set(names[0]).intersection(*names)
    return ["-".join(word for word in name if word not in shared and not split_named(word)) or None for name in names]


def _repeats(found: Findings, repeats: int) -> None:
    """A row with no patient is its own, and shares it with its copies so that they fall in one split."""
    keys, patients = found.cases.columns["key"], found.cases.columns["patient"]
    if repeats > RARE_REPEATS * len(keys):
        patients[:] = [key if key.partition("-")[0] == who else who for key, who in zip(keys, patients, strict=True)]
    if repeats:
        found.warnings.append(f"{repeats} of {len(keys)} rows repeat another row. They are kept.")

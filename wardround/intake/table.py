"""A table as people save it: finds its header, its columns and its decimal mark, and streams its rows."""

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from wardround.errors import DatasetError
from wardround.intake.cases import Advance, ColumnsError
from wardround.intake.cells import MISSING, fold, fold_name, quoted, readings
from wardround.intake.sheets import TOP, Sheet, open_sheets
from wardround.study.reading import Reading

STEPS = 1000


class Table:
    """The header is the first of the top rows that names most of `wanted`."""

    def __init__(self, path: Path, reading: Reading, wanted: Collection[str] = ()) -> None:
        self.path, self.name, self._reading = path, path.name, reading
        self._used: set[int] = set()
        names = {fold_name(name) for name in wanted} | {fold_name(name) for name in reading.columns}
        found = [(_find_header(sheet, names), sheet) for sheet in open_sheets(path, reading)]
        (rank, self._start, header), self._sheet = max(found, key=lambda entry: entry[0][0])
        rivals = [sheet.name for (other, _, _), sheet in found if other[0] == rank[0] > 0]
        if len(rivals) > 1:
            raise DatasetError(f"{self.name}: sheets {', '.join(rivals)} all fit; choose one with reading.sheet")
        if not header:
            raise ColumnsError(f"{self.name} is empty")
        if reading.columns and rank[0] < len(reading.columns) / 2:
            widths = Counter(_filled(cells) for _, cells, _ in islice(self._sheet.rows(), TOP) if any(cells))
            if max(widths) != len(reading.columns) and widths.most_common(1)[0][0] != len(reading.columns):
                width = widths.most_common(1)[0][0]
                raise ColumnsError(f"{self.name} has {width} columns, but reading.columns names {len(reading.columns)}")
            self._start, header = 0, list(reading.columns)
        self.header = [name.strip() for name in header[: _filled(header)]]
        self._names = [fold_name(name) for name in self.header]

    def find(self, *names: str) -> int | None:
        """The column that has the first of these names to be there."""
        for name in map(fold_name, names):
            if self._names.count(name) > 1:
                raise ColumnsError(f"{self.name} has two columns named {self.header[self._names.index(name)]!r}")
            if name in self._names:
                self._used.add(self._names.index(name))
                return self._names.index(name)
        return None

    def require(self, name: str, setting: str) -> int:
        if (index := self.find(name)) is not None:
            return index
        nearest = difflib.get_close_matches(fold_name(name), self._names, 1)
        if nearest:
            advice = f"if it is {quoted(self.header[self._names.index(nearest[0])])}, say so in {setting}"
        elif self.headless:
            advice = "it seems to have no header; name its columns in reading.columns"
        else:
            advice = f"it has {', '.join(map(quoted, self.header[:30]))}. Give the local name in {setting}"
        raise ColumnsError(f"{self.name} has no column {name!r}; {advice}")

    def rows(
        self, leave: Callable[[str, str], None] | None = None, advance: Advance | None = None
    ) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its number. One whose cells do not line up with the header is left out."""
        width, text = len(self.header), self._sheet.separator is not None
        for number, cells, share in self._sheet.rows():
            if advance and not number % 4096:
                advance(min(int(share * STEPS), STEPS), STEPS)
            if number <= self._start or not any(map(str.strip, cells)):
                continue
            # Below the header, only empty cells may be extra, and only a workbook leaves out empty ones.
            if len(cells) != width and text and (len(cells) < width or _filled(cells) > width):
                if leave:
                    leave(self.place(number), f"the row has {len(cells)} cells, and the header {width}")
                continue
            yield number, cells if len(cells) >= width else cells + [""] * (width - len(cells))

    @property
    def headless(self) -> bool:
        """Whether the row that looks most like a header holds too many numbers to be one."""
        return sum(bool(readings(name)) for name in self._names) > len(self._names) / 3

    def place(self, row: int) -> str:
        return f"{self.name}, row {row}"

    def settle(self, text: str) -> str:
        """The decimal mark of a number such as `1.234` or `1,234`, which the table's other numbers must show."""
        if self._reading.decimal:
            return self._reading.decimal
        # A workbook's real numbers say nothing about how its text was typed.
        shown = self._marks if self._sheet.separator else set()
        marks = shown or ({"point"} if self._sheet.separator == "," and "." in text else set())
        if len(marks) != 1:
            row = next(number for number, cells in self.rows() if text in map(fold, cells))
            raise DatasetError(
                f"{self.place(row)}: the mark in {text!r} could be a decimal or a thousands mark; "
                "set reading.decimal to point or comma"
            )
        return next(iter(marks))

    @cached_property
    def _marks(self) -> set[str]:
        marked = (cells[i] for _, cells in self.rows() for i in self._used if "." in cells[i] or "," in cells[i])
        telling = (found for cell in marked if len(found := readings(fold(cell))) == 1)
        return {mark for found in islice(telling, 10_000) for mark in found}


def _filled(cells: list[str]) -> int:
    return next((index + 1 for index in reversed(range(len(cells))) if cells[index].strip()), 0)


def _find_header(sheet: Sheet, wanted: set[str]) -> tuple[tuple[int, int], int, list[str]]:
    """Its rank, number and cells. If no row has a wanted name, it is the first with the most words."""
    best: tuple[tuple[int, int], int, list[str]] = ((0, -1), 0, [])
    for number, cells, _ in islice(sheet.rows(), TOP):
        names = {fold_name(cell) for cell in cells}
        words = sum(name not in MISSING and not readings(name) for name in names)
        # A header's first cell is often empty, above the rows' own names.
        rank = len(names & wanted), words + (words > 1 and not cells[0].strip())
        if rank > best[0] and _filled(cells):
            best = rank, number, cells
    return best

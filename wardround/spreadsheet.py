"""Writes CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable, Iterator

_FORMULA_STARTS = ("=", "+", "-", "@", "\N{FULLWIDTH EQUALS SIGN}")


def as_text(cell: object) -> object:
    """Text that could be taken for a formula gets a leading apostrophe. Numbers stay numbers."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Text is always quoted, so that a spreadsheet which splits at semicolons finds no cell inside it."""
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        line.seek(0)
        line.truncate()
        writer.writerow(map(as_text, row))
        yield line.getvalue()

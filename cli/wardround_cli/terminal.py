"""Prints text that came from elsewhere, so that it stays text and cannot move the cursor or hide a line."""

import sys
from collections.abc import Iterable, Sequence

from wardround_cli.options import print_json


def plain(text: object) -> str:
    return "".join(each if each.isprintable() else " " for each in str(text))


def say(*lines: object) -> None:
    for line in lines:
        print(plain(line))


def answer(json: bool, value: object, *lines: object) -> None:
    """A command's result, for a program or for a person."""
    print_json(value) if json else say(*lines)
    sys.stdout.flush()


def say_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [heads, *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))

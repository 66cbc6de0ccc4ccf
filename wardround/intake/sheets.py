"""Streams the rows of a delimited text file or a workbook's sheet, as text, before any has a meaning."""

import csv
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from wardround.errors import DatasetError
from wardround.intake.formats import HEAD, image_format
from wardround.study.reading import Reading

SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".xlsx", ".xlsm", ".xls", ".ods"}
TOP = 60
"""The header is looked for in this many rows."""
MAX_LINE = 1_000_000
MAX_WORKBOOK = 4 * 2**30
MAX_ROWS_IN_SHEET = 2**20

Rows = Generator[tuple[int, list[str], float], None, None]
"""Each row's number as an editor shows it, its cells, and the share of the file that has been read."""


@dataclass(frozen=True)
class Sheet:
    rows: Callable[[], Rows]
    name: str = ""
    separator: str | None = None
    """None in a workbook."""


def open_sheets(path: Path, reading: Reading) -> list[Sheet]:
    with path.open("rb") as file:
        head = file.read(HEAD)
    if head.startswith(b"PK\x03\x04"):
        return _workbook(path, reading)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise DatasetError(f"{path.name} is an old .xls workbook, or has a password; save it as plain xlsx or CSV")
    if kind := image_format(head):
        raise DatasetError(f"{path.name} is an image ({kind}), not a table or a folder")
    separator = max("\t;|,", key=partial(_regularity, path, reading))
    return [Sheet(partial(_text_rows, path, reading, separator), separator=separator)]


def _regularity(path: Path, reading: Reading, separator: str) -> int:
    """How many of the first lines a separator cuts into the same number of cells."""
    lines = (line for line, _ in islice(_lines(path, reading), 4 * TOP))
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0
    return max((count for width, count in widths.items() if width > 1), default=0)


def _lines(path: Path, reading: Reading) -> Generator[tuple[str, float], None, None]:
    size, done = path.stat().st_size or 1, 0
    # A stray byte in a column that nobody reads does no harm. In one that is read, it shows in the message.
    with path.open(encoding=reading.encoding, errors="backslashreplace", newline="") as file:
        for line in iter(partial(file.readline, MAX_LINE), ""):
            if len(line) == MAX_LINE:
                raise DatasetError(f"{path.name} has a line of over {MAX_LINE} characters, so it is not a table")
            if not done and (line.startswith((r"\xff\xfe", r"\xfe\xff")) or line.count("\0") > len(line) / 4):
                raise DatasetError(
                    f"{path.name} is UTF-16 or not text: save it as 'CSV UTF-8' or xlsx, or set reading.encoding=utf-16"
                )
            done += len(line)
            yield line, done / size


def _text_rows(path: Path, reading: Reading, separator: str) -> Rows:
    share, start = 0.0, 1

    def lines() -> Generator[str, None, None]:
        nonlocal share
        for line, share in _lines(path, reading):  # noqa: B007
            yield line

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield start, row, share
            start = reader.line_num + 1
    except csv.Error as error:
        raise DatasetError(f"{path.name}, row {start}: a quotation mark is unclosed or misplaced ({error})") from None


def _workbook(path: Path, reading: Reading) -> list[Sheet]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions, which are not read.
    damaged = f"{path.name} is not an xlsx workbook, or is truncated or damaged"
    try:
        with zipfile.ZipFile(path) as archive:
            # zipfile reads no more of a member than its stated size. Real sheets shrink about tenfold.
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > min(MAX_WORKBOOK, max(100 * path.stat().st_size, 2**23)):
            raise DatasetError(f"{path.name} would unpack to {unpacked // 2**20} MB, far more than a table of its size")
        # The workbook keeps the file open for as long as its sheets are in use.
        book = openpyxl.load_workbook(path.open("rb"), read_only=True, data_only=True, keep_links=False)
    except (DatasetError, PermissionError):
        raise
    except Exception as error:  # On a damaged workbook, openpyxl raises errors of every class.
        raise DatasetError(f"{damaged} ({error})") from error

    def rows(name: str, height: int) -> Rows:
        try:
            for number, cells in enumerate(book[name].iter_rows(values_only=True), 1):
                if number > MAX_ROWS_IN_SHEET:
                    raise ValueError("it has more rows than a sheet can")
                yield number, list(map(_text, cells)), number / height
        except Exception as error:
            raise DatasetError(f"{damaged} ({error})") from error

    sheets = []
    for sheet in book.worksheets:
        if sheet.title == reading.sheet or (reading.sheet is None and sheet.sheet_state == "visible"):
            sheets.append(Sheet(partial(rows, sheet.title, sheet.max_row or MAX_ROWS_IN_SHEET), sheet.title))
            sheet.reset_dimensions()  # Many writers state a size that cuts rows off.
    if not sheets:
        raise DatasetError(f"{path.name} has no sheet {reading.sheet!r}; it has {', '.join(book.sheetnames)}")
    return sheets


def _text(cell: object) -> str:
    """A number never looks like `1.234`, whose point could be a thousands mark. Text that does stays doubtful."""
    text = "" if cell is None else str(cell)
    return f"{text}0" if isinstance(cell, float) and text[-4:-3] == "." else text

"""The registry's messages as aligned text and as JSON."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from google.protobuf.message import Message

_TIMES = {"at", "created", "expires", "joined", "published", "revoked", "seen", "stage_started"}


def plain(text: object) -> str:
    """Text that others wrote cannot move the cursor, or pass for another line."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print("\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def when(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S") if seconds else "-"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def fields(message: Message, *without: str) -> dict[str, Any]:
    """Every field, with null for one that is absent, and times in ISO 8601."""

    def convert(name: str, value: Any) -> Any:
        if isinstance(value, Message):
            return fields(value)
        if name in _TIMES:
            return datetime.fromtimestamp(value, UTC).isoformat(timespec="seconds") if value else None
        return value.hex() if isinstance(value, bytes) else value

    found: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        name, value = field.name, getattr(message, field.name)
        if name in without:
            continue
        if field.is_repeated:
            found[name] = [convert(name, each) for each in value]
        else:
            found[name] = None if field.has_presence and not message.HasField(name) else convert(name, value)
    return found

"""The audit log's hash chain.

The chain's key and a copy of its last link, the anchor, are in the object store. So whoever can change only the
database can neither forge a link nor cut off the tail unseen.
"""

import hmac
import json
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa

from wardround.errors import NotFoundError
from wardround.rpc.identity import Identity
from wardround.storage.objects import Objects, read
from wardround_registry.tables import audit

KEY, ANCHOR = "audit/key", "audit/anchor"
_HASHED = ("number", "at", "who", "role", "action", "subject", "detail", "previous")
_MOST_FAULTS = 100


class Link(NamedTuple):
    number: int = 0
    hash: str = ""


def head(db: sa.Connection) -> Link:
    row = db.execute(sa.select(audit.c.number, audit.c.hash).order_by(audit.c.number.desc()).limit(1)).first()
    return Link(*row) if row else Link()


class Chain:
    def __init__(self, objects: Objects, key: bytes) -> None:
        self._objects, self._key = objects, key
        self._lock = threading.Lock()
        self._anchor = self.stored_anchor() or Link()

    def append(self, db: sa.Connection, who: Identity, at: float, action: str, subject: str, detail: str) -> None:
        # If the tail was cut off, going on from the anchor leaves a gap that stays visible.
        last = head(db)
        last = self._anchor if self._anchor.number >= last.number else last
        values = (last.number + 1, round(float(at), 3), who.name, who.role.value, action, subject, detail, last.hash)
        db.execute(audit.insert().values(**dict(zip(_HASHED, values, strict=True)), hash=self._hash(values)))

    def anchor(self, link: Link) -> None:
        """Called after a commit. A crash before it leaves the anchor behind the log, which is no fault."""
        with self._lock:
            if link.number > self._anchor.number:
                self._anchor = link
                if link.number > (self.stored_anchor() or Link()).number:
                    self._objects.put(ANCHOR, json.dumps(link).encode())

    def stored_anchor(self) -> Link | None:
        try:
            number, digest = json.loads(read(self._objects, ANCHOR))
            return Link(int(number), str(digest))
        except (NotFoundError, ValueError, TypeError):
            return None

    def faults(self, rows: Iterable[sa.Row[Any]], anchor: Link | None) -> list[str]:
        """`rows` are the whole log in order, read after `anchor` was."""
        found = [] if anchor else ["the anchor is missing from the object store, so the tail cannot be checked"]
        last = Link()
        for row in rows:
            if row.number != last.number + 1:
                found.append(f"{_span(last.number + 1, row.number - 1)} missing")
            elif row.previous != last.hash:
                found.append(f"entry {row.number} does not follow from entry {last.number}")
            if row.hash != self._hash([getattr(row, name) for name in _HASHED]):
                found.append(f"entry {row.number} was edited")
            elif anchor and row.number == anchor.number and row.hash != anchor.hash:
                found.append(f"entry {row.number} was replaced")
            last = Link(row.number, row.hash)
        if anchor and anchor.number > last.number:
            found.append(f"the tail was cut off: {_span(last.number + 1, anchor.number)} missing")
        return found[:_MOST_FAULTS]

    def _hash(self, values: Iterable[object]) -> str:
        return hmac.new(self._key, json.dumps(list(values), default=repr).encode(), "sha256").hexdigest()


def _span(first: int, last: int) -> str:
    return f"entry {first} is" if first >= last else f"entries {first} to {last} are"

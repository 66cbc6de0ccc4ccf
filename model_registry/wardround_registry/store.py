"""One registry's database, objects and keys, and the transaction in which a change and its audit entry are made."""

import hashlib
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from wardround.errors import NotFoundError, RefusedError, WardroundError
from wardround.rpc.identity import Identity, Role
from wardround.storage.database import Database
from wardround.storage.objects import Objects, read
from wardround_registry import chain, tables
from wardround_registry.authority import Authority, new_secrets
from wardround_registry.log import warn

MIGRATIONS = Path(__file__).parent / "migrations"
ITSELF = Identity(Role.REGISTRY, "registry")


class Store:
    def __init__(self, database: Database, objects: Objects) -> None:
        self.database, self.objects = database, objects
        self.changed = threading.Event()
        with database.read() as db:
            stored = read_settings(db)
        founding = not stored
        if founding:
            with database.write() as db:
                stored = read_settings(db) or self._found(db)
        key = self._optional(chain.KEY)
        if hashlib.sha256(key).hexdigest() != stored["audit_key_digest"]:
            raise RefusedError("the object store is not the one that goes with this database; check its URL")
        self.authority = Authority(stored)
        self.chain = chain.Chain(objects, key)
        if founding:
            with self.write(ITSELF) as change:
                if not chain.head(change.db).number:
                    change.audit("create", "registry", f"signer {self.authority.signer}")

    @contextmanager
    def read(self, who: Identity = ITSELF) -> Iterator["Transaction"]:
        with self.database.read() as db:
            yield Transaction(self, db, who)

    @contextmanager
    def write(self, who: Identity = ITSELF) -> Iterator["Transaction"]:
        with self.database.write() as db:
            transaction = Transaction(self, db, who)
            yield transaction
            link = chain.head(db) if transaction.audited else None
        if link:
            self.changed.set()
            try:
                self.chain.anchor(link)
                for key in transaction.discarded:
                    self.objects.delete(key)
            except WardroundError as error:  # the change stands, and the next one moves the anchor
                warn("the object store failed after a change", cause=str(error))

    def _found(self, db: sa.Connection) -> dict[str, str]:
        if self._optional(chain.ANCHOR):
            raise RefusedError(
                "the database is empty, but the object store belongs to a registry; "
                "check the database's URL, or run `wardround hub restore`"
            )
        key = secrets.token_bytes(32)
        self.objects.put(chain.KEY, key)
        stored = {**new_secrets(), "audit_key_digest": hashlib.sha256(key).hexdigest()}
        db.execute(tables.settings.insert(), [{"name": name, "value": value} for name, value in stored.items()])
        return stored

    def _optional(self, key: str) -> bytes:
        try:
            return read(self.objects, key)
        except NotFoundError:
            return b""


@dataclass
class Transaction:
    store: Store
    db: sa.Connection
    who: Identity
    now: float = field(default_factory=time.time)
    audited: bool = False
    discarded: list[str] = field(default_factory=list)
    """Objects to delete once this has been committed."""

    def audit(self, action: str, subject: str, detail: str = "") -> None:
        """Watchers notice a change by the log's length, so whatever they must see is audited."""
        self.store.chain.append(self.db, self.who, self.now, action, subject, detail)
        self.audited = True

    def put(self, table: sa.Table, **values: Any) -> None:
        """Inserts a row, or updates the one with its primary key."""
        same = [column == values[column.name] for column in table.primary_key]
        if not self.db.execute(table.update().where(*same).values(values)).rowcount:
            self.db.execute(table.insert().values(values))


def read_settings(db: sa.Connection) -> dict[str, str]:
    return {row.name: row.value for row in db.execute(tables.settings.select())}

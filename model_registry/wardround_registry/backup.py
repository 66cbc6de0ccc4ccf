"""A registry as one zip file, of tables in JSON lines and of objects. It restores into any kind of storage."""

import base64
import json
import re
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from wardround.errors import InputError, RefusedError
from wardround.files import replacing
from wardround.rpc.identity import Identity
from wardround.rpc.v1 import registry_pb2 as pb
from wardround.storage.database import Database
from wardround.storage.objects import Objects, read
from wardround_registry import audit, chain, models, tables
from wardround_registry.server import open_storage
from wardround_registry.settings import Settings
from wardround_registry.store import ITSELF, Store, Transaction, read_settings

FORMAT = 1
_HEAD = "backup.json"
_PASSING = (tables.replicas, tables.replies)
_KEPT = [table for table in tables.metadata.sorted_tables if table not in _PASSING]
_OBJECT = re.compile(r"objects/((?:bundles|weights)/[0-9a-f]{64}\.[0-9a-f]{8})")


@dataclass(frozen=True)
class Summary:
    made: float
    versions: int
    signer: str


def back_up(folder: Path, settings: Settings, who: Identity, out: Path) -> Summary:
    """Safe while the registry runs: the tables are one snapshot, and the files that they name never change."""
    database, objects = open_storage(folder, settings)
    with closing(database):
        store = Store(database, objects)
        with replacing(out) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(chain.KEY, read(objects, chain.KEY))
            archive.writestr(chain.ANCHOR, json.dumps(store.chain.stored_anchor() or chain.Link()))
            with store.read() as tx:
                for table in _KEPT:
                    with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as member:
                        for row in tx.db.execute(table.select().execution_options(yield_per=5000)):
                            member.write(json.dumps(row._asdict(), default=_encode).encode() + b"\n")
                named = sa.union(sa.select(tables.versions.c.object), sa.select(tables.weights.c.object))
                keys = [key for key in tx.db.scalars(named) if key]
                summary = Summary(tx.now, sum(key.startswith("bundles/") for key in keys), store.authority.signer)
            for key in keys:
                with archive.open(zipfile.ZipInfo(f"objects/{key}"), "w", force_zip64=True) as member:
                    member.writelines(objects.stream(key))
            archive.writestr(_HEAD, json.dumps({"format": FORMAT, "revision": database.revision, **vars(summary)}))
        with store.write(who) as tx:
            tx.audit("back up", "registry", f"{summary.versions} versions")
    return summary


def restore(folder: Path, settings: Settings, who: Identity, source: Path, force: bool) -> Summary:
    """Nothing is replaced until the whole file has been checked. If it is interrupted, it can be run again."""
    with _opened(source) as archive:
        head = json.loads(archive.read(_HEAD))
        if head["format"] > FORMAT:
            raise InputError(f"{source} was written by a newer Wardround; upgrade this one")
        summary = Summary(head["made"], head["versions"], head["signer"])
        database, objects = open_storage(folder, settings)
        with closing(database):
            if head["revision"] != database.revision:
                raise InputError(f"{source} was written by a newer Wardround; upgrade this one")
            with database.read() as db:
                present = read_settings(db)
                used = any(db.scalar(sa.select(sa.exists(table))) for table in (tables.versions, tables.members))
                used = used or bool(db.scalar(sa.select(sa.exists(tables.api_keys))))
            if used and not force:
                raise RefusedError("this home's registry is not empty; to replace what it holds, add --force")
            for name in archive.namelist():
                if found := _OBJECT.fullmatch(name):
                    objects.put(found[1], archive.read(name))
            theirs = {row["name"]: row["value"] for row in _rows(archive, tables.settings)}
            same = present.get("signing_key") == theirs["signing_key"]
            # Going back must not erase the record of what happened since, if that record is whole.
            keep_log = same and _log_is_whole(database, objects, head=json.loads(archive.read(chain.ANCHOR))[0])
            with database.write() as db:
                _replace(db, archive, same, keep_log)
            if not keep_log:
                objects.put(chain.KEY, archive.read(chain.KEY))
                objects.put(chain.ANCHOR, archive.read(chain.ANCHOR))
            settings.save(folder)
            with Store(database, objects).write(who) as tx:
                _announce(tx, summary)
    return summary


@contextmanager
def _opened(source: Path) -> Iterator[zipfile.ZipFile]:
    if not source.is_file():
        raise InputError(f"there is no backup at {source}")
    try:
        with zipfile.ZipFile(source) as archive:
            if damaged := archive.testzip():
                raise InputError(f"{source} is damaged, in {damaged}; nothing was restored")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{source} is damaged, or is not a backup of a Wardround registry: {error}") from error


def _log_is_whole(database: Database, objects: Objects, head: int) -> bool:
    try:
        store = Store(database, objects)
    except RefusedError:  # the object store is what was lost
        return False
    check = audit.verify(store, ITSELF, pb.Nothing())
    return not check.faults and check.entries >= head


def _replace(db: sa.Connection, archive: zipfile.ZipFile, same: bool, keep_log: bool) -> None:
    """Over the same registry, numbers already given out stay used, and what was revoked stays revoked."""
    counters = db.execute(tables.models.select()).all() if same else []
    revoked = db.execute(tables.members.select().where(tables.members.c.revoked.is_not(None))).all() if same else []
    keys = {row.name: pb.Key.FromString(row.key) for row in db.execute(tables.api_keys.select())} if same else {}
    for table in tables.metadata.sorted_tables:
        if table is tables.audit and keep_log:
            continue
        db.execute(table.delete())
        rows = _rows(archive, table) if table in _KEPT else iter(())
        while batch := list(islice(rows, 5000)):
            db.execute(table.insert(), batch)
    for row in counters:
        used = {"last_version": row.last_version, "last_generation": row.last_generation}
        now = db.execute(tables.models.select().where(tables.models.c.name == row.name)).first()
        if now is None:
            db.execute(tables.models.insert().values(name=row.name, salt=row.salt, rolling=False, **used))
        else:
            higher = {name: max(value, getattr(now, name)) for name, value in used.items()}
            db.execute(tables.models.update().where(tables.models.c.name == row.name).values(higher))
    for row in revoked:
        db.execute(tables.members.update().where(tables.members.c.id == row.id).values(revoked=row.revoked))
    for row in db.execute(tables.api_keys.select()).all():
        # A name is used again only once its key has ended, so the present key of that name is the one to keep.
        if (key := keys.get(row.name)) and key.created >= pb.Key.FromString(row.key).created:
            same_name = tables.api_keys.c.name == row.name
            if key.revoked or key.digest != pb.Key.FromString(row.key).digest:
                db.execute(tables.api_keys.update().where(same_name).values(key=key.SerializeToString()))


def _announce(tx: Transaction, summary: Summary) -> None:
    """Replicas refuse a deployment older than one that they have seen, so each is made anew."""
    made = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(summary.made))
    tx.audit("restore", "registry", f"from the backup of {made}")
    for deployment in models.deployments(tx):
        models.deploy(tx, deployment, "restore", f"version {deployment.stable.version} is stable")


def _encode(value: bytes) -> str:
    return base64.b64encode(value).decode()


def _rows(archive: zipfile.ZipFile, table: sa.Table) -> Iterator[dict[str, Any]]:
    binary = [column.name for column in table.c if isinstance(column.type, sa.LargeBinary)]
    with archive.open(f"tables/{table.name}.jsonl") as member:
        for line in member:
            row = json.loads(line)
            yield row | {name: base64.b64decode(row[name]) for name in binary if row[name] is not None}

"""The calls that add to, read and verify the audit log."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from wardround.rpc.identity import Identity
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import chain, checks
from wardround_registry.store import Store, Transaction
from wardround_registry.tables import audit

PAGE = 5000


def append(tx: Transaction, entry: pb.AuditEntry) -> pb.Nothing:
    tx.audit(
        checks.text(entry.action, 64, "an action"),
        checks.text(entry.subject, 200, "a subject"),
        checks.text(entry.detail, 4000, "the detail"),
    )
    return pb.Nothing()


def listing(tx: Transaction, query: pb.AuditQuery) -> pb.AuditEntries:
    shown = [column for column in audit.c if column.name != "previous"]
    chosen = sa.select(*shown).order_by(audit.c.number.desc()).limit(min(query.limit or PAGE, PAGE))
    if query.subject:
        chosen = chosen.where(audit.c.subject == checks.text(query.subject, 200, "a subject"))
    if query.before:
        chosen = chosen.where(audit.c.number < min(query.before, 2**62))
    return pb.AuditEntries(entries=[pb.AuditEntry(**row._asdict()) for row in reversed(tx.db.execute(chosen).all())])


def verify(store: Store, who: Identity, _request: pb.Nothing) -> pb.AuditCheck:
    anchor = store.chain.stored_anchor()
    with store.read(who) as tx:
        head = chain.head(tx.db)
        return pb.AuditCheck(entries=head.number, head=head.hash, faults=store.chain.faults(_rows(tx), anchor))


def _rows(tx: Transaction) -> Iterator[sa.Row[Any]]:
    query = audit.select().order_by(audit.c.number).limit(PAGE)
    page = tx.db.execute(query).all()
    while page:
        yield from page
        page = tx.db.execute(query.where(audit.c.number > page[-1].number)).all()

"""Pretrained weights by name, so that sites never reach a model hub."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from wardround.errors import InputError, NotFoundError
from wardround.rpc.identity import Identity
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import checks
from wardround_registry.store import Store, Transaction
from wardround_registry.tables import weights
from wardround_registry.versions import receive


def put(store: Store, who: Identity, chunks: Iterable[pb.Chunk]) -> pb.Weights:
    name, data = receive(chunks)
    checks.weights(name)
    if not data:
        raise InputError(f"the file for {name} is empty")
    digest = hashlib.sha256(data).hexdigest()
    key = f"weights/{digest}.{secrets.token_hex(4)}"
    store.objects.put(key, data)
    with store.write(who) as tx:
        tx.discarded += tx.db.scalars(sa.select(weights.c.object).where(weights.c.name == name))
        tx.put(weights, name=name, digest=digest, size=len(data), object=key)
        tx.audit("add weights", name, f"digest {digest}")
    return pb.Weights(name=name, digest=digest, size=len(data))


def fetch(store: Store, who: Identity, request: pb.Named) -> Iterator[pb.Chunk]:
    with store.read(who) as tx:
        row = tx.db.execute(weights.select().where(weights.c.name == checks.weights(request.name))).first()
    if row is None:
        raise NotFoundError(
            f"the registry has no weights named {request.name}; add them with `wardround hub add-weights`"
        )
    seen = hashlib.sha256()
    for piece in store.objects.stream(row.object):
        seen.update(piece)
        yield pb.Chunk(data=piece)
    if seen.hexdigest() != row.digest:
        raise NotFoundError(
            f"the stored weights {row.name} are damaged; add them again with `wardround hub add-weights`"
        )


def listing(tx: Transaction, _request: pb.Nothing) -> pb.WeightsList:
    rows = tx.db.execute(weights.select().order_by(weights.c.name))
    return pb.WeightsList(weights=[pb.Weights(name=row.name, digest=row.digest, size=row.size) for row in rows])

"""Keys for callers of the diagnostic API. Only their digests ever reach the registry."""

import sqlalchemy as sa

from wardround.errors import InputError, NotFoundError, RefusedError
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import checks
from wardround_registry.store import Transaction
from wardround_registry.tables import api_keys


def create(tx: Transaction, key: pb.Key) -> pb.Key:
    checks.digest(key.digest)
    checks.between(key.rate, 0, 1e6, "the rate")
    checks.between(len(key.models), 0, 1000, "the number of models")
    for model in key.models:
        checks.name(model, "a model")
    if key.expires and not tx.now - 3600 < key.expires < tx.now + 100 * 365 * 86400:
        raise InputError("a key must expire within the next hundred years")
    old = _find(tx, key.name)
    if old and usable(old, tx.now):
        raise RefusedError(f"a key named {key.name} is in use; choose another name, or revoke it first")
    key.created, key.revoked = tx.now, 0
    tx.put(api_keys, name=key.name, key=key.SerializeToString())
    tx.audit("create key", key.name, f"for {', '.join(key.models) or 'all models'}")
    return key


def revoke(tx: Transaction, request: pb.Named) -> pb.Key:
    key = _find(tx, request.name)
    if key is None:
        raise NotFoundError(f"there is no key named {request.name}; see `wardround key list`")
    if not key.revoked:
        key.revoked = tx.now
        tx.put(api_keys, name=key.name, key=key.SerializeToString())
        tx.audit("revoke key", key.name)
    return key


def listing(tx: Transaction, _request: pb.Nothing) -> pb.Keys:
    return pb.Keys(keys=map(pb.Key.FromString, tx.db.scalars(sa.select(api_keys.c.key).order_by(api_keys.c.name))))


def usable(key: pb.Key, now: float) -> bool:
    return not key.revoked and not 0 < key.expires <= now


def _find(tx: Transaction, name: str) -> pb.Key | None:
    stored = tx.db.scalar(sa.select(api_keys.c.key).where(api_keys.c.name == checks.name(name, "a key")))
    return pb.Key.FromString(stored) if stored else None

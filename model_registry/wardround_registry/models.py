"""Reading and writing a model's row: its counters, its salt and its deployment."""

import difflib
import secrets
from typing import Any

import sqlalchemy as sa

from wardround.errors import NotFoundError
from wardround.rpc.identity import Role
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import checks
from wardround_registry.store import Transaction
from wardround_registry.tables import models, observations, versions


def row_of(tx: Transaction, model: str) -> sa.Row[Any] | None:
    return tx.db.execute(models.select().where(models.c.name == checks.name(model, "a model"))).first()


def update(tx: Transaction, model: str, **values: Any) -> None:
    if not tx.db.execute(models.update().where(models.c.name == model).values(values)).rowcount:
        fresh = {"name": model, "last_version": 0, "last_generation": 0, "rolling": False}
        tx.db.execute(models.insert().values(fresh | values))


def unknown(tx: Transaction, model: str) -> NotFoundError:
    names = list(tx.db.scalars(sa.select(versions.c.model).distinct()))
    if not names:
        return NotFoundError(f"there is no model named {model}: this registry has none yet")
    near = difflib.get_close_matches(model, names, 5, 0)
    return NotFoundError(f"there is no model named {model}; the nearest here: {', '.join(near)}")


def deployment_of(tx: Transaction, model: str) -> pb.Deployment:
    """Empty but for its name, if no version has been promoted."""
    row = row_of(tx, model)
    if row is None or not row.last_version:
        raise unknown(tx, model)
    return pb.Deployment.FromString(row.deployment) if row.deployment else pb.Deployment(model=model)


def deployments(tx: Transaction, rolling: bool = False) -> list[pb.Deployment]:
    wanted = models.c.rolling if rolling else models.c.deployment.is_not(None)
    stored = tx.db.scalars(sa.select(models.c.deployment).where(wanted).order_by(models.c.name))
    return [pb.Deployment.FromString(deployment) for deployment in stored]


def deploy(tx: Transaction, deployment: pb.Deployment, action: str, detail: str) -> pb.Deployment:
    """Stores a changed deployment under a new generation."""
    row = row_of(tx, deployment.model)
    assert row is not None
    # A counter alone would go back with a restored backup. The clock does not.
    deployment.generation = max(row.last_generation + 1, int(tx.now * 1000))
    before = pb.Deployment.FromString(row.deployment or b"")
    rolling = deployment.HasField("candidate")
    if row.rolling and (not rolling or before.rollout.id != deployment.rollout.id):
        tx.db.execute(observations.delete().where(observations.c.rollout == before.rollout.id))
    stored = deployment.SerializeToString()
    update(tx, deployment.model, deployment=stored, last_generation=deployment.generation, rolling=rolling)
    tx.audit(action, deployment.model, detail)
    return deployment


def fix_salt(tx: Transaction, request: pb.Salt) -> pb.Salt:
    """A site may read a salt, for the models that it starts from the hub's, but not choose one."""
    row = row_of(tx, request.model)
    salt = row.salt if row else None
    if not salt and tx.who.role != Role.SITE:
        checks.between(len(request.salt), 0, 64, "a salt's length in bytes")
        salt = request.salt or secrets.token_bytes(16)
        update(tx, request.model, salt=salt)
        tx.audit("fix salt", request.model)
    return pb.Salt(model=request.model, salt=salt or b"")

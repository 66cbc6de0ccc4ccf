"""What replicas and following sites say that they run, and a model's status as `model show` gives it."""

import sqlalchemy as sa

from wardround.rpc.identity import Role
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import checks, models, traffic
from wardround_registry.store import Transaction
from wardround_registry.tables import outcomes, replicas, versions

SILENT_SECONDS = 20
"""A replica not heard from for this long is taken to be gone. A site is listed however long it has been away."""
_FURTHEST_VERSION, _FURTHEST_GENERATION = 100_000, 10 * 365 * 86400 * 1000


def report(tx: Transaction, replica: pb.Replica) -> pb.Nothing:
    checks.between(replica.ByteSize(), 0, 1 << 20, "a report's size in bytes")
    replica.site, replica.seen = tx.who.role == Role.SITE, tx.now
    replica.name = tx.who.name if replica.site else checks.text(replica.name, 200, "a replica's name")
    same = (replicas.c.name == replica.name, replicas.c.site == replica.site)
    before = pb.Replica.FromString(tx.db.scalar(sa.select(replicas.c.report).where(*same)) or b"")
    for running in replica.models:
        running.fault, running.verdict = running.fault[:500], running.verdict[:50]
        if running not in before.models:
            _learn_counters(tx, running, replica.site)
    if replica.leaving:
        tx.db.execute(replicas.delete().where(*same))
    else:
        tx.put(replicas, name=replica.name, site=replica.site, seen=tx.now, report=replica.SerializeToString())
    return pb.Nothing()


def _learn_counters(tx: Transaction, running: pb.Running, site: bool) -> None:
    """After a restore, others know numbers that this database has forgotten. Nobody can use them all up, though."""
    row = models.row_of(tx, running.model)
    if row is None or not row.last_version:
        return
    highest = max(running.highest_version, running.stable.version, running.candidate.version)
    if highest > row.last_version:
        held = tx.db.scalar(sa.select(sa.func.max(versions.c.version)).where(versions.c.model == running.model))
        if highest <= (held or 0) + _FURTHEST_VERSION:
            models.update(tx, running.model, last_version=highest)
    if not site and row.last_generation < running.generation < tx.now * 1000 + _FURTHEST_GENERATION:
        models.update(tx, running.model, last_generation=running.generation)


def running(tx: Transaction, model: str) -> list[pb.Replica]:
    """Each replica and site, with only this model. One that has not loaded it yet is listed with none."""
    heard = replicas.c.site | replicas.c.seen.between(tx.now - SILENT_SECONDS, tx.now + SILENT_SECONDS)
    found = []
    for stored in tx.db.scalars(sa.select(replicas.c.report).where(heard).order_by(replicas.c.site, replicas.c.name)):
        whole = pb.Replica.FromString(stored)
        own = [each for each in whole.models if each.model == model]
        found.append(pb.Replica(name=whole.name, site=whole.site, seen=whole.seen, models=own))
    return found


def status(tx: Transaction, request: pb.Named) -> pb.Status:
    deployment = models.deployment_of(tx, request.name)
    if deployment.HasField("candidate"):
        _, deployment.rollout.cause, deployment.rollout.reason = traffic.judge(tx, deployment.rollout)
    known, right = tx.db.execute(
        sa.select(sa.func.count(), sa.func.count().filter(outcomes.c.correct)).where(
            outcomes.c.digest == deployment.stable.digest
        )
    ).one()
    return pb.Status(
        deployment=deployment,
        replicas=running(tx, request.name),
        versions=tx.db.execute(sa.select(sa.func.count()).where(versions.c.model == request.name)).scalar_one(),
        outcomes=known,
        outcomes_right=right,
    )

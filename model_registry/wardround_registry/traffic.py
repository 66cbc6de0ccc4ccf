"""What replicas record: each diagnosis for a set time, its outcome, and the observations of a rollout."""

import json
import math
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from wardround.errors import ForbiddenError, InputError, NotFoundError
from wardround.rpc.identity import Role
from wardround.rpc.v1 import registry_pb2 as pb
from wardround.study.labels import Labels
from wardround_registry import checks, models, verdict, versions
from wardround_registry.store import Transaction
from wardround_registry.tables import diagnoses, observations, outcomes

BATCH = 5000
_WORDS = {pb.Answer.ABSTAINED: verdict.ABSTAINED, pb.Answer.FAILED: verdict.FAILED}


def record(tx: Transaction, records: pb.Records) -> pb.Nothing:
    checks.between(max(len(records.diagnoses), len(records.observations)), 0, BATCH, "the records in a batch")
    if records.diagnoses and tx.who.role != Role.INFERENCE:
        raise ForbiddenError("only inference records diagnoses")
    _insert_new(
        tx,
        diagnoses,
        [
            {
                "id": checks.text(each.id, 64, "a diagnosis's id"),
                "model": each.version.model,
                "version": each.version.version,
                "digest": each.version.digest,
                "answer": _answer(each.answer),
                "score": _finite(each.score),
                "at": min(_finite(each.at) or tx.now, tx.now),
            }
            for each in records.diagnoses
        ],
    )
    under_way = {each.rollout.id for each in models.deployments(tx, rolling=True)} if records.observations else ()
    _insert_new(
        tx,
        observations,
        [
            {
                "rollout": each.rollout,
                "id": checks.text(each.id, 64, "an observation's id"),
                "stage": each.stage,
                "canary": each.canary,
                "stable": _answer(each.stable) if each.HasField("stable") else None,
                "candidate": _answer(each.candidate) if each.HasField("candidate") else None,
                "stable_seconds": _finite(each.stable.seconds),
                "candidate_seconds": _finite(each.candidate.seconds),
                "truth": _labels(each.truth.labels) if each.HasField("truth") else None,
            }
            for each in records.observations
            if each.rollout in under_way
        ],
    )
    return pb.Nothing()


def record_outcome(tx: Transaction, outcome: pb.Outcome) -> pb.Diagnosis:
    """A second outcome for one diagnosis corrects the first."""
    row = tx.db.execute(diagnoses.select().where(diagnoses.c.id == checks.text(outcome.id, 64, "an id"))).first()
    if row is None or (outcome.models and row.model not in outcome.models):
        raise NotFoundError(f"no diagnosis has the id {outcome.id}; it may be older than the registry keeps them")
    version = pb.Reference(model=row.model, version=row.version, digest=row.digest)
    labels = Labels.model_validate(json.loads(versions.find(tx, version).manifest)["labels"])
    spelt = {name.casefold(): name for name in labels.classes}
    for given in outcome.labels:
        if given.strip().casefold() not in spelt:
            raise InputError(f"{given[:80]!r} is not one of {row.model}'s labels: {', '.join(labels.classes)}")
    truth = {spelt[given.strip().casefold()] for given in outcome.labels}
    if not labels.multi and len(truth) != 1:
        raise InputError(f"an outcome for {row.model} is exactly one of: {', '.join(labels.classes)}")
    tx.put(
        outcomes, id=row.id, digest=row.digest, truth=_labels(truth), correct=_labels(truth) == row.answer, at=row.at
    )
    kind = next((kind for kind, word in _WORDS.items() if word == row.answer), pb.Answer.OK)
    answer = pb.Answer(kind=kind, labels=json.loads(row.answer) if kind == pb.Answer.OK else ())
    known = pb.Labels(labels=sorted(truth))
    return pb.Diagnosis(id=row.id, version=version, answer=answer, score=row.score, at=row.at, outcome=known)


def judge(tx: Transaction, rollout: pb.Rollout) -> verdict.Verdict:
    plan, seen = rollout.plan, observations.c
    each = (
        sa.select(
            seen.stable,
            seen.candidate,
            sa.func.coalesce(seen.truth, outcomes.c.truth).label("truth"),
            (seen.candidate_seconds > seen.stable_seconds * plan.max_slowdown + verdict.LATENCY_SLACK).label("slower"),
            (seen.canary & (seen.stage == rollout.stage)).label("canary_now"),
            seen.stable_seconds,
            seen.candidate_seconds,
        )
        .outerjoin(outcomes, outcomes.c.id == seen.id)
        .where(seen.rollout == rollout.id)
        .subquery()
    )
    *alike, theirs, ours = each.c
    totals = [sa.func.count().label("cases"), *(sa.func.sum(column).label(column.name) for column in (theirs, ours))]
    groups = [verdict.Seen(**row._asdict()) for row in tx.db.execute(sa.select(*alike, *totals).group_by(*alike))]
    limit = plan.max_disagreement or rollout.expected_disagreement
    limits = verdict.Limits(plan.cases, plan.seconds, plan.max_slowdown, limit, chosen=bool(plan.max_disagreement))
    # If the clock was put back, the stage is not held for that long again. Its evidence is still needed.
    return verdict.judge(groups, limits, rollout.stage, abs(tx.now - rollout.stage_started))


def _labels(labels: Iterable[str]) -> str:
    return json.dumps(sorted(labels))


def _answer(answer: pb.Answer) -> str:
    return _WORDS.get(answer.kind) or _labels(answer.labels)


def _finite(value: float) -> float:
    return value if math.isfinite(value) else 0


def _insert_new(tx: Transaction, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    if not rows:
        return
    if tx.db.dialect.name == "sqlite":
        tx.db.execute(table.insert().prefix_with("OR IGNORE"), rows)
    else:
        from sqlalchemy.dialects.postgresql import insert

        # With RETURNING, SQLAlchemy sends many rows in each statement and not one.
        tx.db.execute(insert(table).on_conflict_do_nothing().returning(table.c.id), rows)

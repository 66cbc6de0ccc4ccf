"""How a deployment changes. Each function alters the message that it is given, and touches nothing else."""

import secrets
from collections.abc import Iterable, MutableSequence
from itertools import pairwise

from wardround.errors import InputError
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import checks

REMEMBERED = 20
DEFAULT_STEPS = (0.1, 0.5)
WAITING, PROMOTED, ROLLED_BACK, ABORTED = "waiting", "promoted", "rolled back", "aborted"


def full_plan(plan: pb.Plan) -> pb.Plan:
    """With the defaults filled in. The limit on disagreement stays zero, to be worked out from the evaluations."""
    if len(plan.steps) > 20 or not all(a < b for a, b in pairwise((0, *plan.steps))) or max(plan.steps, default=0) > 1:
        raise InputError("canary steps must rise, from above 0% to at most 100%, and there can be at most 20")
    return pb.Plan(
        steps=plan.steps,
        cases=int(checks.between(plan.cases or 100, 1, 1_000_000, "the cases for each stage")),
        seconds=checks.between(plan.seconds or 10, 0, 90 * 86400, "the seconds for each stage"),
        max_disagreement=checks.between(plan.max_disagreement, 0, 1, "the limit on disagreement"),
        max_slowdown=checks.between(plan.max_slowdown or 2, 1, 1000, "the limit on slowdown"),
    )


def make_stable(deployment: pb.Deployment, version: pb.Reference, cause: str, reason: str) -> None:
    verdict = PROMOTED if deployment.candidate.digest == version.digest else ABORTED
    end_rollout(deployment, verdict, cause, reason)
    if deployment.stable.digest != version.digest:
        _remember(deployment.history, [deployment.stable] if deployment.HasField("stable") else [], but=version)
        _remember(deployment.withdrawn, [], but=version)
        _remember(deployment.rejected, [], but=version)
        deployment.stable.CopyFrom(version)
    deployment.alert = ""


def withdraw_stable(deployment: pb.Deployment, target: pb.Reference) -> None:
    """The version withdrawn leaves the history, so that a second rollback goes further back and not to it."""
    bad, target = _copy(deployment.stable), _copy(target)
    _remember(deployment.withdrawn, [bad], but=target)
    _remember(deployment.history, [], but=target)
    deployment.stable.CopyFrom(target)
    deployment.alert = ""


def start_rollout(deployment: pb.Deployment, version: pb.Reference, plan: pb.Plan, now: float) -> None:
    deployment.candidate.CopyFrom(version)
    deployment.share = 0
    rollout = pb.Rollout(id=secrets.token_hex(8), candidate=version, plan=plan, stage_started=now, verdict=WAITING)
    deployment.rollout.CopyFrom(rollout)


def advance(deployment: pb.Deployment, now: float, cause: str, reason: str) -> str:
    """To the next canary step, or to stable after the last. Returns what happened, for the audit log."""
    rollout = deployment.rollout
    if rollout.stage == len(rollout.plan.steps):
        make_stable(deployment, rollout.candidate, cause, reason)
        return f"version {rollout.candidate.version} is stable: {reason}"
    deployment.share = rollout.plan.steps[rollout.stage]
    rollout.stage += 1
    rollout.stage_started = now
    return f"version {rollout.candidate.version} answers {deployment.share * 100:g}% of callers: {reason}"


def end_rollout(deployment: pb.Deployment, verdict: str, cause: str, reason: str) -> None:
    if deployment.HasField("candidate"):
        rejected = [deployment.candidate] if verdict == ROLLED_BACK else []
        _remember(deployment.rejected, [], but=deployment.candidate)
        _remember(deployment.rejected, rejected, but=deployment.stable)
        deployment.ClearField("candidate")
        deployment.share = 0
        deployment.rollout.verdict, deployment.rollout.cause, deployment.rollout.reason = verdict, cause, reason


def _copy(version: pb.Reference) -> pb.Reference:
    return pb.Reference(model=version.model, version=version.version, digest=version.digest)


def _remember(versions: MutableSequence[pb.Reference], more: Iterable[pb.Reference], but: pb.Reference) -> None:
    kept = [_copy(version) for version in (*versions, *more) if version.digest != but.digest]
    del versions[:]
    versions.extend(kept[-REMEMBERED:])

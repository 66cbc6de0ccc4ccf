"""The calls by which an operator changes a deployment."""

from wardround.bundle.manifest import Manifest
from wardround.errors import RefusedError
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import guards, models, transitions, versions
from wardround_registry.store import Transaction

OPERATOR = "operator"


def promote(tx: Transaction, change: pb.Change) -> pb.Deployment:
    deployment = models.deployment_of(tx, change.version.model)
    version, note = _chosen(tx, deployment, change)
    if version.digest == deployment.stable.digest:
        return deployment
    _refuse_if_pinned(deployment)
    transitions.make_stable(deployment, version, OPERATOR, f"{tx.who.name} promoted version {version.version}")
    return models.deploy(tx, deployment, "promote", f"version {version.version}{note}")


def rollback(tx: Transaction, request: pb.Named) -> pb.Deployment:
    """Undoes the latest change: a rollout if there is one, or else the promotion of the stable version."""
    deployment = models.deployment_of(tx, request.name)
    if deployment.HasField("candidate"):
        return _stop(tx, deployment, transitions.ROLLED_BACK, "rollback")
    _refuse_if_pinned(deployment)
    if not deployment.history:
        raise RefusedError(f"{request.name} has no earlier stable version to go back to")
    detail = f"from version {deployment.stable.version} to {deployment.history[-1].version}"
    transitions.withdraw_stable(deployment, deployment.history[-1])
    return models.deploy(tx, deployment, "rollback", detail)


def pin(tx: Transaction, change: pb.Change) -> pb.Deployment:
    deployment = models.deployment_of(tx, change.version.model)
    version, note = _chosen(tx, deployment, change)
    transitions.make_stable(deployment, version, OPERATOR, f"{tx.who.name} pinned version {version.version}")
    deployment.pinned = True
    return models.deploy(tx, deployment, "pin", f"version {version.version}{note}")


def unpin(tx: Transaction, request: pb.Named) -> pb.Deployment:
    deployment = models.deployment_of(tx, request.name)
    if not deployment.pinned:
        return deployment
    deployment.pinned, deployment.alert = False, ""
    return models.deploy(tx, deployment, "unpin", f"version {deployment.stable.version}")


def start_rollout(tx: Transaction, change: pb.Change) -> pb.Deployment:
    model = change.version.model
    deployment = models.deployment_of(tx, model)
    version, note = _chosen(tx, deployment, change)
    plan = _plan(change)
    _refuse_if_pinned(deployment)
    if not deployment.HasField("stable"):
        raise RefusedError(
            f"{model} has no stable version to compare with; run `wardround model promote {model} {version.version}`"
        )
    if version.digest == deployment.stable.digest:
        raise RefusedError(f"version {version.version} of {model} is already stable")
    if deployment.candidate.digest == version.digest:
        return deployment  # a pipeline that is run again joins the rollout under way
    if deployment.HasField("candidate"):
        raise RefusedError(
            f"version {deployment.candidate.version} of {model} is being rolled out; "
            f"wait, or run `wardround model rollout {model} --abort`"
        )
    begin(tx, deployment, version, plan)
    return models.deploy(tx, deployment, "start rollout", f"version {version.version}{note}")


def declare(tx: Transaction, change: pb.Change) -> pb.Deployment:
    """A controller repeats this every few seconds, and must not undo a rollback by doing so."""
    deployment = models.deployment_of(tx, change.version.model)
    if not change.version.version and not change.version.digest:
        if not deployment.HasField("declared"):
            return deployment
        deployment.ClearField("declared")
        return models.deploy(tx, deployment, "declare", "no version")
    digest = versions.find(tx, change.version).digest
    if (digest, change.attempt) == (deployment.declared.digest, deployment.attempt):
        return deployment
    proven = not deployment.HasField("stable") or any(
        old.digest == digest for old in (deployment.stable, *deployment.history)
    )
    version, note = _chosen(tx, deployment, pb.Change(version=change.version, force=change.force or proven))
    undone = any(old.digest == digest for old in (*deployment.withdrawn, *deployment.rejected))
    if undone and change.attempt <= deployment.attempt:
        raise RefusedError(
            f"version {version.version} of {version.model} was rolled back; "
            f"to try it again, raise the attempt above {deployment.attempt}"
        )
    if digest != deployment.stable.digest:
        _refuse_if_pinned(deployment)
    if proven and not undone:
        transitions.make_stable(deployment, version, OPERATOR, f"version {version.version} was declared")
    elif digest != deployment.candidate.digest:
        begin(tx, deployment, version, _plan(change))
    deployment.declared.CopyFrom(version)
    deployment.attempt = change.attempt
    return models.deploy(tx, deployment, "declare", f"version {version.version}, attempt {change.attempt}{note}")


def begin(tx: Transaction, deployment: pb.Deployment, version: pb.Reference, plan: pb.Plan) -> None:
    transitions.start_rollout(deployment, version, plan, tx.now)
    if not plan.max_disagreement:
        deployment.rollout.expected_disagreement = guards.expected_disagreement(*_pair(tx, deployment, version))


def advance_rollout(tx: Transaction, request: pb.Named) -> pb.Deployment:
    deployment = _rolling(tx, request.name)
    detail = transitions.advance(deployment, tx.now, OPERATOR, f"{tx.who.name} advanced it")
    return models.deploy(tx, deployment, "advance rollout", detail)


def abort_rollout(tx: Transaction, request: pb.Named) -> pb.Deployment:
    return _stop(tx, _rolling(tx, request.name), transitions.ABORTED, "abort rollout")


def objection(tx: Transaction, deployment: pb.Deployment, version: pb.Reference) -> str | None:
    if not deployment.HasField("stable") or version.digest == deployment.stable.digest:
        return None
    return guards.objection(*_pair(tx, deployment, version))


def _plan(change: pb.Change) -> pb.Plan:
    return transitions.full_plan(change.plan if change.HasField("plan") else pb.Plan(steps=transitions.DEFAULT_STEPS))


def _pair(tx: Transaction, deployment: pb.Deployment, new: pb.Reference) -> tuple[Manifest, str, Manifest, str]:
    old, fresh = (Manifest.model_validate_json(versions.find(tx, each).manifest) for each in (deployment.stable, new))
    return old, deployment.stable.digest, fresh, new.digest


def _chosen(tx: Transaction, deployment: pb.Deployment, change: pb.Change) -> tuple[pb.Reference, str]:
    """The version asked for, if it may be deployed, and a note for the audit log of what was forced."""
    row = versions.find(tx, change.version)
    version = pb.Reference(model=row.model, version=row.version, digest=row.digest)
    if row.archived:
        raise RefusedError(
            f"version {row.version} of {row.model} is archived; "
            f"run `wardround model archive {row.model} {row.version} --undo`"
        )
    why = objection(tx, deployment, version)
    if why and not change.force:
        raise RefusedError(f"version {row.version} of {row.model} is refused: {why}. To deploy it anyway, add --force")
    return version, f", forced although {why}" if why else ""


def _rolling(tx: Transaction, model: str) -> pb.Deployment:
    deployment = models.deployment_of(tx, model)
    if not deployment.HasField("candidate"):
        raise RefusedError(f"{model} has no rollout under way")
    return deployment


def _stop(tx: Transaction, deployment: pb.Deployment, verdict: str, action: str) -> pb.Deployment:
    detail = f"version {deployment.candidate.version}, during its rollout"
    transitions.end_rollout(deployment, verdict, OPERATOR, f"{tx.who.name} stopped it")
    return models.deploy(tx, deployment, action, detail)


def _refuse_if_pinned(deployment: pb.Deployment) -> None:
    if deployment.pinned:
        raise RefusedError(
            f"{deployment.model} is pinned to version {deployment.stable.version}; "
            f"run `wardround model pin {deployment.model} --release` first"
        )

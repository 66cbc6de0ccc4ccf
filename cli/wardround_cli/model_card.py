"""A version's model card and a model's deployment, in words."""

import json
import time
from collections.abc import Iterator

from wardround.bundle.manifest import Manifest, Scores
from wardround.intake.settings import ImageIntake
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_cli.figures import scores_line
from wardround_cli.listings import when

Row = tuple[str, str]


def card(version: pb.Version) -> dict[str, list[Row]]:
    manifest = Manifest.model_validate_json(version.manifest)
    return {
        "Intended use": list(_use(manifest)),
        "Evaluation": list(_evaluation(manifest)),
        "Lineage": list(_lineage(version, manifest)),
    }


def lacking(manifest: Manifest) -> list[str]:
    """The guards that a version does not have, and what follows from each."""
    calibration, evaluation = manifest.calibration, manifest.evaluation
    guards = {
        "evaluation (its accuracy is unknown)": evaluation.test or evaluation.validation,
        "calibration (its probabilities are raw)": set(calibration.slope) != {1} or any(calibration.intercept),
        "familiarity (it answers inputs unlike its training data)": manifest.familiarity
        or manifest.intake.kind == "table",
        "a drift reference": manifest.reference,
    }
    return [name for name, present in guards.items() if not present]


def _use(manifest: Manifest) -> Iterator[Row]:
    if manifest.synthetic:
        yield "Warning", "trained on SYNTHETIC data; its findings mean nothing for a real patient"
    if manifest.description:
        yield "Description", " ".join(manifest.description.split())
    if isinstance(intake := manifest.intake, ImageIntake):
        height, width, channels = intake.shape
        yield "Input", f"an image, read as {width} x {height} {'grey' if channels == 1 else 'RGB'}"
        scaling = intake.normalise
        yield "Normalisation", scaling if isinstance(scaling, str) else str(scaling).replace(",)", ")")
    else:
        yield "Input", ", ".join(f"{each.name} ({each.unit})" if each.unit else each.name for each in intake.columns)
    yield "Labels", ", ".join(manifest.labels.classes) + (" (several at once)" if manifest.labels.multi else "")
    if not manifest.labels.exclusive:
        pairs = zip(manifest.labels.findings, manifest.thresholds, strict=False)
        yield "Thresholds", ", ".join(f"{finding} {threshold:.3g}" for finding, threshold in pairs)
    stated = manifest.population.model_dump(exclude_defaults=True)
    yield "Population", stated.pop("description", "" if stated else "not stated")
    for name, value in stated.items():
        yield f"  {name.replace('_', ' ')}", ", ".join(value) if isinstance(value, tuple) else str(value)
    if missing := lacking(manifest):
        yield "Lacks", "; ".join(missing)


def _evaluation(manifest: Manifest) -> Iterator[Row]:
    evaluation = manifest.evaluation
    yield "Test", _scores(evaluation.test)
    yield "Validation", _scores(evaluation.validation)
    if other := evaluation.against:
        only = f"{other.only_this_right} cases only this got right, {other.only_other_right} only that"
        yield "Same test cases", f"version {other.version} had accuracy {other.scores.accuracy:.3f}: {only}"
    agreement = evaluation.int8_agreement
    yield (
        "Serves",
        manifest.precision + (f" (int8 decided as fp32 on {agreement:.1%})" if agreement is not None else ""),
    )


def _scores(scores: Scores | None) -> str:
    if scores is None:
        return "none"
    interval = scores.accuracy_interval
    return scores_line(scores) + ("; 95% interval of accuracy {:.3f} to {:.3f}".format(*interval) if interval else "")


def _lineage(version: pb.Version, manifest: Manifest) -> Iterator[Row]:
    lineage = manifest.lineage
    study = json.loads(lineage.study or "{}")
    made = [study.get("model", {}) or {}, study.get("training", {})]
    recipe = ", ".join(filter(None, (made[0].get("network"), made[1].get("method"))))
    known = {
        "Origin": "imported" if lineage.origin == "import" else f"a study ({recipe})" if recipe else "a study",
        "Sites": ", ".join(lineage.sites),
        "Patients": lineage.patients and f"{lineage.patients:,} ({lineage.left_out:,} cases left out)",
        "Pretrained": lineage.pretrained,
        "Started from": lineage.parent,
        "Privacy": lineage.epsilon and f"epsilon {lineage.epsilon:g}, delta {lineage.delta or 0:g}",
        "Published": f"{when(version.published)} UTC by {version.publisher}, {version.size / 1e6:.1f} MB",
        "Digest": version.digest,
        "Signer": version.signer,
    }
    yield from ((name, str(value)) for name, value in known.items() if value)


def in_step(replica: pb.Replica, deployment: pb.Deployment) -> bool:
    return any(
        each.generation == deployment.generation
        and (each.stable.digest, each.candidate.digest) == (deployment.stable.digest, deployment.candidate.digest)
        for each in replica.models
    )


def stage(deployment: pb.Deployment) -> str:
    return f"a canary for {deployment.share * 100:g}% of callers" if deployment.share else "in shadow"


def deployment_rows(status: pb.Status) -> Iterator[Row]:
    deployment, rollout = status.deployment, status.deployment.rollout
    if deployment.alert:
        yield "ALERT", deployment.alert
    if not deployment.HasField("stable"):
        yield "Stable", f"none; run `wardround model promote {deployment.model} VERSION`"
        return
    yield "Stable", f"version {deployment.stable.version}" + (", pinned" if deployment.pinned else "")
    if deployment.history:
        yield "Rollback target", f"version {deployment.history[-1].version}"
    if deployment.HasField("candidate"):
        yield "Rollout", f"version {deployment.candidate.version} is {stage(deployment)}: {rollout.reason}"
    elif deployment.HasField("rollout"):
        yield "Last rollout", f"version {rollout.candidate.version} was {rollout.verdict}: {rollout.reason}"
    if deployment.followed.version:
        yield "At the hub", f"version {deployment.followed.version}, when last followed"
    if status.outcomes:
        yield "Outcomes", f"right in {status.outcomes_right:,} of the {status.outcomes:,} reported"
    replicas = [replica for replica in status.replicas if not replica.site]
    current = sum(in_step(replica, deployment) for replica in replicas)
    yield "Replicas", f"{current} of {len(replicas)} up to date" if replicas else "none running"
    for replica in status.replicas:
        yield f"Site {replica.name}" if replica.site else f"  {replica.name}", _running(replica)


def _running(replica: pb.Replica) -> str:
    running = replica.models[0] if replica.models else pb.Running()
    silent = time.time() - replica.seen > 90
    parts = (
        f"version {running.stable.version}" if running.stable.version else "no version yet",
        running.candidate.version and f"trying version {running.candidate.version}",
        running.pinned and "pinned",
        running.verdict and f"verdict on the stable version: {running.verdict}",
        running.fault,
        silent and f"last heard at {when(replica.seen)} UTC",
    )
    return "; ".join(str(part) for part in parts if part)

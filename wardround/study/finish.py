"""From a trained or imported network to a bundle: quantise, calibrate, learn what is familiar, and evaluate."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import safetensors.numpy

from wardround.arrays import Arrays
from wardround.bundle.archive import Bundle
from wardround.bundle.manifest import ARRAYS, FP32, INT8, LOGITS, REPORT, Lineage, Manifest
from wardround.bundle.model import PROBES, Network
from wardround.evaluation.details import RoundScore
from wardround.federation.task import Cohort, Progress
from wardround.intake.settings import Intake
from wardround.study.probes import answers, probes
from wardround.study.schema import Study
from wardround.study.steps.calibrate import calibrate, compare_int8
from wardround.study.steps.describe import Summary
from wardround.study.steps.evaluate import Evaluator
from wardround.study.steps.guard import learn_guard
from wardround.study.steps.ranges import to_int8

UNDATED = datetime.fromtimestamp(0, UTC)
"""Sites are sent the bundle before it is dated, so that a replayed step is the same step."""


@dataclass(frozen=True)
class Trained:
    files: Mapping[str, bytes]
    rounds: tuple[RoundScore, ...] = ()
    parent: Bundle | None = None


async def finish(study: Study, summary: Summary, trained: Trained, sites: Cohort, stable: Bundle | None) -> Bundle:
    files, intake = dict(trained.files), summary.intake
    sites.report(Progress("calibrating", 0.86, span=0.03))
    chosen, agreement = await calibrate(study, summary, files[FP32], sites), None
    sites.report(Progress("quantising", 0.89))
    if intake.kind == "image" and not study.privacy and (int8 := await to_int8(files[FP32], intake, sites)):
        files[INT8] = int8
        agreement = await compare_int8(study, summary, files[FP32], int8, chosen, sites)
    served = INT8 if agreement and agreement.enough else FP32
    sites.report(Progress("learning what is familiar", 0.92, span=0.04))
    guard = await learn_guard(study, summary, files[served], sites)
    files[ARRAYS] = await asyncio.to_thread(bundle_arrays, files, intake, guard.arrays if guard else {})
    manifest = Manifest(
        model=study.name,
        description=study.description,
        synthetic=study.synthetic or bool(trained.parent and trained.parent.manifest.synthetic),
        intake=intake,
        labels=study.labels,
        population=study.population,
        precision="int8" if served == INT8 else "fp32",
        calibration=chosen.calibration,
        thresholds=chosen.thresholds,
        familiarity=guard.familiarity if guard else None,
        lineage=_lineage(study, summary, trained.parent, sites),
    )
    sites.report(Progress("evaluating", 0.97))
    evaluator = Evaluator(study, Bundle(manifest, files), sites)
    validation, reference = await evaluator.validate()
    evaluation, details = await evaluator.test(stable)
    figures: dict[str, Any] = {"validation": validation, "choice_auc": chosen.auc, "sites": details.sites}
    if agreement:
        figures |= {"int8_agreement": agreement.decisions, "int8_auc_change": agreement.auc_change}
    report = details.model_copy(update={"rounds": trained.rounds}).model_dump_json().encode()
    lineage = manifest.lineage.model_copy(update={"created": datetime.now(UTC)})
    fields = {"evaluation": evaluation.model_copy(update=figures), "reference": reference, "lineage": lineage}
    return Bundle(manifest.model_copy(update=fields), {**files, REPORT: report})


def bundle_arrays(files: Mapping[str, bytes], intake: Intake, guard: Arrays) -> bytes:
    """The guard's statistics, with the probes and what each network says of them."""
    inputs = probes(intake)
    logits = {name: answers(Network(files[name]), inputs, LOGITS) for name in (FP32, INT8) if name in files}
    arrays = {**guard, **logits, PROBES: inputs}
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _lineage(study: Study, summary: Summary, parent: Bundle | None, sites: Cohort) -> Lineage:
    met = parent.manifest.lineage.sites if parent else ()
    return Lineage(
        origin="study" if study.model else "import",
        created=UNDATED,
        study=study.model_dump_json() if study.model else None,
        sites=tuple(site for site in sites.sites if site != study.hold_out or site in met),
        patients=sum(summary.patients),
        left_out=summary.left_out,
        pretrained=parent.manifest.lineage.pretrained if parent else study.model.pretrained if study.model else None,
        parent=parent.digest if parent else None,
        epsilon=study.privacy.epsilon if study.privacy else None,
        delta=study.privacy.delta if study.privacy else None,
    )

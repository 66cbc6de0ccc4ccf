"""A study from end to end: describe, prepare, train, and finish as a bundle for the registry to sign."""

from dataclasses import replace

import numpy as np

from wardround.arrays import Arrays
from wardround.bundle.archive import Bundle
from wardround.bundle.manifest import FP32, Evaluation
from wardround.errors import StudyError
from wardround.evaluation.details import RoundScore
from wardround.federation.task import Cohort, Progress
from wardround.learning.blueprint import Blueprint
from wardround.learning.child import in_child
from wardround.study.finish import Trained, finish
from wardround.study.schema import Study
from wardround.study.shelf import Shelf
from wardround.study.steps.closed_form import fit_head
from wardround.study.steps.describe import Summary, describe, require_every_class
from wardround.study.steps.evaluate import Evaluator
from wardround.study.steps.prepare import Origin, find_origin, find_parent, prepare
from wardround.study.steps.rounds import BEGIN, CURVE, END, Rounds


async def run(study: Study, sites: Cohort, shelf: Shelf) -> Bundle | Evaluation:
    """A study that only evaluates gives its figures in place of a bundle."""
    if study.hold_out and study.hold_out not in sites.sites:
        raise StudyError(f"hold_out names {study.hold_out}, but the sites are {', '.join(sites.sites)}")
    if study.training.method == "none":
        return await _evaluate_only(study, sites, shelf)
    sites.report(Progress("describing the data", 0))
    origin = await find_origin(study, shelf)
    summary = await describe(study, sites)
    require_every_class(study, summary)
    if origin.parent and study.input.kind == "table":  # Its weights expect the columns scaled as they were for it.
        summary = replace(summary, intake=origin.parent.manifest.intake)
    checkpoint = await sites.load() or {}
    if FP32 not in checkpoint:
        checkpoint = await _train(study, summary, origin, checkpoint, sites)
        await sites.save(checkpoint)
    files = {name: file.tobytes() for name, file in checkpoint.items() if name != CURVE}
    rounds = tuple(
        RoundScore(loss=loss if np.isfinite(loss) else None, auc=auc if np.isfinite(auc) else None)
        for loss, auc in checkpoint[CURVE]
    )
    return await finish(study, summary, Trained(files, rounds, origin.parent), sites, await shelf.bundle(study.name))


async def _train(study: Study, summary: Summary, origin: Origin, checkpoint: Arrays, sites: Cohort) -> Arrays:
    """The exported networks, and the curve."""
    sites.report(Progress("preparing the network", BEGIN / 4))
    start = await prepare(study, origin, sites)
    if study.training.method == "closed-form":
        sites.report(Progress("fitting the head", BEGIN, span=END - BEGIN))
        trained: Arrays = {**await fit_head(study, summary, start, sites), CURVE: np.zeros((0, 2))}
    else:
        trained = await Rounds(study, summary, sites).run(checkpoint or start)
    sites.report(Progress("exporting", END))
    files = await in_child("export", Blueprint.of(study).model_dump_json(), {**origin.inputs, **trained})
    return {**files, CURVE: trained[CURVE]}


async def _evaluate_only(study: Study, sites: Cohort, shelf: Shelf) -> Evaluation:
    if (bundle := await find_parent(study, shelf)) is None:
        raise StudyError("a study that does not train needs training.start_from, the MODEL:VERSION to evaluate")
    sites.report(Progress("testing", 0, span=1))
    evaluation, details = await Evaluator(study, bundle, sites).test(await shelf.bundle(bundle.manifest.model))
    return evaluation.model_copy(update={"sites": details.sites})

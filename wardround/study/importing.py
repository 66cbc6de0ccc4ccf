"""Makes a bundle of a model that was trained elsewhere. With labelled data, it is finished as a study's would be."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
from pydantic import Field

from wardround.arrays import Array
from wardround.bundle.archive import Bundle
from wardround.bundle.manifest import ARRAYS, FP32, Lineage, Manifest, Signature
from wardround.bundle.model import Network
from wardround.document import Document, Name
from wardround.errors import InputError
from wardround.federation.task import Cohort
from wardround.intake.settings import ImageIntake, Population, Scaling, Side
from wardround.learning.adapt import Adapter, Gives, input_shape, parse
from wardround.learning.child import in_child
from wardround.study.finish import Trained, bundle_arrays, finish
from wardround.study.labels import Labels
from wardround.study.probes import answers, probes, strangers
from wardround.study.reading import Reading
from wardround.study.recipe import OperatingPoint, Split, Training
from wardround.study.schema import Study
from wardround.study.steps.calibrate import unchanged
from wardround.study.steps.describe import describe, require_every_class

MAX_BYTES = 2_000_000_000
SCALINGS = {"none": Scaling(divide=1), "0-1": Scaling()}
SCALINGS["imagenet"] = Scaling(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
CONVERTED = (".keras", ".h5", ".hdf5")


class Import(Document):
    """What a model's file does not say of itself."""

    name: Name
    description: str = ""
    synthetic: bool = False
    labels: tuple[str, ...] = Field(min_length=2)
    """In the order of the model's outputs. A single output is the probability of the second of two."""
    multi: bool = False
    size: Side | tuple[Side, Side] | None = None
    channels: Literal[1, 3] | None = None
    normalise: Literal["none", "0-1", "imagenet", "per-image"] | Scaling
    output: str | None = None
    gives: Gives | None = None
    threshold: float = Field(0.5, gt=0, lt=1)
    """Labelled data replaces it with the operating point's."""
    operating_point: OperatingPoint = OperatingPoint()
    population: Population = Population()
    reading: Reading = Reading()


class Imported(Document):
    study: Study
    graph: bytes
    signature: Signature
    threshold: float

    def unproven(self) -> Bundle:
        study, findings = self.study, len(self.study.labels.findings)
        manifest = Manifest(
            **study.model_dump(include={"description", "synthetic", "labels", "population"}),
            model=study.name,
            intake=study.input,
            calibration=unchanged(findings),
            thresholds=(1 / findings if study.labels.exclusive else self.threshold,) * findings,
            lineage=Lineage(origin="import", created=datetime.now(UTC)),
            signature=self.signature,
        )
        return Bundle(manifest, {FP32: self.graph, ARRAYS: bundle_arrays({FP32: self.graph}, study.input, {})})

    async def proven(self, sites: Cohort, stable: Bundle | None) -> Bundle:
        summary = await describe(self.study, sites)
        require_every_class(self.study, summary)
        bundle = await finish(self.study, summary, Trained({FP32: self.graph}), sites, stable)
        return replace(bundle, manifest=bundle.manifest.model_copy(update={"signature": self.signature}))


async def read_model(path: Path, stated: Import) -> Imported:
    model = parse(await _as_onnx(path), path.name)
    try:
        labels, intake = Labels(classes=stated.labels, multi=stated.multi), _intake(model, stated)
    except ValueError as error:
        raise InputError(f"the manifest does not fit {path.name}: {str(error).splitlines()[-2].strip()}") from error
    adapter = Adapter(model)
    outputs = adapter.signature.outputs
    if (
        output := outputs.get(stated.output or "") if stated.output or len(outputs) > 1 else min(outputs.values())
    ) is None:
        raise InputError(f"set `output` to the one that holds the scores: {', '.join(outputs)}")
    network = Network(adapter.finished())
    try:
        seen = answers(network, np.concatenate([probes(intake), strangers(intake)[:6]]), output)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise InputError(f"{path.name} does not run on a picture of {intake.shape}: {error}") from error
    seen = seen.reshape(8, -1)
    adapter.add_logits(output, seen.shape[1], _gives(stated, labels, seen, adapter.squashed_by(output)), labels)
    adapter.add_features(output)
    study = Study(
        **stated.model_dump(include={"name", "description", "synthetic", "population", "reading", "operating_point"}),
        dataset=stated.name,
        input=intake,
        labels=labels,
        split=Split(validation=0.3, test=0.3),
        training=Training(method="none"),
    )
    return Imported(study=study, graph=adapter.finished(), signature=adapter.signature, threshold=stated.threshold)


async def _as_onnx(path: Path) -> bytes:
    if not path.exists():
        raise InputError(f"there is no model at {path}")
    if path.is_file():
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path.name} is over the limit of {MAX_BYTES / 1e9:g} GB")
        if path.suffix.lower() in (".pt", ".pth", ".pkl", ".pickle", ".joblib", ".ckpt"):
            raise InputError(f"{path.name} is a pickle, and loading one would run code; export the model to ONNX")
        data = path.read_bytes()
        if data[4:8] != b"TFL3" and path.suffix.lower() not in CONVERTED:
            return data
    return (await in_child("convert", str(path.resolve()), {}))[FP32].tobytes()


def _intake(model: onnx.ModelProto, stated: Import) -> ImageIntake:
    shape = input_shape(model)
    first = shape[0] in (1, 3) and shape[2] not in (1, 3)
    height, width, channels = (*shape[1:], shape[0]) if first else shape
    size = (stated.size, stated.size) if isinstance(stated.size, int) else stated.size or (height, width)
    wanted = (*size, stated.channels or channels)
    if not all(wanted):
        raise InputError("the model takes pictures of any size, so the manifest must give `size` and `channels`")
    if any(fixed not in (0, given) for fixed, given in zip((height, width, channels), wanted, strict=True)):
        raise InputError(
            f"the manifest's size and channels are {wanted}, but the model takes {height, width, channels}"
        )
    normalise = SCALINGS.get(stated.normalise, "per-image") if isinstance(stated.normalise, str) else stated.normalise
    layout = "NCHW" if first else "NHWC"
    return ImageIntake.model_validate({"size": size, "channels": wanted[2], "normalise": normalise, "layout": layout})


def _gives(stated: Import, labels: Labels, seen: Array, squash: onnx.NodeProto | None) -> Gives:
    """Checks the manifest against what the model gave for the probes."""
    if seen.dtype.kind != "f" or not np.isfinite(seen).all():
        raise InputError("the model's scores must be finite floating-point numbers; check `output` and `normalise`")
    if seen.shape[1] not in (len(labels.classes), len(labels.findings)):
        raise InputError(f"the manifest lists {len(labels.classes)} labels, but the model gives {seen.shape[1]} scores")
    if squash and seen.shape[1] > 1 and (squash.op_type == "Sigmoid") != labels.multi and not labels.two_class:
        raise InputError(
            f"the model ends in a {squash.op_type.lower()}, so set `multi: {str(not labels.multi).lower()}`"
        )
    bounded = bool(((seen >= 0) & (seen <= 1)).all())
    if (squash and stated.gives == "logits") or (stated.gives == "probabilities" and not bounded):
        raise InputError(f"the manifest says that the model gives {stated.gives}, and it does not")
    if bounded and not (squash or stated.gives):
        raise InputError("the model's scores could be either, so set `gives: probabilities` or `gives: logits`")
    return stated.gives or ("probabilities" if squash else "logits")

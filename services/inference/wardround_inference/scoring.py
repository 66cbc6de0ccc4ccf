"""One job, inside a worker: bytes or rows through the intake and the network, to a score or a reason to abstain."""

import io
from itertools import accumulate, pairwise
from time import perf_counter

import numpy as np
from PIL import Image

from wardround.arrays import Tensor
from wardround.bundle.explanation import explain
from wardround.bundle.model import Model
from wardround.errors import InputError
from wardround.intake.image import fit_pixels, outside, read_image, to_tensor
from wardround.intake.row import encode, read_row
from wardround.intake.settings import ImageIntake, TableIntake
from wardround_inference.wire import Order, Reply, Score

Read = tuple[list[Score], Tensor | None]
"""A score for each case, which is empty for those that go on to the network, and their tensors."""


def score(model: Model, order: Order, payload: bytes) -> Reply:
    began, intake = perf_counter(), model.manifest.intake
    if order["kind"] == "tensors":
        scores, tensors = _read_tensors(order, payload, intake)
    elif isinstance(intake, TableIntake):
        scores, tensors = _read_rows(model, order, intake)
    else:
        scores, tensors = _read_pictures(model, order, payload, intake)
    read = perf_counter()
    if tensors is not None:
        _predict(model, order, tensors, [one for one in scores if not one])
    return {"scores": scores, "decode": read - began, "network": perf_counter() - read}


def warm(model: Model) -> None:
    """Runs the usual path once, so that no caller waits for its imports and first allocations."""
    if isinstance(model.manifest.intake, ImageIntake):
        file = io.BytesIO()
        Image.linear_gradient("L").save(file, "JPEG")
        score(model, {"digest": "", "kind": "file", "explain": False}, file.getvalue())


def _read_pictures(model: Model, order: Order, payload: bytes, intake: ImageIntake) -> Read:
    scores: list[Score] = []
    pixels = []
    for start, end in pairwise(accumulate(order.get("sizes", [len(payload)]), initial=0)):
        try:
            if order["kind"] == "file":
                picture = read_image(payload[start:end], intake)
            else:
                picture = fit_pixels(np.frombuffer(payload, order["dtype"]).reshape(order["shape"]), intake)
        except InputError as error:
            scores.append({"error": (error.http_status, str(error))})
            continue
        reason = outside(picture, model.manifest.population)
        scores.append({"reason": reason} if reason else {})
        if not reason:
            pixels.append(picture.pixels)
    return scores, to_tensor(np.stack(pixels), intake) if pixels else None


def _read_rows(model: Model, order: Order, intake: TableIntake) -> Read:
    scores: list[Score] = []
    values = []
    for features in order["rows"]:
        try:
            row = read_row(features, intake, model.manifest.population)
        except InputError as error:
            scores.append({"error": (error.http_status, str(error))})
            continue
        scores.append({"reason": row.unfamiliar} if row.unfamiliar else {})
        if not row.unfamiliar:
            values.append(row.values)
    return scores, encode(np.stack(values), intake) if values else None


def _read_tensors(order: Order, payload: bytes, intake: ImageIntake | TableIntake) -> Read:
    """An imported model's callers normalise for themselves, so these go to the network as they are."""
    tensors = np.frombuffer(payload, order["dtype"]).reshape(order["shape"]).astype(np.float32)
    if not np.isfinite(tensors).all():
        raise InputError("the tensor holds values that are not finite")
    # Its callers' scale is unknown, so only a picture with no variation at all is certainly blank.
    if (
        isinstance(intake, ImageIntake)
        and not np.ptp(tensors, axis=(1, 2) if intake.layout == "NHWC" else (2, 3)).any()
    ):
        return [{"reason": "the image is blank"}], None
    return [{} for _ in tensors], tensors


def _predict(model: Model, order: Order, tensors: Tensor, scores: list[Score]) -> None:
    outputs = model.run(tensors)
    seen = model.interpret(outputs)
    rows = zip(
        scores,
        seen.probabilities.tolist(),
        seen.positive.tolist(),
        seen.unfamiliarity.tolist(),
        seen.unfamiliar.tolist(),
        strict=True,
    )
    for index, (one, probabilities, positive, unfamiliarity, unfamiliar) in enumerate(rows):
        one["unfamiliarity"] = unfamiliarity
        if unfamiliar:
            one["reason"] = "the input is unlike the data that this model was trained on"
            continue
        one["probabilities"], one["positive"] = probabilities, positive
        if order["explain"]:
            one["explanation"] = explain(model, tensors[index], seen, index)
        if order["kind"] == "tensors" and (signature := model.manifest.signature):
            one["outputs"] = {name: outputs[inner][index].tolist() for name, inner in signature.outputs.items()}

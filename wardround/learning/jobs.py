"""The hub's TensorFlow work, as a program: arrays in on standard input, and arrays out on standard output."""

import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.numpy

from wardround.arrays import Array, Arrays, as_array
from wardround.bundle import manifest
from wardround.errors import WardroundError
from wardround.learning.blueprint import TRUNK, Blueprint
from wardround.learning.child import ERROR, PARENT, PRETRAINED
from wardround.learning.graphs import canonical


def start(settings: str, inputs: Arrays) -> dict[str, Array]:
    """The top's first weights, and the trunk as an ONNX graph."""
    blueprint, built = _build(settings, inputs)
    if not built.trunk:
        return dict(built.flat())
    from wardround.learning.export import to_onnx

    return {**built.flat(), TRUNK: as_array(to_onnx(built.trunk, blueprint.shape))}


def export(settings: str, inputs: Arrays) -> dict[str, Array]:
    """The trained network, as a bundle's files."""
    from wardround.learning.export import to_onnx, to_tflite

    blueprint, built = _build(settings, inputs)
    built.set_flat(inputs)

    def forward(tensors: Any) -> dict[str, Any]:
        outputs = built.whole(tensors)
        return {name: outputs[name] for name in (manifest.LOGITS, manifest.FEATURES, manifest.MAPS) if name in outputs}

    return {
        manifest.FP32: as_array(canonical(to_onnx(forward, blueprint.shape))),
        manifest.TFLITE: as_array(to_tflite(forward, blueprint.shape)),
        manifest.WEIGHTS: as_array(safetensors.numpy.save(built.checkpoint())),
    }


def _build(settings: str, inputs: Arrays) -> tuple[Blueprint, Any]:
    from wardround.learning.network import Built

    blueprint = Blueprint.model_validate_json(settings)
    built = Built(blueprint)
    for key, source in ((PRETRAINED, str(blueprint.model.pretrained)), (PARENT, "the version in start_from")):
        if key in inputs:
            built.restore(safetensors.numpy.load(inputs[key].tobytes()), source, head=key == PARENT)
    return blueprint, built


def convert(path: str, _inputs: Arrays) -> dict[str, Array]:
    """Somebody's Keras, SavedModel or TF-Lite model, as an ONNX graph."""
    from wardround.learning.foreign import to_graph

    return {manifest.FP32: as_array(to_graph(Path(path)))}


JOBS: dict[str, Callable[[str, Arrays], dict[str, Array]]] = {"start": start, "export": export, "convert": convert}


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    # Libraries print, so the answer leaves by a copy of standard output that they cannot reach.
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    job, settings, length = sys.argv[1:]
    inputs = safetensors.numpy.load(sys.stdin.buffer.read(int(length)))
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        outputs = JOBS[job](settings, inputs)
    except WardroundError as error:
        outputs = {ERROR: as_array(str(error).encode())}
    answer.write(safetensors.numpy.save(outputs))
    answer.flush()
    os._exit(0)


if __name__ == "__main__":
    main()

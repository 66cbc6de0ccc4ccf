"""Runs a bundle: tensors in, calibrated probabilities and decisions out. Sites evaluate with the class that serves."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import safetensors.numpy

from wardround.arrays import Array, Arrays, Tensor
from wardround.bundle.archive import Bundle
from wardround.bundle.manifest import ARRAYS, FEATURES, FP32, INT8, LOGITS, MAPS, TFLITE
from wardround.bundle.runtimes import CPU, CUDA, LiteNetwork, Network
from wardround.errors import BundleError
from wardround.evaluation.decision import decide, probabilities
from wardround.evaluation.familiarity import distance, unit_length
from wardround.intake.row import tensor_shape

__all__ = ["CENTRE", "PROBES", "WHITENING", "Model", "Network", "Prediction"]

Runtime = Literal["onnx", "cuda", "tflite"]
CENTRE, WHITENING, PROBES = "centre", "whitening", "probes"
"""Keys of the bundle's arrays. The logits that a network gave for the probes are under that network's file name."""


@dataclass(frozen=True)
class Prediction:
    """A row for each case. Nobody is shown the probabilities of a row that is `unfamiliar`."""

    logits: Array
    probabilities: Array
    positive: Array
    unfamiliarity: Array
    """The distance from the training data as a share of the limit; zero where the bundle has no guard."""
    maps: Array | None

    @property
    def unfamiliar(self) -> Array:
        within: Array = (self.unfamiliarity <= 1) & np.isfinite(self.logits).all(axis=-1)
        return ~within


class Model:
    def __init__(self, bundle: Bundle, threads: int = 1, runtime: Runtime = "onnx") -> None:
        """Takes the first network that still gives, on this machine, its answers to the bundle's probes."""
        self.manifest = bundle.manifest
        self._arrays: Arrays = safetensors.numpy.load(bundle.files[ARRAYS])
        ends = self._arrays[PROBES].shape[1:], self._arrays[FP32].shape[1:]
        if ends != (tensor_shape(self.manifest.intake), (len(self.manifest.labels.findings),)):
            raise BundleError("the bundle's intake or labels do not fit its network")
        # A GPU gains nothing from int8, whose operators would mostly fall back to the CPU.
        usual = (INT8, FP32) if self.manifest.precision == "int8" else (FP32,)
        for name in {"onnx": usual, "cuda": (FP32,), "tflite": (TFLITE,)}[runtime]:
            if name not in bundle.files:
                raise BundleError(f"the bundle has no {name}")
            content = bundle.files[name]
            self.file, self.size = name, len(content)
            provider = CUDA if runtime == "cuda" else CPU
            self._network = LiteNetwork(content, threads) if name == TFLITE else Network(content, threads, provider)
            # One at a time, since the runtime keeps as much memory as its largest batch needed.
            seen = [self.run(probe[None]) for probe in self._arrays[PROBES]]
            self.shapes = {output: list(array.shape[1:]) for output, array in seen[0].items()}
            expected = self._arrays.get(name, self._arrays[FP32])
            if np.allclose([one[LOGITS][0] for one in seen], expected, rtol=0.05, atol=0.25):
                return
        raise BundleError("the network does not give the answers that it gave when the bundle was built")

    def predict(self, tensors: Tensor) -> Prediction:
        return self.interpret(self.run(tensors))

    def run(self, tensors: Tensor) -> dict[str, Array]:
        return self._network.run(tensors)

    def interpret(self, outputs: Arrays) -> Prediction:
        manifest, logits = self.manifest, outputs[LOGITS]
        calibrated = probabilities(logits, manifest.calibration, manifest.labels)
        unfamiliarity = np.zeros(len(logits))
        if guard := manifest.familiarity:
            features = unit_length(outputs[FEATURES]) if guard.unit_length else outputs[FEATURES]
            unfamiliarity = distance(features, self._arrays[CENTRE], self._arrays[WHITENING]) / guard.limit
        positive = decide(calibrated, manifest.thresholds, manifest.labels)
        return Prediction(logits, calibrated, positive, unfamiliarity, outputs.get(MAPS))

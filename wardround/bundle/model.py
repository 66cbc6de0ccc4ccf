"""Runs a bundle: tensors in, calibrated probabilities and decisions out. Sites evaluate with the class that serves."""

from dataclasses import dataclass

import numpy as np
import onnxruntime
import safetensors.numpy

from wardround.arrays import Array, Arrays, Tensor
from wardround.bundle.archive import Bundle
from wardround.bundle.manifest import ARRAYS, FEATURES, FP32, INT8, LOGITS, MAPS
from wardround.errors import BundleError
from wardround.evaluation.decision import decide, probabilities
from wardround.evaluation.familiarity import distance, unit_length

CENTRE, WHITENING, PROBES = "centre", "whitening", "probes"
"""Keys of the bundle's arrays. The logits that a network gave for the probes are under that network's file name."""


class Network:
    """One ONNX graph, ready to run."""

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise BundleError(f"the network does not load: {error}") from error
        self._input = self._session.get_inputs()[0].name
        self.outputs = [output.name for output in self._session.get_outputs()]

    def run(self, tensors: Tensor) -> dict[str, Array]:
        return dict(zip(self.outputs, self._session.run(self.outputs, {self._input: tensors}), strict=True))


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
    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        self.manifest = bundle.manifest
        self._arrays: Arrays = safetensors.numpy.load(bundle.files[ARRAYS])
        for name in (INT8, FP32) if self.manifest.precision == "int8" else (FP32,):
            self.file, self._network = name, Network(bundle.files[name], threads)
            logits = self._network.run(self._arrays[PROBES])[LOGITS]
            if np.allclose(logits, self._arrays[name], rtol=0.05, atol=0.25):
                return
        raise BundleError("the network does not give the answers that it gave when the bundle was built")

    def predict(self, tensors: Tensor) -> Prediction:
        return self.interpret(self._network.run(tensors))

    def interpret(self, outputs: Arrays) -> Prediction:
        manifest, logits = self.manifest, outputs[LOGITS]
        calibrated = probabilities(logits, manifest.calibration, manifest.labels)
        unfamiliarity = np.zeros(len(logits))
        if guard := manifest.familiarity:
            features = unit_length(outputs[FEATURES]) if guard.unit_length else outputs[FEATURES]
            unfamiliarity = distance(features, self._arrays[CENTRE], self._arrays[WHITENING]) / guard.limit
        positive = decide(calibrated, manifest.thresholds, manifest.labels)
        return Prediction(logits, calibrated, positive, unfamiliarity, outputs.get(MAPS))

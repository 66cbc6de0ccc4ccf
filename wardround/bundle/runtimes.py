"""What can run a bundle's networks: ONNX Runtime, on the CPU or a GPU, and LiteRT."""

import threading
from typing import Any

import numpy as np
import onnxruntime

from wardround.arrays import Array, Tensor
from wardround.errors import BundleError

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class Network:
    """One ONNX graph, ready to run. Any number of threads may run it at once."""

    def __init__(self, graph: bytes, threads: int = 1, provider: str = CPU) -> None:
        # Left alone, ONNX Runtime falls back to the CPU with a warning, and an operator would pay for an idle GPU.
        if provider not in onnxruntime.get_available_providers():
            raise BundleError(f"this ONNX Runtime has no {provider}; install onnxruntime-gpu in place of onnxruntime")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Between runs, its threads would otherwise go on spinning on cores that decoders need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=[provider])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise BundleError(f"the network does not load: {error}") from error
        if provider not in self._session.get_providers():
            raise BundleError(f"{provider} did not start; check the GPU's driver, CUDA and cuDNN")
        # The session keeps the graph's bytes only to rebuild itself on another provider.
        self._session.disable_fallback()
        self._session._model_bytes = None
        self._input = self._session.get_inputs()[0].name
        self.outputs = [output.name for output in self._session.get_outputs()]

    def run(self, tensors: Tensor) -> dict[str, Array]:
        return dict(zip(self.outputs, self._session.run(self.outputs, {self._input: tensors}), strict=True))


class LiteNetwork:
    """One TF-Lite model. An interpreter cannot be shared, so each thread has its own, and runs case by case."""

    def __init__(self, content: bytes, threads: int = 1) -> None:
        self._content, self._threads, self._local = content, threads, threading.local()
        runner = self._runner()
        [self._input] = runner.get_input_details()
        self.outputs: list[str] = list(runner.get_output_details())

    def run(self, tensors: Tensor) -> dict[str, Array]:
        runner = self._runner()
        results = [runner(**{self._input: tensor[None]}) for tensor in tensors]
        return {name: np.concatenate([result[name] for result in results]) for name in self.outputs}

    def _runner(self) -> Any:
        if not hasattr(self._local, "runner"):
            try:
                from ai_edge_litert.interpreter import Interpreter
            except ModuleNotFoundError:
                raise BundleError("TF-Lite needs LiteRT. In Wardround's folder, run: pip install '.[tflite]'") from None
            try:
                interpreter = Interpreter(model_content=self._content, num_threads=self._threads)
                self._local.runner = interpreter.get_signature_runner()
            except (ValueError, RuntimeError) as error:
                raise BundleError(f"the TF-Lite network does not load: {error}") from error
        return self._local.runner

"""LiteRT and the GPU provider."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import flatbuffers
import numpy as np
import onnxruntime
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.bundles import ILL, WELL, table_bundle
from tests.inference.replica import bundle_options, serve
from wardround.bundle.manifest import LOGITS, TFLITE
from wardround.bundle.model import Model
from wardround.bundle.runtimes import CUDA
from wardround.client import Client
from wardround.errors import BundleError

WIDTH = 8


def with_tflite(bundle, sign=1):
    """Adds the table model's one layer as a TF-Lite file, written without TensorFlow."""

    def make(kind, **fields):
        made = getattr(schema, f"{kind}T")()
        vars(made).update(fields)
        return made

    logits = Model(bundle).predict(np.eye(WIDTH + 1, WIDTH, dtype=np.float32)).logits[:, 0] * sign
    constants = [logits[:-1] - logits[-1], logits[-1:]]
    shapes = [([1, WIDTH], 0), ([1, WIDTH], 1), ([1], 2), ([1, 1], 0)]
    tensors = [make("Tensor", shape=shape, buffer=buffer, name=str(at)) for at, (shape, buffer) in enumerate(shapes)]
    layer = make("Operator", inputs=[0, 1, 2], outputs=[3])
    ends = [[make("TensorMap", name=name, tensorIndex=index)] for name, index in (("input", 0), (LOGITS, 3))]
    dense = schema.BuiltinOperator.FULLY_CONNECTED
    model = make(
        "Model",
        version=3,
        operatorCodes=[make("OperatorCode", builtinCode=dense, deprecatedBuiltinCode=dense)],
        subgraphs=[make("SubGraph", tensors=tensors, inputs=[0], outputs=[3], operators=[layer])],
        buffers=[make("Buffer"), *(make("Buffer", data=values.view(np.uint8)) for values in constants)],
        signatureDefs=[make("SignatureDef", inputs=ends[0], outputs=ends[1], signatureKey="serving_default")],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return replace(bundle, files={**bundle.files, TFLITE: bytes(builder.Output())})


def test_tflite_answers_as_onnx_does_from_several_threads(replica, tmp_path):
    rows = [{**row, "age": age} for age in range(35, 75) for row in (WELL, ILL)]
    options = bundle_options(tmp_path, with_tflite(table_bundle()))
    with (
        serve(tmp_path, *options, "--runtime", "tflite") as edge,
        Client(edge.url) as lite,
        Client(replica.url) as usual,
    ):
        assert lite.model("heart").runtime == TFLITE
        expected = pytest.approx([one.confidence for one in usual.diagnose_batch("heart", rows)], abs=1e-5)
        with ThreadPoolExecutor(4) as callers:
            for answers in callers.map(lite.diagnose_batch, ["heart"] * 8, [rows] * 8):
                assert [one.confidence for one in answers] == expected


def test_a_tflite_file_that_disagrees_or_is_broken_is_refused():
    bundle = table_bundle()
    with pytest.raises(BundleError, match="does not give the answers"):
        Model(with_tflite(bundle, sign=-1), runtime="tflite")
    with pytest.raises(BundleError, match="does not load"):
        Model(replace(bundle, files={**bundle.files, TFLITE: b"not a network"}), runtime="tflite")


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="the GPU provider is installed")
def test_a_gpu_that_is_asked_for_is_never_replaced_by_the_cpu_in_silence():
    with pytest.raises(BundleError, match="onnxruntime-gpu"):
        Model(table_bundle(), runtime="cuda")

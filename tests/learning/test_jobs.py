import numpy as np
import pytest

from wardround.bundle.runtimes import LiteNetwork, Network
from wardround.learning import jobs
from wardround.learning.blueprint import Blueprint
from wardround.learning.network import Built
from wardround.study.loading import load_study


def test_the_same_weights_export_to_the_same_graph_which_answers_as_keras_does():
    blueprint = Blueprint.of(load_study("pneumonia-synthetic", ["input.size=16", "model.filters=[4, 4, 8]"]))
    built, random = Built(blueprint), np.random.default_rng(0)
    weights = built.flat()
    weights["weights"] += random.normal(0, 0.1, len(weights["weights"]))
    built.set_flat(weights)
    first, second = (jobs.export(blueprint.model_dump_json(), weights) for _ in range(2))
    assert first["fp32.onnx"].tobytes() == second["fp32.onnx"].tobytes()
    picture = random.standard_normal((1, 16, 16, 1), np.float32)
    for network in (Network(first["fp32.onnx"].tobytes()), LiteNetwork(first["model.tflite"].tobytes(), 1)):
        for name, expected in built.whole(picture).items():
            assert network.run(picture)[name] == pytest.approx(expected.numpy(), abs=0.02)

"""Every image network trains a step, and its ONNX and TF-Lite exports answer as it does."""

import os

import numpy as np
import pytest

from wardround.bundle.runtimes import LiteNetwork, Network
from wardround.learning.blueprint import Blueprint
from wardround.study.loading import load_study
from wardround.study.recipe import IMAGE_NETWORKS

pytestmark = pytest.mark.skipif(not os.environ.get("WARDROUND_TEST_PROVE"), reason="set WARDROUND_TEST_PROVE=1")


@pytest.mark.parametrize("network", IMAGE_NETWORKS)
def test_a_network_trains_and_exports(network):
    from wardround.learning.export import to_onnx, to_tflite
    from wardround.learning.fit import Batch, Fitter
    from wardround.learning.network import Built

    study = load_study("pneumonia", [f"model.network={network}", "model.weights=random", "input.size=80"])
    blueprint = Blueprint.of(study)
    built, pictures = Built(blueprint), np.random.default_rng(0).standard_normal((2, 80, 80, 1), np.float32)
    batch = Batch(pictures, np.float32([[0], [1]]), np.ones((2, 1), np.float32), 1e-4)
    built.set_flat(Fitter(blueprint, study.training).fit(built.flat(), [batch], 0, None).arrays)
    expected = built.whole(pictures[:1])["logits"].numpy()
    assert expected != 0
    for exported in (
        Network(to_onnx(built.whole, blueprint.shape)),
        LiteNetwork(to_tflite(built.whole, blueprint.shape), 1),
    ):
        assert exported.run(pictures[:1])["logits"] == pytest.approx(expected, rel=0.05, abs=1e-4)

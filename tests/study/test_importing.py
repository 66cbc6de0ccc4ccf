import asyncio

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.bundles import IMAGE, image_bundle, xray
from tests.commands import fail, succeed
from wardround.bundle.archive import unpack
from wardround.bundle.model import Model
from wardround.errors import InputError
from wardround.intake.image import read_image, to_tensor
from wardround.learning.graphs import rename
from wardround.study.importing import Import, read_model
from wardround.study.phantom import write_phantoms

MANIFEST = {"name": "theirs", "labels": ("normal", "pneumonia"), "normalise": "per-image"}
TENSORS = to_tensor(np.stack([read_image(xray(ill), IMAGE).pixels for ill in (False, True)]), IMAGE)


def their_onnx(path, last="Sigmoid", domain=""):
    """The test network as somebody else might have saved it: other names, and one output."""
    model = onnx.load_from_string(image_bundle().files["fp32.onnx"])
    rename(model, {"input": "pixels"})
    model.graph.node.append(helper.make_node(last, ["logits"], ["risk"], domain=domain))
    del model.graph.output[:]
    model.graph.output.append(helper.make_tensor_value_info("risk", onnx.TensorProto.FLOAT, ["n", 1]))
    onnx.save(model, path)
    return path


def imported(path, **changes):
    return asyncio.run(read_model(path, Import(**MANIFEST | changes))).unproven()


def test_an_import_gives_its_own_probabilities_and_keeps_its_own_names(tmp_path):
    bundle = imported(their_onnx(tmp_path / "m.onnx"))
    ours, theirs = Model(bundle).predict(TENSORS), Model(bundle).run(TENSORS)[bundle.manifest.signature.outputs["risk"]]
    assert ours.probabilities == pytest.approx(theirs, abs=1e-5)
    assert ours.positive[:, 0].tolist() == [False, True]
    assert bundle.manifest.signature.input == "pixels"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"size": 64}, "the model takes"),
        ({"labels": ("a", "b", "c")}, "3 labels, but the model gives 1"),
        ({"output": "scores"}, "risk"),
        ({"gives": "logits"}, "it does not"),
        ({"normalise": "imagenet"}, "one for each channel"),
    ],
)
def test_a_manifest_that_does_not_fit_is_told_why(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        imported(their_onnx(tmp_path / "m.onnx"), **changes)


def test_scores_that_could_be_either_are_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match="gives: probabilities"):
        imported(their_onnx(tmp_path / "m.onnx", "HardSigmoid"))
    assert Model(imported(tmp_path / "m.onnx", gives="probabilities")).predict(TENSORS).positive[:, 0].tolist() == [
        0,
        1,
    ]


def test_a_file_that_would_run_code_or_is_no_model_is_refused(tmp_path):
    for name in ("m.pt", "notes.onnx"):
        (tmp_path / name).write_bytes(b"not a model")
    their_onnx(tmp_path / "custom.onnx", "PyOp", "ai.onnx.contrib")
    for name, cause in {"m.pt": "run code", "notes.onnx": "not an ONNX", "custom.onnx": "custom operator"}.items():
        with pytest.raises(InputError, match=cause):
            imported(tmp_path / name)


def test_labelled_data_gives_an_import_its_guards_and_any_version_can_be_evaluated(tmp_path):
    home, model, data = tmp_path / "home", their_onnx(tmp_path / "m.onnx"), tmp_path / "data"
    (tmp_path / "m.yaml").write_text("name: theirs\nlabels: [normal, pneumonia]\nnormalise: per-image\n")
    write_phantoms(data, 200, seed=5, size=64)
    importing = ("model", "import", model, "--manifest", tmp_path / "m.yaml")
    assert len(succeed(*importing, home=home)["lacks"]) == 4
    succeed("model", "promote", "theirs", 1, home=home)
    proven = succeed(*importing, "--data", data, home=home)
    assert (proven["version"], proven["lacks"], proven["against"]["version"]) == (2, [], 1)
    assert 40 < proven["test"]["n"] < 80
    assert proven["test"]["accuracy"] > 0.9
    evaluated = succeed("model", "evaluate", "theirs", 2, "--data", data, home=home)
    assert evaluated["test"]["n"] == evaluated["against"]["scores"]["n"] == 200
    succeed("model", "export", "theirs", 2, "--format", "bundle", "--out", tmp_path / "b", home=home)
    noise = np.random.default_rng(0).normal(size=TENSORS.shape).astype(np.float32)
    assert Model(unpack(tmp_path / "b")).predict(noise).unfamiliar.all()
    assert "normalise" in fail("model", "import", model, "--set", "name=x", "--set", "labels=[a, b]", home=home)

"""Small but real bundles, made without TensorFlow. The image model is fitted to phantoms, and tells them apart."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import numpy as np
import safetensors.numpy
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from onnx import TensorProto, helper, numpy_helper

from wardround.bundle import manifest as m
from wardround.bundle.archive import Bundle
from wardround.bundle.model import CENTRE, PROBES, WHITENING, Model, Network
from wardround.bundle.signing import fingerprint, sign
from wardround.evaluation.familiarity import distance, whitening
from wardround.intake.image import read_image, to_tensor
from wardround.intake.row import encode, read_row
from wardround.intake.settings import Column, ImageIntake, Population, TableIntake
from wardround.study.labels import Labels
from wardround.study.phantom import phantom_file

KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
FINGERPRINT = fingerprint(KEY.public_key())
IMAGE = ImageIntake(size=32)
TABLE = TableIntake(
    columns=(
        Column(name="age", mean=55, std=10),
        Column(name="cholesterol", unit="mg/dL", mean=240, std=50),
        Column(name="chest_pain", categories=("none", "atypical", "typical")),
    )
)
WELL = {"age": 40, "cholesterol": 180, "chest_pain": "none"}
ILL = {"age": 70, "cholesterol": 300, "chest_pain": "typical"}


def xray(pneumonia, seed=0, size=256, form="JPEG"):
    """An encoded phantom that the image model was not fitted to."""
    return phantom_file(10_000 + seed, pneumonia, size, form)


def signed(bundle, version=1):
    return sign(bundle, version, KEY)


def changed(bundle, **fields):
    """The same networks under another manifest: another description gives another digest."""
    return replace(bundle, manifest=bundle.manifest.model_copy(update=fields), seal=None)


@cache
def image_bundle(model="pneumonia", swapped=False, seed=0, slow=0):
    """`seed` retrains it, `swapped` exchanges its labels, and each step of `slow` adds about a millisecond."""
    tensors, truth = _phantoms(seed)

    features = Network(_image_graph(np.zeros((48, 1)), np.zeros(1), 0)).run(tensors)[m.FEATURES].astype(np.float64)
    centre = features.mean(axis=0)
    centred = features - centre
    weights = np.linalg.solve(centred.T @ centred + 0.02 * np.eye(48), centred.T @ (truth * 2.0 - 1))[:, None]
    weights *= -6 if swapped else 6
    graph = _image_graph(weights, -centre @ weights, slow)
    white = whitening(np.cov(features.T))
    limit = 2 * float(distance(features, centre, white).max())
    return _bundle(
        graph,
        tensors,
        truth != swapped,
        {CENTRE: centre.astype(np.float32), WHITENING: np.ascontiguousarray(white, np.float32)},
        model=model,
        intake=IMAGE,
        labels=Labels(classes=("normal", "pneumonia")),
        population=Population(description="Synthetic chest phantoms", modalities=("CR", "DX"), body_parts=("CHEST",)),
        familiarity=m.Familiarity(limit=limit, probes_caught=1),
    )


@cache
def table_bundle(model="heart"):
    """A logistic model that finds disease in ILL and none in WELL."""
    rows = np.stack([encode(read_row(row, TABLE).values, TABLE) for row in (WELL, ILL)])
    weights = (rows[1] - rows[0])[:, None] / 2
    node = helper.make_node("Gemm", ["input", "weights", "bias"], [m.LOGITS])
    constants = {"weights": weights, "bias": -rows.mean(axis=0) @ weights}
    graph = _graph([node], constants, [rows.shape[1]], {m.LOGITS: [1]})
    labels = Labels(classes=("healthy", "disease"))
    return _bundle(graph, rows, np.array([False, True]), {}, model=model, intake=TABLE, labels=labels)


@cache
def _phantoms(seed):
    truth = np.arange(240) % 2 == 1
    files = [phantom_file(seed * 240 + case, bool(ill), 96) for case, ill in enumerate(truth)]
    return to_tensor(np.stack([read_image(file, IMAGE).pixels for file in files]), IMAGE), truth


def _image_graph(weights, bias, slow):
    kernels = np.random.default_rng(0).normal(0, 0.15, (48, 1, 7, 7))
    node = helper.make_node
    nodes = [
        node("Transpose", ["input"], ["planes"], perm=[0, 3, 1, 2]),
        node("Conv", ["planes", "kernels", "offsets"], ["responses"], strides=[2, 2]),
        node("Relu", ["responses"], ["active"]),
        node("Transpose", ["active"], ["grid"], perm=[0, 2, 3, 1]),
        node("ReduceMean", ["grid"], [m.FEATURES], axes=[1, 2], keepdims=0),
        node("MatMul", ["grid", "weights"], [m.MAPS]),
        node("Gemm", [m.FEATURES, "weights", "bias"], ["scores" if slow else m.LOGITS]),
    ]
    constants = {"kernels": kernels, "offsets": np.linspace(-1, 1, 48), "weights": weights, "bias": bias}
    if slow:
        constants["ballast"] = np.zeros((320, 320))
        nodes += [node("ReduceMean", ["scores"], ["mean"], keepdims=0), node("Mul", ["ballast", "mean"], ["idle0"])]
        nodes += [node("MatMul", [f"idle{step}", "ballast"], [f"idle{step + 1}"]) for step in range(slow)]
        nodes += [
            node("ReduceMean", [f"idle{slow}"], ["zero"], keepdims=0),
            node("Add", ["scores", "zero"], [m.LOGITS]),
        ]
    return _graph(nodes, constants, [32, 32, 1], {m.LOGITS: [1], m.FEATURES: [48], m.MAPS: [13, 13, 1]})


def _graph(nodes, constants, shape, outputs):
    def value(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["cases", *shape])

    tensors = [numpy_helper.from_array(np.asarray(array, np.float32), name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "test", [value("input", shape)], [value(*o) for o in outputs.items()], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def _bundle(graph, tensors, truth, arrays, **fields):
    probes = np.ascontiguousarray(tensors[:2])
    arrays = {**arrays, PROBES: probes, m.FP32: Network(graph).run(probes)[m.LOGITS]}
    manifest = m.Manifest(
        synthetic=True,
        calibration=m.Calibration(slope=(1,), intercept=(0,)),
        thresholds=(0.5,),
        lineage=m.Lineage(origin="study", created=datetime(2027, 1, 1, tzinfo=UTC)),
        **fields,
    )
    bundle = Bundle(manifest, {m.FP32: graph, m.ARRAYS: safetensors.numpy.save(arrays)})
    seen = Model(bundle).predict(tensors)
    right = seen.positive[:, 0] == truth
    scores = m.Scores(
        n=len(truth),
        abstained=0,
        accuracy=right.mean(),
        auc=(seen.logits[truth] > seen.logits[~truth].T).mean(),
        sensitivity=right[truth].mean(),
        specificity=right[~truth].mean(),
        f1=2 * right[truth].sum() / (truth.sum() + seen.positive.sum()),
    )

    def shares(values):
        return tuple(np.histogram(np.minimum(values, 1), 10, (0, 1))[0] / len(values))

    reference = m.Reference(probabilities=(shares(seen.probabilities),), unfamiliarity=shares(seen.unfamiliarity))
    return changed(bundle, evaluation=m.Evaluation(validation=scores, test=scores), reference=reference)

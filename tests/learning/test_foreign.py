import numpy as np
import pytest

from wardround.bundle.model import Network
from wardround.errors import InputError
from wardround.learning.adapt import Adapter, parse
from wardround.learning.foreign import to_graph
from wardround.learning.runtime import keras, tf
from wardround.study.labels import Labels

PIXELS = np.random.default_rng(0).random((1, 16, 16, 3), np.float32)


def classifier(*extra):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    body = [
        *extra,
        layers.Conv2D(4, 3, activation="relu"),
        layers.BatchNormalization(),
        layers.GlobalAveragePooling2D(),
    ]
    return keras.Sequential([keras.Input((16, 16, 3), name="picture"), *body, layers.Dense(3, "softmax")])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("models"), classifier()
    model.save(folder / "m.keras")
    model.save(folder / "m.h5")
    model.export(folder / "saved", verbose=False)
    (folder / "m.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved")).convert())
    return folder, model(PIXELS).numpy()


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "saved", "m.tflite"])
def test_each_form_keeps_its_answers_and_the_names_that_tf_serving_gave_it(saved, name):
    folder, expected = saved
    adapter = Adapter(parse(to_graph(folder / name), name))
    adapter.add_logits("output_0", 3, "probabilities", Labels(classes=("a", "b", "c")))
    adapter.add_features("output_0")
    outputs = Network(adapter.finished()).run(PIXELS)
    assert adapter.signature.input == "picture"
    assert outputs["output_0"] == pytest.approx(expected, abs=1e-5)
    assert tf.nn.softmax(outputs["logits"]).numpy() == pytest.approx(expected, abs=1e-5)
    assert outputs["features"].shape == (1, 4)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_lambda_layer_is_refused(tmp_path, name):
    classifier(keras.layers.Lambda(lambda x: x * 2)).save(tmp_path / name)
    with pytest.raises(InputError, match="would run code"):
        to_graph(tmp_path / name)


@pytest.mark.parametrize("operator", ["WriteFile", "SaveV2", "ReadFile"])
def test_a_saved_model_that_touches_files_is_refused(tmp_path, operator):
    target = str(tmp_path / "touched")

    def serve(pixels):
        {
            "WriteFile": lambda: tf.io.write_file(target, "x"),
            "SaveV2": lambda: tf.raw_ops.SaveV2(
                prefix=target, tensor_names=["x"], shape_and_slices=[""], tensors=[pixels]
            ),
            "ReadFile": lambda: tf.io.read_file(target),
        }[operator]()
        return pixels

    module = tf.Module()
    module.serve = tf.function(serve, [tf.TensorSpec((None, 8, 8, 1))], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "saved"), module.serve)
    with pytest.raises(InputError, match=operator):
        to_graph(tmp_path / "saved")
    assert not list(tmp_path.glob("touched*"))

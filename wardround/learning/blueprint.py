"""All that it takes to build a study's network, with no need for TensorFlow to state it."""

from typing import Self

from wardround.document import Document
from wardround.intake.row import tensor_shape
from wardround.study.labels import Labels
from wardround.study.recipe import Network
from wardround.study.schema import Study

WEIGHTS, STATISTICS, TRUNK = "weights", "statistics", "trunk"
"""A top travels as two flat vectors, its trained weights and its batch-norm statistics; a trunk as an ONNX graph."""


class Blueprint(Document):
    model: Network
    shape: tuple[int, ...]
    labels: Labels
    seed: int
    maps: bool = False
    """Whether it gives heat maps. One of a cropped picture would not line up with the whole."""

    @classmethod
    def of(cls, study: Study) -> Self:
        assert study.model, "the schema gives every study that trains a model"
        closed_form = study.training.method == "closed-form"
        model = study.model.model_copy(update={"frozen": "all"}) if closed_form else study.model
        maps = study.input.kind == "image" and not study.input.crop and model.pool != "flatten"
        return cls(model=model, shape=tensor_shape(study.input), labels=study.labels, seed=study.seed, maps=maps)

    @property
    def reshaped(self) -> bool:
        """Whether training changes the network's last stage, which then keeps little but what the labels need."""
        return self.model.frozen != "all"

    @property
    def has_trunk(self) -> bool:
        return bool(self.model.frozen) and len(self.shape) == 3

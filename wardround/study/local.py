"""The study with which one site fine-tunes a model on its own cases."""

from wardround.bundle.manifest import Manifest
from wardround.errors import RefusedError
from wardround.study.schema import Study

GENTLER = 0.1
"""The share of the original learning rate, so that a few local cases do not undo what many sites taught."""


def local_name(model: str) -> str:
    """The hub numbers its model's versions, so a local one needs a name of its own."""
    return model.removesuffix("-local")[:57] + "-local"


def local_study(parent: Manifest, version: int) -> Study:
    """The parent's recipe, without what only matters between sites."""
    original = Study.model_validate_json(parent.lineage.study) if parent.lineage.study else None
    if original is None or original.model is None:
        raise RefusedError(f"{parent.model} version {version} was not trained by a study, so it cannot be fine-tuned")
    kept = original.model_dump(exclude={"privacy", "federation", "per_site", "hold_out", "subgroups", "training"})
    training = original.training.model_dump(exclude={"strategy"})
    training |= {"start_from": f"{parent.model}:{version}", "learning_rate": original.training.learning_rate * GENTLER}
    return Study.model_validate(kept | {"name": local_name(parent.model), "training": training})

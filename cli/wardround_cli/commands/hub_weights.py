"""`wardround hub add-weights`: pretrained weights for a hub with no internet."""

from pathlib import Path
from typing import Annotated

import typer

from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption
from wardround_cli.terminal import answer

app = typer.Typer()


@app.command("add-weights")
def add_weights(
    name: Annotated[str, typer.Argument(help="What studies call them, such as timm/resnet18.tv_in1k; or a network.")],
    file: Annotated[Path | None, typer.Argument(help="A timm model.safetensors. Without it, it is downloaded.")] = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Put pretrained weights in the registry, so that no study needs to reach a model hub."""
    from wardround.learning.pretrained import download_weights, read_weights
    from wardround.study.recipe import PRETRAINED
    from wardround_cli import local

    name = PRETRAINED.get(name, name)
    weights = read_weights(file) if file else download_weights(name)
    with local.registry(home) as registry:
        registry.put_weights(name, weights)
    answer(json, {"name": name, "bytes": len(weights)}, f"Added {name} ({len(weights) / 1e6:.0f} MB).")

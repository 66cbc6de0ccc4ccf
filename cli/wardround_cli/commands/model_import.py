"""`wardround model import | evaluate`: work on data that is all here, with no sites."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import InputError, NotFoundError
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, SetOption
from wardround_cli.terminal import answer

app = typer.Typer()


@app.command("import")
def import_model(
    file: Annotated[Path, typer.Argument(help="An .onnx, .tflite, .keras or .h5 file, or a SavedModel's folder.")],
    manifest: Annotated[Path | None, typer.Option(help="YAML: name, labels, normalise, size and channels.")] = None,
    data: Annotated[Path | None, typer.Option(help="Labelled pictures that the model was not trained on.")] = None,
    overrides: SetOption = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Sign and publish a model that was trained elsewhere. With --data, also calibrate, quantise, guard and test it."""
    from wardround.bundle.archive import pack
    from wardround.study.importing import Import, read_model
    from wardround.study.shelf import RegistryShelf
    from wardround.study.typed import read_document
    from wardround_cli import local
    from wardround_cli.datasets import reading
    from wardround_cli.figures import evaluation_lines
    from wardround_cli.here import here
    from wardround_cli.model_card import lacking

    if not (manifest or overrides):
        raise InputError(
            "give --manifest, a YAML file with the model's name, labels and normalise (none, 0-1, imagenet)"
        )
    imported = asyncio.run(read_model(file, read_document(Import, manifest, overrides or ())))
    name = imported.study.name
    with local.registry(home) as registry:
        if data:
            with reading(imported.study, data) as dataset, here(imported.study, dataset, registry.salt(name)) as cohort:
                stable = asyncio.run(RegistryShelf(registry).bundle(name))
                bundle = asyncio.run(imported.proven(cohort, stable))
        else:
            bundle = imported.unproven()
        version = registry.publish(pack(bundle)).version
    evaluation, lacks = bundle.manifest.evaluation, lacking(bundle.manifest)
    answer(
        json,
        {"model": name, "version": version, **evaluation.model_dump(mode="json"), "lacks": lacks},
        f"Published {name} version {version}.",
        *(evaluation_lines(evaluation) if data else ()),
        *(f"It lacks {guard}." for guard in lacks),
        f"To make it the stable version: wardround model promote {name} {version}",
    )


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="The model's name.")],
    version: Annotated[int | None, typer.Argument(min=1, show_default="the stable one")] = None,
    *,
    data: Annotated[Path, typer.Option(help="A labelled folder or table. If it has a test split, only that counts.")],
    overrides: SetOption = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Score a version on labelled data, beside the stable one. `--set reading.KEY=VALUE` says how to read the data."""
    from wardround.bundle.archive import unpack
    from wardround.study.shelf import RegistryShelf
    from wardround.study.steps.evaluate import Evaluator
    from wardround_cli import local
    from wardround_cli.figures import evaluation_lines
    from wardround_cli.here import here
    from wardround_cli.unseen import unseen

    with local.registry(home) as registry:
        stable = asyncio.run(RegistryShelf(registry).bundle(model))
        bundle = unpack(registry.fetch(model, version)) if version else stable
        if not (bundle and bundle.seal):
            raise NotFoundError(f"{model} has no stable version; name one of those in `wardround model list`")
        number, rival = bundle.seal.version, stable if stable and stable.digest != bundle.digest else None
        with (
            unseen(home, registry, bundle.manifest, number, data, overrides) as (study, dataset),
            here(study, dataset, b"", "evaluation") as cohort,
        ):
            evaluation, _ = asyncio.run(Evaluator(study, bundle, cohort).test(rival))
    figures = evaluation.model_dump(mode="json", include={"test", "against"})
    answer(
        json, {"model": model, "version": number, **figures}, f"{model} version {number}", *evaluation_lines(evaluation)
    )

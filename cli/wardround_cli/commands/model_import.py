"""`wardround model import | evaluate`: work on data that is all here, with no sites."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardround.errors import NotFoundError
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, SetOption
from wardround_cli.terminal import answer

if TYPE_CHECKING:
    from wardround.bundle.archive import Bundle
    from wardround.federation.task import Cohort
    from wardround.rpc.registry import Registry
    from wardround.study.schema import Study

app = typer.Typer()
HERE = "local"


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
    from wardround.study.typed import read_document
    from wardround_cli import local
    from wardround_cli.figures import evaluation_lines
    from wardround_cli.model_card import lacking

    imported = asyncio.run(read_model(file, read_document(Import, manifest, overrides or ())))
    name = imported.study.name
    with local.registry(home) as registry:
        if data:
            with _here(imported.study, data, registry.salt(name)) as cohort:
                bundle = asyncio.run(imported.proven(cohort, _stable(registry, name)))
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
    from wardround.study.schema import Study
    from wardround.study.steps.evaluate import Evaluator
    from wardround.study.typed import parse_document
    from wardround_cli import local
    from wardround_cli.figures import evaluation_lines

    with local.registry(home) as registry:
        stable = _stable(registry, model)
        bundle = unpack(registry.fetch(model, version)) if version else stable
    if not (bundle and bundle.seal):
        raise NotFoundError(f"{model} has no stable version; name one of those in `wardround model list`")
    manifest, number = bundle.manifest, bundle.seal.version
    trained = Study.model_validate_json(manifest.lineage.study) if manifest.lineage.study else None
    fields = {"name": model, "dataset": model, "labels": manifest.labels, "population": manifest.population}
    fields |= {"input": trained.input, "reading": trained.reading} if trained else {"input": manifest.intake}
    fields |= {"training": {"method": "none", "start_from": f"{model}:{number}"}}
    study = parse_document(Study, Study.model_validate(fields).model_dump_json().encode(), model, overrides or ())
    with _here(study, data, b"", "evaluation") as cohort:
        rival = stable if stable and stable.digest != bundle.digest else None
        evaluation, _ = asyncio.run(Evaluator(study, bundle, cohort).test(rival))
    figures = evaluation.model_dump(mode="json", include={"test", "against"})
    answer(
        json, {"model": model, "version": number, **figures}, f"{model} version {number}", *evaluation_lines(evaluation)
    )


def _stable(registry: "Registry", model: str) -> "Bundle | None":
    from wardround.bundle.archive import unpack

    try:
        version = registry.status(model).deployment.stable.version
    except NotFoundError:
        return None
    return unpack(registry.fetch(model, version)) if version else None


@contextmanager
def _here(study: "Study", data: Path, salt: bytes, site: str = HERE) -> Iterator["Cohort"]:
    from wardround.study.in_process import InProcess
    from wardround.study.work import StudyWork
    from wardround_cli.datasets import list_left_out, reading
    from wardround_cli.progress import showing

    with reading(study, data) as dataset, showing() as show:
        list_left_out({"This": dataset})
        work = StudyWork(study, dataset, salt, Path(), site)
        yield InProcess({site: work}, lambda progress: show(progress.stage, progress.done, {}))

"""`wardround model fine-tune`."""

import asyncio
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import NotFoundError, RefusedError
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, SetOption
from wardround_cli.terminal import answer

app = typer.Typer()


@app.command()
def fine_tune(
    model: Annotated[str, typer.Argument(help="The model's name.")],
    version: Annotated[int | None, typer.Argument(min=1, show_default="the stable one")] = None,
    *,
    data: Annotated[Path, typer.Option(help="This site's labelled folder or table.")],
    overrides: SetOption = None,
    progress: Annotated[Path | None, typer.Option(help="Add a line of JSON to this file at each step.")] = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Train a version further on this site's own cases, and publish it here as MODEL-local, without deploying it."""
    import orjson

    from wardround.bundle.archive import Bundle, pack
    from wardround.bundle.manifest import Manifest
    from wardround.federation.task import Progress
    from wardround.learning.child import require_tensorflow
    from wardround.rpc.identity import Credentials
    from wardround.study.local import local_study
    from wardround.study.run import run
    from wardround.study.shelf import RegistryShelf, fix_salt
    from wardround.study.typed import overridden
    from wardround_cli import local
    from wardround_cli.datasets import reading
    from wardround_cli.figures import evaluation_lines
    from wardround_cli.here import here
    from wardround_cli.unseen import remember
    from wardround_trainer.folder import SiteFolder

    require_tensorflow()
    with ExitStack() as stack:
        registry, member = stack.enter_context(local.registry(home)), SiteFolder(home / "site").credentials_file
        if member.exists() and Credentials.load(member).authority == registry.credentials.authority:
            raise RefusedError("this home is logged in to the hub, and a local model must not go there")
        if not (version := version or registry.status(model).deployment.stable.version):
            raise NotFoundError(f"{model} has no stable version; name one of those in `wardround model list`")
        recipe = local_study(Manifest.model_validate_json(registry.version(model, version).manifest), version)
        study = overridden(recipe, model, overrides)
        if study.training.method == "none":
            raise RefusedError("training.method=none trains nothing; use `wardround model evaluate`")
        log = stack.enter_context(progress.open("ab", buffering=0)) if progress else None

        def record(step: Progress) -> None:
            if log:
                log.write(orjson.dumps(step, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY))

        dataset = stack.enter_context(reading(study, data))
        remember(home, study, data)
        cohort = stack.enter_context(here(study, dataset, fix_salt(study, registry), watch=record))
        bundle = asyncio.run(run(study, cohort, RegistryShelf(registry)))
        assert isinstance(bundle, Bundle)
        number, evaluation = registry.publish(pack(bundle)).version, bundle.manifest.evaluation
    answer(
        json,
        {"model": study.name, "version": number, **evaluation.model_dump(mode="json")},
        f"Published {study.name} version {number}, from {model} version {version}.",
        *evaluation_lines(evaluation),
        f"To make it the stable version: wardround model promote {study.name} {number}",
    )

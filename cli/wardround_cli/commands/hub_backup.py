"""`wardround hub backup | restore`."""

from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import InputError, RefusedError
from wardround_cli import local
from wardround_cli.commands.registry import DatabaseOption, ObjectsOption
from wardround_cli.listings import when
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path | None, typer.Argument(help="The file to write.", dir_okay=False)] = None,
    out: Annotated[Path | None, typer.Option(help="The same as the argument.", dir_okay=False)] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Write the whole registry, with its private keys, to one file. It may be running."""
    from wardround_registry.backup import back_up
    from wardround_registry.settings import Settings

    if (file := file or out) is None:
        raise InputError("name the file to write, as in `wardround hub backup hub.backup`")
    if not file.parent.is_dir():
        raise InputError(f"there is no folder {file.parent} to write {file.name} in")
    folder = _own(home) / "registry"
    settings = Settings.load(folder)
    if not settings.database_url and not (folder / "registry.db").exists():
        raise RefusedError(f"{home} has no registry to back up; check --home")
    summary = back_up(folder, settings, local.owner(), file)
    if as_json:
        return print_json({"file": str(file), "versions": summary.versions, "signer": summary.signer})
    print(f"Backed up {summary.versions:,} versions to {file}. It holds the registry's private keys: keep it secret.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `wardround hub backup`.")],
    force: Annotated[bool, typer.Option("--force", help="Replace a registry that is not empty.")] = False,
    database_url: DatabaseOption = None,
    objects_url: ObjectsOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Put a backup into this home's storage, while no registry runs on it."""
    from wardround_registry import backup
    from wardround_registry.settings import Settings

    with local.stopped(_own(home)) as folder:
        settings = Settings.load(folder, database_url=database_url, objects_url=objects_url)
        summary = backup.restore(folder, settings, local.owner(), file, force)
    with local.registry(home):  # starting it once gives the home credentials from the restored authority
        pass
    if as_json:
        return print_json({"made": when(summary.made), "versions": summary.versions, "signer": summary.signer})
    print(f"Restored {summary.versions:,} versions, as they were at {when(summary.made)} UTC.")
    print("Check `wardround registry members` and `wardround key list` for any that were added or revoked since.")


def _own(home: Path) -> Path:
    if local.login_file(home).exists():
        raise RefusedError("this home is logged in to a remote registry; run this where that registry runs")
    return home

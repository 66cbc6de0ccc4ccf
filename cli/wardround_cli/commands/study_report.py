"""`wardround study report`."""

from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import InputError, NotFoundError
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption
from wardround_cli.terminal import answer

app = typer.Typer()


@app.command()
def report(
    model: Annotated[str, typer.Argument(help="The model, which is named after its study.")],
    version: Annotated[int | None, typer.Argument(min=1, show_default="the newest")] = None,
    out: Annotated[Path | None, typer.Option(show_default="MODEL-VERSION.html", help="The page to write.")] = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Write a version's report as one HTML page, and its figures beside it as JSON and CSV."""
    from wardround.bundle.archive import unpack
    from wardround.files import write_atomically
    from wardround.report.pages import report_files
    from wardround_cli import local

    if out and (out.suffix != ".html" or not out.parent.is_dir()):
        raise InputError("--out takes a file whose name ends in .html, in a folder that exists")
    with local.registry(home) as registry:
        version = version or max((each.version for each in registry.versions(model, limit=1)), default=0)
        if not version:
            raise NotFoundError(f"{model} has no version; see `wardround model list`")
        bundle = unpack(registry.fetch(model, version))
    page = out or Path(f"{model}-{version}.html")
    files = {suffix[1:]: page.with_suffix(suffix) for suffix in (".html", ".json", ".csv")}
    for suffix, text in report_files(bundle).items():
        write_atomically(files[suffix[1:]], text.encode())
    answer(json, {form: str(file) for form, file in files.items()}, f"Wrote {', '.join(map(str, files.values()))}.")

"""`wardround study init`: drafts a study from a dataset."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import RefusedError
from wardround.files import write_atomically
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json

app = typer.Typer()


@app.command()
def init(
    path: Annotated[Path, typer.Argument(help="A folder of images, a table, or a folder of tables.")],
    out: Annotated[Path | None, typer.Option(help="Save the study here, and do not print it.")] = None,
    name: Annotated[str | None, typer.Option(help="The study's and the model's name.")] = None,
    label: Annotated[str | None, typer.Option(help="The column that holds the label.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="How to read the data, such as reading.columns=[age,sex,ill]."),
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Draft a study from a folder or a table, as YAML to read and edit."""
    from wardround.study.drafting import draft_study

    if out and out.exists():
        raise RefusedError(f"{out} exists already; remove it, or give another name")
    if out and not out.parent.is_dir():
        raise RefusedError(f"the folder {out.parent} does not exist")
    draft = draft_study(path, name, label, overrides or ())
    if out:
        write_atomically(out, draft.text.encode())
        print(
            f"Wrote {out}. Read it, then run: wardround data check {shlex.join(map(str, (out, path)))}", file=sys.stderr
        )
    if json:
        print_json({"study": draft.study.model_dump(mode="json"), "notes": draft.notes, "file": out and str(out)})
    elif not out:
        print(draft.text, end="")

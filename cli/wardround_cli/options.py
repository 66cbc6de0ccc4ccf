"""The options that many commands take, and how `--json` prints."""

import json
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_HOME = Path.home() / ".wardround"

HomeOption = Annotated[
    Path,
    typer.Option(
        "--home", envvar="WARDROUND_HOME", show_default="~/.wardround", help="The folder that holds the state."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))

"""The options that many commands take, and how `--json` prints."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_HOME = Path.home() / ".wardround"

HomeOption = Annotated[
    Path,
    typer.Option(
        "--home", envvar="WARDROUND_HOME", show_default="~/.wardround", help="The folder that holds the state."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one key. Repeatable."),
]


def setting(name: str, description: str, group: str = "", **more: Any) -> Any:
    """An option that is also a variable: `http-port` is WARDROUND_HTTP_PORT. A flag with an opposite is `a/--no-a`."""
    variable = f"wardround-{group}{name.partition('/')[0]}".replace("-", "_").upper()
    return typer.Option(f"--{name}", envvar=variable, help=description, **more)


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))

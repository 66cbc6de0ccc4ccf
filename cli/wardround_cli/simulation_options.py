"""The options of the commands that simulate."""

from pathlib import Path
from typing import Annotated

import typer

from wardround.study.dealing import Deal

StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A preset's name, or a YAML file.")]
DataOption = Annotated[Path | None, typer.Option("--data", help="A folder or table. Synthetic presets need none.")]
SitesOption = Annotated[
    int | None, typer.Option("--sites", min=1, show_default="the dataset's own, or 3", help="How many sites.")
]
DealOption = Annotated[Deal | None, typer.Option("--split", help="How patients are dealt out to the sites.")]
DropoutsOption = Annotated[int, typer.Option(min=0, help="How many sites, drawn afresh, drop out of each round.")]

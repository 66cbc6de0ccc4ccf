"""`wardround simulate`: a whole study on this machine."""

import shlex
import time
from dataclasses import replace
from typing import Annotated

import typer

from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, SetOption
from wardround_cli.simulation_options import DataOption, DealOption, DropoutsOption, SitesOption, StudyArgument
from wardround_cli.terminal import answer

app = typer.Typer()


@app.command()
def simulate(
    name: StudyArgument,
    data: DataOption = None,
    sites: SitesOption = None,
    split: DealOption = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Decides the splits, the sites and the training.")] = None,
    overrides: SetOption = None,
    dropouts: DropoutsOption = 0,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Split a dataset by patient over sites on this machine, run a study, and publish its model into the home."""
    from wardround.study.dealing import deal
    from wardround.study.loading import load_study
    from wardround_cli import datasets, simulation
    from wardround_cli.figures import evaluation_lines
    from wardround_cli.progress import clock
    from wardround_cli.unseen import remember

    began = time.monotonic()
    study = load_study(name, [*(overrides or ()), *([] if seed is None else [f"seed={seed}"])])
    with datasets.reading(study, data) as dataset:
        shares = deal(dataset, split, sites, study.seed)
        datasets.list_left_out(shares)
        if data and study.training.method != "none":
            remember(home, study, data)
        result = replace(simulation.simulate(home, study, shares, dropouts), seconds=time.monotonic() - began)
    trained, at = study.training.method != "none", "" if home == DEFAULT_HOME else f" --home {shlex.quote(str(home))}"
    lines = [
        f"{'Published' if trained else 'Evaluated'} {result.model} version {result.version}, "
        f"with {len(shares)} site{'s' * (len(shares) > 1)}, in {clock(result.seconds)}."
        + " Its data is synthetic."
        * result.manifest.synthetic,
        *evaluation_lines(result.evaluation),
    ]
    if trained and (left_out := result.manifest.lineage.left_out):
        lines.append(f"Left out: {left_out}.")
    if trained and result.stable:
        lines.append(f"It is the stable version. To serve it: wardround serve{at}")
    elif trained:
        lines.append(f"To make it the stable version: wardround model promote {result.model} {result.version}{at}")
    answer(json, result.as_json(), *lines)

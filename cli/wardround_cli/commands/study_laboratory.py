"""`wardround study compare | sweep`: many simulations, of which none is published."""

import itertools
import statistics
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wardround.errors import InputError, NotFoundError, StudyError
from wardround_cli.listings import plain, print_table
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, SetOption, print_json
from wardround_cli.simulation_options import DataOption, DealOption, DropoutsOption, SitesOption, StudyArgument
from wardround_cli.terminal import say

if TYPE_CHECKING:
    from wardround.intake.cases import Dataset
    from wardround.study.schema import Study

app = typer.Typer()


@app.command()
def compare(
    name: StudyArgument,
    data: DataOption = None,
    sites: SitesOption = None,
    split: DealOption = None,
    dropouts: DropoutsOption = 0,
    overrides: SetOption = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Train federated, on the pooled data, and at each site alone, and test them all on the same patients."""
    from wardround.study.dealing import deal, rivals
    from wardround.study.loading import load_study
    from wardround_cli import datasets, simulation

    study, results = load_study(name, overrides or ()), {}
    with datasets.reading(study, data) as dataset:
        shares = deal(dataset, split, sites, study.seed)
        results["federated"] = _trial(home, "federated", study, shares, dropouts)
        for arm, cases in rivals(shares, simulation.salt_of(study), study.split).items():
            try:
                results[arm] = _trial(home, arm, study, {"alone": cases})
            except StudyError as error:  # That a site cannot train alone is an answer too.
                results[arm] = {"test": None, "error": str(error)}
    if json:
        return print_json(results)
    figures = ("accuracy", "auc", "sensitivity", "specificity")
    rows = ([arm, *(_spread([(each["test"] or {}).get(f)]) for f in figures)] for arm, each in results.items())
    print_table([["TRAINED", *map(str.upper, figures)], *rows])
    say(*(f"{arm}: {each['error']}" for arm, each in results.items() if "error" in each))


@app.command()
def sweep(
    name: StudyArgument,
    data: DataOption = None,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=A,B", help="Values to try. Repeatable.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds each setting runs with.")] = 3,
    sites: SitesOption = None,
    split: DealOption = None,
    dropouts: DropoutsOption = 0,
    overrides: SetOption = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Simulate every combination of some settings over several seeds, and rank them by validation AUC."""
    from wardround.study.dealing import deal
    from wardround.study.loading import load_study
    from wardround_cli import datasets

    axes = [each.partition("=") for each in vary or ()]
    if not all(key and values for key, _, values in axes):
        raise InputError("--vary takes a key and its values, such as training.rounds=5,10")
    settings = itertools.product(*([f"{key}={value}" for value in values.split(",")] for key, _, values in axes))
    # Every study is read before any runs, so that a mistake in the last does not wait for the first.
    studies = {" ".join(each) or name: load_study(name, [*(overrides or ()), *each]) for each in settings}
    results: dict[str, list[dict[str, Any]]] = {setting: [] for setting in studies}
    for (setting, first), offset in itertools.product(studies.items(), range(seeds)):
        study = first.model_copy(update={"seed": first.seed + offset})
        with datasets.reading(study, data) as dataset:
            shares = deal(dataset, split, sites, study.seed)
            results[setting].append(_trial(home, f"{setting}, seed {study.seed}", study, shares, dropouts))
    ranked = sorted(results.items(), key=lambda item: -sum(run["choice_auc"] or 0 for run in item[1]))
    if json:
        return print_json([{"setting": setting, "runs": runs} for setting, runs in ranked])
    rows = (
        [
            setting,
            _spread(run["choice_auc"] for run in runs),
            *(_spread((run["test"] or {}).get(figure) for run in runs) for figure in ("accuracy", "auc")),
            f"{statistics.mean(run['seconds'] for run in runs):.0f}",
        ]
        for setting, runs in ranked
    )
    print_table([["SETTING", "VALIDATION AUC", "TEST ACCURACY", "TEST AUC", "SECONDS"], *rows])


def _trial(
    home: Path, title: str, study: "Study", shares: Mapping[str, "Dataset"], dropouts: int = 0
) -> dict[str, Any]:
    """Runs in a home of its own, with the pretrained weights that the user's has."""
    from wardround_cli import local, simulation

    if study.parent:
        raise InputError("a study with training.start_from needs its model's registry; run it with `simulate`")
    print(plain(f"Running {title}"), file=sys.stderr)
    name, weights = study.model and study.model.pretrained, None
    if name:
        with suppress(NotFoundError), local.registry(home) as own:
            weights = own.fetch_weights(name)
    with simulation.apart(), tempfile.TemporaryDirectory(prefix="wardround-") as scratch:
        if name and weights:
            with local.registry(Path(scratch)) as registry:
                registry.put_weights(name, weights)
        result = simulation.simulate(Path(scratch), study, shares, dropouts).as_json()
    return {"seed": study.seed} | {key: value for key, value in result.items() if key not in ("version", "stable")}


def _spread(values: Iterable[float | None]) -> str:
    """The mean and, of several, the standard deviation."""
    known = [value for value in values if value is not None]
    spread = f" ± {statistics.stdev(known):.3f}" if len(known) > 1 else ""
    return f"{statistics.mean(known):.3f}{spread}" if known else "-"

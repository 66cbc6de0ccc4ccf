"""`wardround site add-dataset | policy`."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from wardround.errors import InputError
from wardround.home import Home
from wardround.study.reading import Reading
from wardround_cli.listings import print_table
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json
from wardround_cli.terminal import answer, say
from wardround_trainer import holdings
from wardround_trainer.folder import SiteFolder
from wardround_trainer.ledger import Cost
from wardround_trainer.policy import Policy

app = typer.Typer()

USUAL_DELTA = 1e-5
"""What a study costs unless it says otherwise. A budget allows ten times this."""
_MEANINGS = {
    "min_sites": "the fewest sites that a sum may cover",
    "min_patients": "the fewest patients with which this site takes part",
    "per_site": "the hub may see this site's own test figures",
    "unmasked": "the hub may see this site's own updates",
    "approval": "each study needs `site approve`",
}


@app.command()
def add_dataset(
    name: Annotated[str, typer.Argument(help="What studies call the dataset.")],
    path: Annotated[Path, typer.Argument(help="A folder or a table.")],
    patient_column: Annotated[str | None, typer.Option(help="The column that names the patient.")] = None,
    patient_pattern: Annotated[
        str | None, typer.Option(help="A regular expression that finds the patient in a file's name.")
    ] = None,
    reading: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="YAML with keys of a study's `reading`.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="One such key: merge.pneumonia=PNA, rename.age=AGE_YRS, factors.chol=38.67.",
        ),
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Name a dataset, and say how its labels, columns and units map to a study's."""
    import json as jsonlib

    from wardround.study.typed import read_document

    patient = {"patient_column": patient_column, "patient_pattern": patient_pattern}
    keys = [
        *(overrides or ()),
        *(f"{key}={jsonlib.dumps(value, ensure_ascii=False)}" for key, value in patient.items() if value),
    ]
    mapping = read_document(Reading, reading, keys)
    source = holdings.add_dataset(SiteFolder(Home(home).folder("site")), name, path, mapping)
    answer(
        json,
        {"dataset": name, "path": source.path, "reading": source.reading},
        f"{name} is {source.path}. It is read when you approve a study that names it.",
    )


@app.command()
def policy(
    min_sites: Annotated[int | None, typer.Option(min=1, help=_MEANINGS["min_sites"])] = None,
    min_patients: Annotated[int | None, typer.Option(min=1, help=_MEANINGS["min_patients"])] = None,
    per_site: Annotated[bool | None, typer.Option("--per-site/--no-per-site", help=_MEANINGS["per_site"])] = None,
    unmasked: Annotated[bool | None, typer.Option("--unmasked/--no-unmasked", help=_MEANINGS["unmasked"])] = None,
    approval: Annotated[bool | None, typer.Option("--approval/--no-approval", help=_MEANINGS["approval"])] = None,
    dataset: Annotated[str | None, typer.Option(help="the dataset whose privacy budget to change")] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="its budget, over all studies; it then joins only private ones")
    ] = None,
    delta: Annotated[
        float | None, typer.Option(show_default="1e-4 for a budget, 1e-5 spent", help="goes with either epsilon")
    ] = None,
    no_budget: Annotated[
        bool, typer.Option("--no-budget", help="remove its budget; what was spent stays on record")
    ] = False,
    spent_since_backup: Annotated[
        float | None, typer.Option(metavar="EPSILON", help="what a restored backup missed")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Show or change what this site allows. A change applies at once, to open studies too."""
    folder = SiteFolder(Home(home).folder("site"))
    asked = sum([epsilon is not None, no_budget, spent_since_backup is not None])
    if asked != bool(dataset) or (delta is not None and (no_budget or not asked)):
        raise InputError("--dataset goes with one of --epsilon, --no-budget and --spent-since-backup")
    if dataset and spent_since_backup is not None:
        holdings.settle(folder, dataset, _cost(spent_since_backup, delta, USUAL_DELTA * bool(spent_since_backup)))
    elif dataset:
        holdings.set_budget(folder, dataset, None if epsilon is None else _cost(epsilon, delta, 10 * USUAL_DELTA))
    given = zip(Policy.model_fields, (min_sites, min_patients, per_site, unmasked, approval), strict=True)
    if changes := {key: value for key, value in given if value is not None}:
        folder.change_settings(lambda old: old.model_copy(update={"policy": old.policy.model_copy(update=changes)}))
    _show(folder, json)


def _cost(epsilon: float, delta: float | None, usual: float) -> Cost:
    try:
        return Cost(epsilon=epsilon, delta=usual if delta is None else delta)
    except ValidationError:
        raise InputError("epsilon is a number from 0 up, and delta is from 0 to below 1") from None


def _show(folder: SiteFolder, json: bool) -> None:
    settings, accounts = folder.settings(), holdings.accounts(folder)
    if json:
        print_json(settings.policy.model_dump() | {"datasets": [account.model_dump() for account in accounts]})
        return
    words = {key: ("no", "yes")[value] if isinstance(value, bool) else value for key, value in settings.policy}
    print_table(
        [["SETTING", "VALUE", "MEANING"], *([key.replace("_", "-"), words[key], _MEANINGS[key]] for key in words)]
    )
    if accounts:
        say("")
        rows = (
            [each.dataset, each.budget or "none", f"{'at least ' * each.unsettled}{each.spent}", each.path]
            for each in accounts
        )
        print_table([["DATASET", "PRIVACY BUDGET", "SPENT", "PATH"], *rows])

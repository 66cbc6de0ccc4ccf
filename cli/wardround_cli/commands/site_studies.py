"""`wardround site studies | approve | withdraw | log`."""

from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import RefusedError
from wardround.home import Home
from wardround_cli.listings import print_table
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json
from wardround_cli.terminal import answer, say
from wardround_trainer import offers
from wardround_trainer.folder import SiteFolder
from wardround_trainer.policy import SiteError, check_policy

app = typer.Typer()

StudyId = Annotated[str, typer.Argument(metavar="STUDY", help="As `site studies` lists it.")]
AnyStudy = Annotated[str | None, typer.Argument(metavar="[STUDY]", help="Only this study.")]


def _folder(home: Path) -> SiteFolder:
    (folder := SiteFolder(Home(home).folder("site"))).credentials()
    return folder


@app.command()
def studies(study: AnyStudy = None, home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """Show the studies that were offered to this site, and exactly what each would send."""
    folder = _folder(home)
    found = [offers.offer(folder, study)] if study else offers.offers(folder)
    if json:
        print_json(found[0].model_dump() if study else [offer.model_dump() for offer in found])
        return
    if not found:
        say("No study has been offered. Offers arrive while `wardround site run` is running.")
        return
    rows = ([each.id, each.dataset, each.decision, each.state, f"{each.done:.0%}", each.stage] for each in found)
    print_table([["STUDY", "DATASET", "DECISION", "STATE", "DONE", "STAGE"], *rows])
    for offer in found:
        if study or (offer.decision == "undecided" and offer.state == "gathering"):
            _explain(offer, folder.credentials().identity.name)
        elif offer.problem:
            say("", f"{offer.id} cannot go on: {offer.problem}")


def _explain(offer: offers.Offer, site: str) -> None:
    say("", f"{offer.id}, digest {offer.digest}", *(f"  {line}" for line in offer.description))
    say("  Its sites, and the keys that they should each have told you:")
    say(*(f"    {key}  {name}{' (this site)' * (name == site)}" for name, key in offer.members.items()))
    if offer.problem:
        say(f"  In the way: {offer.problem}")
    if offer.decision == "undecided":
        say(f"  To take part: wardround site approve {offer.id}")


@app.command()
def approve(
    study: StudyId,
    digest: Annotated[str, typer.Option(help="Refuse unless the study's digest starts with this.")] = "",
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Take part in exactly this study, with exactly these sites' keys. The dataset is checked against it."""
    from rich.console import Console

    from wardround_trainer.datasets import count_patients, read_cases

    folder = _folder(home)
    offer = offers.approve(folder, study, digest)
    charter, settings = folder.record(study).charter, folder.settings()
    try:
        check_policy(settings.policy, charter)
        if not folder.record(study).releases.read():
            folder.ledger().check(charter.study, settings.source(offer.dataset).path)
        with Console(stderr=True).status("Reading the dataset"):
            dataset = read_cases(settings, charter.study)
    except SiteError as error:
        raise RefusedError(
            f"{study} is approved, but this site can join it only once this is mended: {error}"
        ) from error
    counts = {"cases": len(dataset.cases), "patients": count_patients(dataset), "left_out": len(dataset.left_out)}
    answer(
        json,
        {"id": offer.id, "digest": offer.digest, **counts, "warnings": list(dataset.warnings)},
        f"Approved {offer.id}: {counts['cases']} cases of {counts['patients']} patients.",
        *(f"Left out {name}: {reason}" for name, reason in dataset.left_out[:10]),
        *[f"And {counts['left_out'] - 10} more."] * (counts["left_out"] > 10),
        *(f"Warning: {warning}" for warning in dataset.warnings),
    )


@app.command()
def withdraw(study: StudyId, home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """Decline a study, or leave one that is running. It ends for every site."""
    offer = offers.withdraw(_folder(home), study)
    answer(
        json,
        offer.model_dump(),
        f"Withdrew from {offer.id}. Nothing more is sent; `wardround site log` shows what was.",
    )


@app.command()
def log(study: AnyStudy = None, home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """List everything that studies have taken from this site."""
    found = offers.releases(_folder(home), study)
    if json:
        print_json([release.model_dump(mode="json") for release in found])
    elif found:
        rows = ([f"{each.at:%Y-%m-%d %H:%M:%S}", each.study, each.step or "-", each.in_words()] for each in found)
        print_table([["TIME (UTC)", "STUDY", "STEP", "WHAT LEFT"], *rows])
    else:
        say("Nothing has left this site.")

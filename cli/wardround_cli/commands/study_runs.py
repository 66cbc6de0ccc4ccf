"""`wardround study submit | status | cancel | list | show`."""

import json as jsonlib
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from wardround.bundle.manifest import Evaluation
from wardround.errors import InputError, NotFoundError, StudyError, UnavailableError
from wardround.federation.charter import digest_of
from wardround.federation.status import REASONS, Status
from wardround.home import Home
from wardround.study.loading import load_study, presets, study_file
from wardround_cli.figures import evaluation_lines
from wardround_cli.listings import plain, print_table
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, SetOption, print_json
from wardround_cli.studies import NoHubError, studies_of
from wardround_cli.terminal import answer, say

app = typer.Typer()

StudyId = Annotated[str, typer.Argument(metavar="ID", help="As `study list` shows it.")]
Watch = Annotated[bool, typer.Option("--watch", "-w", help="Follow the study to its end. Ctrl-C leaves it running.")]


@app.command()
def submit(
    study: Annotated[str | None, typer.Argument(help="A preset's name or a YAML file.")] = None,
    overrides: SetOption = None,
    from_checkpoint: Annotated[
        str, typer.Option(metavar="ID", help="Carry on an ended study, by default without the sites that left it.")
    ] = "",
    watch: Watch = False,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Offer a study to the hub's sites. It starts when all of them have approved it."""
    if not study and (overrides or not from_checkpoint):
        raise InputError("name a study: a preset from `wardround study list`, or a YAML file")
    document = load_study(study, overrides or ()) if study else None
    studies = studies_of(Home(home))
    status = studies.submit(document, continues=from_checkpoint)
    digest = digest_of(studies.charter(status.id)).hex()
    if not (watch and json):
        answer(
            json,
            _fields(status) | {"digest": digest},
            f"Submitted {status.id} to {', '.join(status.sites)}.",
            "Each site reads it with `wardround site studies`, and then runs:",
            f"  wardround site approve {status.id} --digest {digest[:32]}",
        )
    if watch:
        _watch(Home(home), status.id, json)


@app.command()
def status(study: StudyId, watch: Watch = False, home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """Show the stage, the validation scores, and who is being waited for and why."""
    if watch:
        _watch(Home(home), study, json)
    else:
        found = studies_of(Home(home)).status(study)
        _show(found, json)


@app.command()
def cancel(study: StudyId, home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """End a study. It publishes nothing, and keeps its checkpoint."""
    found = studies_of(Home(home)).cancel(study)
    _show(found, json)


@app.command("list")
def list_studies(home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """List the presets, and the studies that were submitted to the hub."""
    known = {name: load_study(name).description for name in presets()}
    found: list[Status] = []
    try:
        found = studies_of(Home(home)).statuses()
    except NoHubError:
        pass
    except UnavailableError as error:
        print(f"Submitted studies are not shown: {error}", file=sys.stderr)
    if json:
        print_json(
            {
                "presets": [{"name": name, "description": text} for name, text in known.items()],
                "studies": list(map(_fields, found)),
            }
        )
        return
    print_table([["PRESET", "DESCRIPTION"], *known.items()])
    if found:
        say("")
        rows = (
            [
                each.id,
                f"{each.submitted:%Y-%m-%d %H:%M}",
                len(each.sites),
                each.state,
                f"{each.done:.0%}",
                each.version or "-",
            ]
            for each in found
        )
        print_table([["STUDY", "SUBMITTED (UTC)", "SITES", "STATE", "DONE", "VERSION"], *rows])


@app.command()
def show(
    study: Annotated[str, typer.Argument(help="A preset's name, a YAML file, or the id of a submitted study.")],
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Print a study's document, to copy and change."""
    import yaml

    try:
        file = study_file(study)
    except StudyError as unknown:
        try:
            document = jsonlib.loads(studies_of(Home(home)).charter(study))["study"]
        except (NoHubError, NotFoundError):
            raise unknown from None
        text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
    else:
        document, text = load_study(file).model_dump(mode="json"), file.read_text("utf-8-sig", "replace")
    print_json(document) if json else print(text, end="")


def _watch(home: Home, study: str, json: bool) -> None:
    """A terminal is redrawn. Anything else gets the lines again when more than the share done has changed."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    status, console, shown = studies_of(home).status(study), Console(stderr=True), None
    with Live(console=console, transient=True) as live, suppress(KeyboardInterrupt):
        while not status.ended:
            try:
                for status in studies_of(home).follow(study):
                    if status.ended:
                        break
                    live.update(text := Text("\n".join(map(plain, _lines(status)))))
                    if not console.is_terminal and shown != (
                        shown := (status.stage, status.short_of_quorum, status.faults)
                    ):
                        console.print(text, soft_wrap=True)
            except UnavailableError as error:
                live.update(Text(f"{error}; trying again"))
                time.sleep(1)
    _show(status, json)
    if status.state not in ("published", "finished"):
        raise typer.Exit(1)


def _show(status: Status, json: bool) -> None:
    print_json(_fields(status)) if json else say(*_lines(status))


def _fields(status: Status) -> dict[str, object]:
    return status.model_dump(mode="json", exclude={"format"}) | {
        "result": status.result and jsonlib.loads(status.result)
    }


def _lines(status: Status) -> list[str]:
    lines = [f"{status.id}: {status.state}" + ("" if status.ended else f", {status.stage} ({status.done:.0%})")]
    if status.scores:
        lines.append(
            f"  {status.history[-1].stage}: "
            + ", ".join(f"{name} {score:.4g}" for name, score in status.scores.items())
        )
    if not status.ended:
        lines += ["  The deadline has passed without a quorum. The study waits."] * status.short_of_quorum
        lines += [f"  waiting for {site}: {REASONS[reason]}" for site, reason in status.waiting.items()]
    if status.version:
        lines.append(f"  {status.model} version {status.version}; see: wardround model show {status.model}")
    if status.result:
        lines += [f"  {line}" for line in evaluation_lines(Evaluation.model_validate_json(status.result))]
    if status.error:
        lines.append(f"  {status.error}")
    if status.checkpoint:
        lines.append(f"  To carry on from its last round: wardround study submit --from-checkpoint {status.id}")
    return lines

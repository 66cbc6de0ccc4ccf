"""`wardround data check`: what a study would make of a dataset. Nothing leaves the machine."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from wardround.files import replacing
from wardround.home import Home
from wardround.spreadsheet import csv_lines
from wardround_cli.listings import plain, print_table
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json
from wardround_cli.progress import showing

app = typer.Typer()
REASONS_SHOWN = 20


@app.command()
def check(
    study: Annotated[str, typer.Argument(help="A preset's name, or a YAML file.")],
    path: Annotated[Path, typer.Argument(help="A folder of images, a table, or a folder of tables.")],
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as reading.label_column=dx.")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Where to save the contact sheet, as PNG.", show_default="in the home")
    ] = None,
    left_out: Annotated[Path | None, typer.Option(help="Save everything that is left out, and why, as CSV.")] = None,
    contours: Annotated[
        Path | None, typer.Option(help="Save the measurements of each picture's outline, as CSV.")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Show what a study would find in a dataset, and what it would leave out and why. Nothing is sent."""
    from wardround.intake.dataset import load_dataset
    from wardround.intake.summary import contact_sheet, outlines, summarise
    from wardround.study.loading import load_study

    plan = load_study(study, overrides or ())
    if contours and plan.input.kind != "image":
        raise typer.BadParameter("--contours is for pictures, and this study takes a table")
    for file in filter(None, (sheet, left_out, contours)):
        if not file.parent.is_dir() or file.is_dir():
            raise typer.BadParameter(f"{file} is not a file in a folder that exists")
    with showing() as show:

        def advance(done: int, total: int) -> None:
            show("reading", done / total, {})

        dataset = load_dataset(path, plan.input, plan.labels, plan.reading, plan.population, advance)
    summary = {"study": plan.name, **summarise(dataset, plan.input, plan.labels), "contact_sheet": None}
    if plan.input.kind == "image":
        sheet = sheet or Home(home).folder("client") / f"{plan.name}-contact-sheet.png"
        with replacing(sheet) as stream:
            contact_sheet(dataset, plan.input, plan.labels).save(stream, "PNG")
        summary["contact_sheet"] = str(sheet)
        if contours:
            _save(contours, outlines(dataset, plan.input, plan.labels))
    if left_out:
        _save(left_out, [("name", "reason"), *dataset.left_out])
    if json:
        print_json(summary)
    else:
        _show(summary)


def _save(file: Path, rows: Iterable[Iterable[object]]) -> None:
    with replacing(file) as stream:
        stream.writelines(line.encode(errors="backslashreplace") for line in csv_lines(rows))


def _show(summary: dict[str, Any]) -> None:
    def table(header: list[str], rows: list[list[object]]) -> None:
        print()
        print_table([header, *rows])

    print(f"{summary['cases']} cases of {summary['patients']} patients, for the study {summary['study']}.")
    splits = [s for s in ("train", "val", "test", "unassigned") if any(s in row for row in summary["splits"].values())]
    splits = [] if splits == ["unassigned"] else splits
    rows = [
        [name, summary["classes"][name], *(row.get(s, 0) for s in splits)] for name, row in summary["splits"].items()
    ]
    table(["Class", "Cases", *splits], rows)
    if summary["sites"]:
        table(["Site", "Cases"], [list(site) for site in summary["sites"].items()])
    if summary["columns"]:
        table(["Column", "Missing", "Values"], [[c["name"], c["missing"], _values(c)] for c in summary["columns"]])
    reasons = Counter(entry["reason"] for entry in summary["left_out"])
    if reasons:
        first = {entry["reason"]: entry["name"] for entry in reversed(summary["left_out"])}
        common = reasons.most_common(REASONS_SHOWN)
        table(["Left out", "The first", "Why"], [[count, first[reason], reason] for reason, count in common])
    if reasons.total() > min(len(reasons), REASONS_SHOWN):
        print(f"{reasons.total()} are left out in all. --left-out FILE lists each one.")
    elif not reasons:
        print("\nNothing is left out.")
    for warning in summary["warnings"]:
        print(f"Warning: {plain(warning)}")
    if summary["contact_sheet"]:
        print(f"The pictures as the model will see them: {summary['contact_sheet']}")


def _values(column: dict[str, Any]) -> str:
    if "categories" in column:
        return ", ".join(f"{name} ({count})" for name, count in column["categories"].items())
    if "min" not in column:
        return "none"
    return f"{column['min']:g} to {column['max']:g}, median {column['median']:g} {column['unit'] or ''}"

"""`wardround diagnose`: sends images, folders of them, or a table's rows to a served model."""

import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import track

from wardround.client import DEFAULT_URL, Client
from wardround.diagnosis import Diagnosis, Problem, ServedModel
from wardround.errors import InputError
from wardround.intake.settings import TableIntake
from wardround.spreadsheet import csv_lines
from wardround_cli.listings import print_table
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json

app = typer.Typer()
CALLERS = 8
ROWS_PER_REQUEST = 1000
Result = tuple[str, Diagnosis | str]
"""A file's or row's name, and its diagnosis or what is wrong with it."""


@app.command()
def diagnose(
    model: Annotated[str, typer.Argument(help="The model's name.")],
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Images, folders, or CSV, xlsx or JSON rows.")],
    url: Annotated[str, typer.Option(envvar="WARDROUND_URL", help="Where `wardround serve` runs.")] = DEFAULT_URL,
    key: Annotated[str | None, typer.Option(envvar="WARDROUND_KEY", help="From `wardround key create`.")] = None,
    authority: Annotated[
        Path | None, typer.Option(envvar="WARDROUND_AUTHORITY", help="A PEM file to verify the server with.")
    ] = None,
    version: Annotated[int | None, typer.Option(help="In place of the stable one.", min=1)] = None,
    explain: Annotated[bool, typer.Option("--explain", help="With --json: heat maps, or columns' shares.")] = False,
    deadline: Annotated[float, typer.Option(envvar="WARDROUND_DEADLINE", help="Seconds for each request.")] = 120,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with each finding's probability.")] = False,
    as_json: JsonOption = False,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Send files to a served model. The exit status is 1 if any of them could not be read."""
    if as_csv and as_json:
        raise InputError("give only one of --csv and --json")
    if explain and not as_json:
        raise InputError("--explain needs --json")
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"there is no file or folder at {missing[0]}")
    issued = home / "inference" / "authority.pem"
    if authority is None and issued.exists() and url.startswith(("https://127.0.0.1", "https://localhost")):
        authority = issued
    with Client(url, key, authority=authority, deadline=deadline) as client:
        served = client.model(model, version)
        send = _send_rows if isinstance(served.inputs, TableIntake) else _send_images
        results = list(send(client, served, paths, {"version": version, "explain": explain}))
    if not results:
        raise InputError(f"there is nothing to diagnose in {paths[0]}")
    if as_json:
        print_json([{"file": name, **_document(result)} for name, result in results])
    elif as_csv:
        sys.stdout.writelines(csv_lines(_csv_rows(served, results)))
    else:
        print_table([("FILE", "FINDING", "CONFIDENCE", "NOTE"), *((name, *_cells(one)) for name, one in results)])
    if served.synthetic:
        print(f"{model} was trained on synthetic data: its answers say nothing about any patient.", file=sys.stderr)
    if failed := [(name, result) for name, result in results if isinstance(result, str)]:
        more = f" (and {len(failed) - 1} more)" if failed[1:] else ""
        raise InputError(f"{failed[0][0]}: {failed[0][1]}{more}")


def _send_images(client: Client, served: ServedModel, paths: list[Path], options: dict[str, Any]) -> Iterator[Result]:
    def listed(folder: Path) -> list[Path]:
        from wardround.intake.listing import list_images

        return list_images(folder)

    def send(file: Path) -> Result:
        name = str(file).encode(errors="replace").decode()
        try:
            return name, client.diagnose(served.name, file, **options)
        except (InputError, OSError) as error:
            return name, str(error)

    files = [file for path in paths for file in (listed(path) if path.is_dir() else [path])]
    with ThreadPoolExecutor(CALLERS) as callers:
        console = Console(stderr=True)
        quiet = len(files) < 50 or not console.is_terminal
        yield from track(callers.map(send, files), "Diagnosing", len(files), console=console, disable=quiet)


def _send_rows(client: Client, served: ServedModel, paths: list[Path], options: dict[str, Any]) -> Iterator[Result]:
    from wardround.intake.table_cases import read_rows

    assert isinstance(served.inputs, TableIntake)

    def send(batch: list[tuple[str, dict[str, object]]]) -> list[Result]:
        answers = client.diagnose_batch(served.name, [features for _, features in batch], **options)
        pairs = zip(batch, answers, strict=True)
        return [(name, answer.detail if isinstance(answer, Problem) else answer) for (name, _), answer in pairs]

    inputs = served.inputs
    rows = chain.from_iterable(
        _json_rows(path) if path.suffix.lower() == ".json" else read_rows(path, inputs) for path in paths
    )
    with ThreadPoolExecutor(2) as callers:
        yield from chain.from_iterable(callers.map(send, iter(lambda: list(islice(rows, ROWS_PER_REQUEST)), [])))


def _json_rows(path: Path) -> Iterator[tuple[str, dict[str, object]]]:
    """A row or a list of rows, alone or under `features` as the API takes them."""
    try:
        rows = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    rows = rows.get("features", rows) if isinstance(rows, dict) else rows
    for number, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
        if not isinstance(row, dict):
            raise InputError(f"{path}, row {number}: a row must be an object of column names and values")
        yield f"{path.name}, row {number}", row


def _document(result: Diagnosis | str) -> dict[str, Any]:
    return {"status": "error", "reason": result} if isinstance(result, str) else result.model_dump(exclude_unset=True)


def _csv_rows(served: ServedModel, results: list[Result]) -> Iterator[list[Any]]:
    fields = ("status", "label", "confidence", "reason", "model", "version", "synthetic", "id")
    yield ["file", *fields, *(f"probability_{label}" for label in served.labels.findings)]
    for name, result in results:
        document = _document(result)
        found = {finding["label"]: finding["probability"] for finding in document.get("findings", ())}
        yield [name, *map(document.get, fields), *map(found.get, served.labels.findings)]


def _cells(result: Diagnosis | str) -> tuple[str, str, str]:
    if isinstance(result, str):
        return "error", "", result
    if result.status == "abstained":
        return "abstained", "", result.reason or ""
    others = [one.label for one in result.findings if one.positive and one.label != result.label]
    return result.label or "", f"{result.confidence:.1%}", f"also {', '.join(others)}" if others else ""

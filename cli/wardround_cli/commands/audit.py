"""`wardround audit show | verify`."""

from typing import Annotated

import typer

from wardround_cli import local
from wardround_cli.listings import fields, print_table, when
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json

app = typer.Typer()


@app.command()
def show(
    subject: Annotated[str, typer.Argument(help="Only this model, member or key.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many of the newest entries.")] = 100,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Show who changed what, and when."""
    with local.registry(home) as registry:
        entries = page = registry.audit(limit, subject)
        while page and len(entries) < limit:
            page = registry.audit(limit - len(entries), subject, before=page[0].number)
            entries = page + entries
    if as_json:
        return print_json([fields(entry) for entry in entries])
    rows = [(e.number, when(e.at), f"{e.who} ({e.role})", e.action, e.subject, e.detail) for e in entries]
    print_table([("ENTRY", "WHEN (UTC)", "WHO", "ACTION", "SUBJECT", "DETAIL"), *rows])


@app.command()
def verify(home: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """Check that no entry was edited or removed. Exits with 1 if one was."""
    with local.registry(home) as registry:
        check = registry.verify_audit()
    if as_json:
        print_json({"ok": not check.faults, **fields(check)})
    elif check.faults:
        print("The audit log is NOT intact:", *check.faults, sep="\n  ")
    else:
        print(f"The audit log is intact: {check.entries:,} entries, ending in {check.head}")
    if check.faults:
        raise typer.Exit(1)

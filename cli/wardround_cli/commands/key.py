"""`wardround key create | list | revoke`."""

import sys
import time
from typing import Annotated

import typer

from wardround.errors import InputError
from wardround_cli import local
from wardround_cli.durations import seconds
from wardround_cli.listings import fields, print_table, when
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json

app = typer.Typer()


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Whose key it is, such as pacs-gateway.")],
    model: Annotated[list[str] | None, typer.Option(help="Only this model. Can be repeated.")] = None,
    rate: Annotated[float, typer.Option(min=0, help="Requests a second on each replica; 0 for no limit.")] = 0,
    expires: Annotated[
        str | None, typer.Option(help="How long it lasts, such as 90d. By default, until revoked.")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Make a key for the diagnostic API. It is shown once, and only its hash is stored."""
    models = [each.strip() for given in model or () for each in given.split(",")]
    life = seconds(expires, "--expires") if expires is not None else 0
    if expires is not None and not life:
        raise InputError("--expires must be above zero; leave it out for a key that lasts until it is revoked")
    with local.registry(home) as registry:
        known = {version.model for version in registry.versions(limit=1)} if models else set()
        secret = registry.create_key(name, models, rate, life)
    for each in sorted(set(models) - known):
        print(f"Note: there is no model named {each} yet.", file=sys.stderr)
    if as_json:
        return print_json({"name": name, "key": secret, "models": models, "rate": rate})
    print("Callers send this as `Authorization: Bearer KEY`. It cannot be shown again.", file=sys.stderr)
    print(secret)


@app.command("list")
def list_keys(home: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """List keys, without their secrets."""
    with local.registry(home) as registry:
        keys = registry.keys()
    states = ["revoked" if key.revoked else "expired" if 0 < key.expires < time.time() else "active" for key in keys]
    if as_json:
        return print_json([fields(key, "digest") | {"state": state} for key, state in zip(keys, states, strict=True)])
    rows = [
        (key.name, state, ", ".join(key.models) or "all", f"{key.rate:g}/s" if key.rate else "-", when(key.expires))
        for key, state in zip(keys, states, strict=True)
    ]
    print_table([("NAME", "STATE", "MODELS", "RATE", "EXPIRES (UTC)"), *rows] if rows else [["There are no keys."]])


@app.command()
def revoke(name: str, home: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """End a key. Replicas that can reach the registry refuse it within a second."""
    if name.startswith("wrk_"):
        raise InputError("give the key's name, from `wardround key list`, and not its secret")
    with local.registry(home) as registry:
        key = registry.revoke_key(name)
    print_json(fields(key, "digest")) if as_json else print(f"The key {name} is revoked.")

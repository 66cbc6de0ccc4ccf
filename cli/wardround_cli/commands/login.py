"""`wardround login`."""

import sys
from typing import Annotated

import typer

from wardround.errors import InputError
from wardround.files import write_atomically
from wardround.home import Home
from wardround.rpc.identity import PEOPLE, Role
from wardround_cli import local
from wardround_cli.listings import when
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json

app = typer.Typer()


@app.command()
def login(
    token: Annotated[
        str | None,
        typer.Argument(envvar="WARDROUND_TOKEN", help="From `wardround registry invite`; - reads standard input."),
    ] = None,
    address: Annotated[
        str, typer.Option(envvar="WARDROUND_REGISTRY", help="HOST:PORT, if the registry has another name from here.")
    ] = "",
    out: Annotated[bool, typer.Option("--logout", help="Forget the login, and use this home's own registry.")] = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Point this home's commands at a remote registry."""
    from wardround.rpc.certificates import new_key
    from wardround.rpc.tokens import enrol, read_token, secret_digest

    folder, file = Home(home).folder("client"), local.login_file(home)
    if out:
        for kept in (file, *(folder / f"{role}.json" for role in Role)):
            kept.unlink(missing_ok=True)
        return print_json({"logged_in": False}) if as_json else print("This home uses its own registry again.")
    if token is None:
        raise InputError("give the token that an admin made with `wardround registry invite NAME --role ROLE`")
    token = sys.stdin.read() if token == "-" else token
    parsed = read_token(token)
    if parsed.role == Role.SITE:
        raise InputError("this token is for a site; use `wardround site join`")
    # The key is kept before the token is spent on it, so that an interrupted login can be run again.
    pending = folder / f"pending-{secret_digest(parsed.secret)[:16]}.key"
    if not pending.exists():
        write_atomically(pending, new_key().encode())
    credentials = enrol(token, address, pending.read_text())
    credentials.save(file)
    pending.unlink()
    who = credentials.identity
    until = when(credentials.expires) if who.role in PEOPLE else None
    if as_json:
        return print_json({"name": who.name, "role": who.role, "address": credentials.address, "expires": until})
    print(f"Logged in to {credentials.address} as {who.name} ({who.role})" + (f" until {until} UTC." if until else "."))

"""`wardround registry run | invite | members | revoke`."""

import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from wardround.home import Home
from wardround.rpc.identity import Credentials, Role
from wardround_cli import local
from wardround_cli.durations import seconds
from wardround_cli.listings import fields, print_table, when
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json

app = typer.Typer()

DatabaseOption = Annotated[
    str | None,
    typer.Option(envvar="WARDROUND_DATABASE_URL", help="postgresql://USER:PASSWORD@HOST/NAME. By default, SQLite."),
]
ObjectsOption = Annotated[
    str | None,
    typer.Option(envvar="WARDROUND_OBJECTS_URL", help="s3://BUCKET/PREFIX. By default, a folder in the home."),
]


@app.command()
def run(
    host: Annotated[
        str, typer.Option(envvar="WARDROUND_REGISTRY_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="WARDROUND_REGISTRY_PORT", min=0, max=65534, help="0 for any.")] = 7450,
    enrolment_port: Annotated[
        int | None,
        typer.Option(
            envvar="WARDROUND_ENROLMENT_PORT", min=0, max=65535, help="For logins. By default, the next port."
        ),
    ] = None,
    advertise: Annotated[
        str | None,
        typer.Option(
            envvar="WARDROUND_ADVERTISE", help="The HOST for tokens; or HOST:PORT, where a gateway routes both ports."
        ),
    ] = None,
    metrics_port: Annotated[
        int | None, typer.Option(envvar="WARDROUND_METRICS_PORT", min=0, max=65535, help="For /metrics and health.")
    ] = None,
    database_url: DatabaseOption = None,
    objects_url: ObjectsOption = None,
    keep_days: Annotated[
        float | None, typer.Option(envvar="WARDROUND_KEEP_DAYS", help="How long diagnoses are kept. By default, 90.")
    ] = None,
    follow: Annotated[
        Path | None, typer.Option(envvar="WARDROUND_FOLLOW", help="A site's credentials, to follow its hub.")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Run a registry with no aggregator, until it is stopped."""
    from wardround.logs import configure_logs
    from wardround.rpc.registry import Registry
    from wardround_cli.foreground import stop_event
    from wardround_registry.monitoring import Monitor
    from wardround_registry.settings import Settings

    configure_logs("registry")
    stop = stop_event()
    folder, monitor = Home(home).folder("registry"), Monitor()
    settings = Settings.load(folder, database_url=database_url, objects_url=objects_url, keep_days=keep_days)
    hub = Registry(Credentials.load(follow), keep=lambda renewed: renewed.save(follow)) if follow else None
    bound = f"[{host}]" if ":" in host else host
    doors = {
        "listen": f"{bound}:{port}",
        "enrol": f"{bound}:{(port and port + 1) if enrolment_port is None else enrolment_port}",
    }
    with ExitStack() as stack:
        server = stack.enter_context(
            local.hosted(home, follow=hub, settings=settings, observe=monitor.observe, **doors)
        )
        name = advertise or (socket.getfqdn() if host in ("0.0.0.0", "::") else bound)
        public = [f"{name}:{each.rpartition(':')[2]}" for each in (server.address, server.enrolment_address)]
        if name.rpartition(":")[2].isdecimal() and ":" in name:
            public = [name, name]
        server.advertise(*public)
        if metrics_port is not None:
            opened = stack.enter_context(monitor.serving(server.store, host, metrics_port))
            print(f"Metrics and health are on port {opened}.")
        print(f"The registry is at {public[0]}, and takes logins at {public[1]}.", flush=True)
        stop.wait()


@app.command()
def invite(
    name: Annotated[str, typer.Argument(help="A person's name or email address, or a name for a service.")],
    role: Annotated[
        str, typer.Option(help="viewer, study-lead, operator or admin; or inference, clinic, aggregator or trainer.")
    ] = "viewer",
    expires: Annotated[str, typer.Option(help="How long the token can be used, once.")] = "3d",
    lasts: Annotated[str, typer.Option(help="How long a person stays logged in.")] = "30d",
    address: Annotated[str, typer.Option(help="The hub's HOST:PORT, if not the one that it advertises.")] = "",
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Make a token with which a person or a service logs in."""
    role = "-".join(role.lower().replace("_", " ").split())
    with local.registry(home) as registry:
        lives = seconds(expires, "--expires"), seconds(lasts, "--lasts")
        token = registry.invite(name, Role.LEAD if role == "lead" else role, *lives, address)
    if as_json:
        return print_json({"name": name, "role": role, "token": token})
    print(f"Send this privately. {name} runs `wardround login TOKEN` with it, once, within {expires}.", file=sys.stderr)
    print(token)


@app.command()
def members(home: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """List the people, services and sites that have been invited."""
    with local.registry(home) as registry:
        found = registry.members()
    if as_json:
        return print_json([fields(member, "public_key") for member in found])
    rows = [(each.name, each.role, each.state, when(each.joined), when(each.expires)) for each in found]
    print_table(
        [("NAME", "ROLE", "STATE", "JOINED (UTC)", "EXPIRES (UTC)"), *rows] if rows else [["Nobody is invited."]]
    )


@app.command()
def revoke(name: str, home: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """End a member's logins and tokens at once, with the services that they started."""
    with local.registry(home) as registry:
        member = registry.revoke(name)
    print_json(fields(member, "public_key")) if as_json else print(f"{name} is revoked.")

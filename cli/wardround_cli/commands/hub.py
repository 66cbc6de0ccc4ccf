"""`wardround hub run | invite | members | revoke`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from wardround.errors import NotFoundError
from wardround.home import Home
from wardround.rpc.identity import Role
from wardround_cli import local
from wardround_cli.durations import seconds
from wardround_cli.listings import print_table
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json
from wardround_cli.terminal import answer, say

if TYPE_CHECKING:
    from wardround.rpc.v1.registry_pb2 import Member

app = typer.Typer()

SiteName = Annotated[str, typer.Argument(metavar="SITE", help="The site's name at this hub.")]
MetricsHost = Annotated[str, typer.Option(envvar="WARDROUND_METRICS_HOST", help="Where to serve /metrics.")]
MetricsPort = Annotated[
    int | None, typer.Option(envvar="WARDROUND_METRICS_PORT", min=1, max=65535, help="Serve /metrics on this port.")
]


@app.command()
def run(
    advertise: Annotated[
        str | None,
        typer.Option(envvar="WARDROUND_HUB_ADVERTISE", metavar="HOST[:PORT]", help="The address that sites dial."),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(
            envvar="WARDROUND_HUB_HOST",
            show_default="every address with --advertise, or else 127.0.0.1",
            help="Where to listen.",
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(envvar="WARDROUND_HUB_PORT", min=0, max=65535, help="The one public port.")
    ] = 7443,
    metrics_host: MetricsHost = "127.0.0.1",
    metrics_port: MetricsPort = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Run the registry and the aggregator behind one port. Open studies carry on."""
    from wardround.logs import configure_logs
    from wardround_cli.foreground import run_until_stopped
    from wardround_cli.hub import run_hub

    def ready(address: str) -> None:
        answer(json, {"address": address}, f"The hub is at {address}. Invite a site with: wardround hub invite NAME")

    configure_logs("hub")
    host = host or ("0.0.0.0" if advertise else "127.0.0.1")
    run_until_stopped(run_hub(Home(home), host, port, advertise, ready, (metrics_host, metrics_port)))


@app.command()
def invite(
    site: SiteName,
    valid: Annotated[str, typer.Option(help="How long the token can be used, such as 12h.")] = "3d",
    address: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="What the site dials, if not the advertised address.")
    ] = "",
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Make a token with which one site can join, once."""
    with local.registry(home) as registry:
        token = registry.invite(site, Role.SITE, valid_seconds=seconds(valid, "--valid"), address=address)
    if json:
        print_json({"site": site, "token": token})
    else:
        say(
            f"Send this to {site} by a channel that you trust. It works once, within {valid}.",
            "",
            f"wardround site join {token}",
        )


@app.command()
def members(home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """List the sites, with the fingerprints of their keys."""
    with local.registry(home) as registry:
        sites = [_row(member) for member in registry.members() if member.role == Role.SITE]
    if json:
        print_json(sites)
    elif sites:
        print_table([["SITE", "STATE", "EXPIRES", "KEY"], *([cell or "-" for cell in site.values()] for site in sites)])
    else:
        say("No site has been invited. Run: wardround hub invite NAME")


@app.command()
def revoke(site: SiteName, home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """Cut a site off at once, or cancel its invitation. Its open studies end."""
    with local.registry(home) as registry:
        if not any(member.name == site and member.role == Role.SITE for member in registry.members()):
            raise NotFoundError(f"{site!r} is not a site of this hub; see: wardround hub members")
        revoked = _row(registry.revoke(site))
    answer(json, revoked, f"{site} is revoked.")


def _row(member: "Member") -> dict[str, str | None]:
    from wardround.federation.attest import fingerprint

    expires = datetime.fromtimestamp(member.expires, UTC).isoformat(timespec="seconds") if member.expires else None
    key = fingerprint(member.public_key) if member.public_key else None
    return {"site": member.name, "state": member.state, "expires": expires, "key": key}

"""`wardround site join | run | backup | restore`, and the rest of the group."""

from pathlib import Path
from typing import Annotated

import typer

from wardround.home import Home
from wardround_cli.commands import site_holdings, site_studies
from wardround_cli.commands.hub import MetricsHost, MetricsPort
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption
from wardround_cli.terminal import answer
from wardround_trainer.folder import SiteFolder

app = typer.Typer()
app.add_typer(site_holdings.app)
app.add_typer(site_studies.app)

Proxy = Annotated[
    str | None,
    typer.Option(
        envvar="WARDROUND_PROXY",
        metavar="http://HOST:PORT",
        show_default="HTTPS_PROXY",
        help="An HTTP proxy, which is remembered. 'none' forgets it.",
    ),
]


@app.command()
def join(
    token: Annotated[str, typer.Argument(envvar="WARDROUND_TOKEN", help="From `wardround hub invite`.")],
    address: Annotated[
        str, typer.Option(envvar="WARDROUND_HUB", metavar="HOST:PORT", help="The hub, if it has another address here.")
    ] = "",
    proxy: Proxy = None,
    again: Annotated[bool, typer.Option("--again", help="Join anew after being revoked or expiring.")] = False,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Make this site's key, and enrol it at the hub."""
    from wardround.federation.attest import key_fingerprint
    from wardround_trainer import joining

    folder = SiteFolder(Home(home).folder("site"))
    joining.remember_proxy(folder, proxy)
    credentials = joining.join(folder, token, address, again)
    site, key = credentials.identity.name, key_fingerprint(credentials)
    answer(
        json,
        {"site": site, "hub": credentials.address, "key": key},
        f"Joined {credentials.address} as {site}.",
        f"Tell the other sites this key's fingerprint yourself, not through the hub: {key}",
        "Next: wardround site add-dataset NAME PATH, and wardround site run",
    )


@app.command()
def run(
    proxy: Proxy = None,
    metrics_host: MetricsHost = "127.0.0.1",
    metrics_port: MetricsPort = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Run the trainer, and a registry that follows the hub's. It only dials out."""
    from wardround.logs import configure_logs
    from wardround_cli.foreground import run_until_stopped
    from wardround_cli.site import run_site
    from wardround_trainer.joining import remember_proxy

    folder = SiteFolder(Home(home).folder("site"))
    site, hub = folder.credentials().identity.name, folder.credentials().address
    remember_proxy(folder, proxy)

    def ready() -> None:
        answer(
            json, {"site": site, "hub": hub}, f"{site} is dialling {hub}. See its offers with: wardround site studies"
        )

    configure_logs("site")
    run_until_stopped(run_site(Home(home), ready, (metrics_host, metrics_port)))


@app.command()
def backup(file: Path, home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """Save the site's key, policy, datasets' settings, approvals, privacy budget and release log."""
    from wardround_trainer.backup import back_up

    made = back_up(SiteFolder(Home(home).folder("site")), file).made
    answer(
        json,
        {"file": str(file), "made": made.isoformat()},
        f"Wrote {file}. It holds this site's private key, so keep it as you would a password.",
    )


@app.command()
def restore(file: Path, home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """Bring back what `site backup` saved. Privacy budget that was spent since is never given back."""
    from wardround_trainer import backup

    folder = SiteFolder(Home(home).folder("site"))
    restored, doubts = backup.restore(folder, file), folder.ledger().unsettled
    site = restored.credentials.identity.name
    unsettled = [name for name, source in folder.settings().datasets.items() if source.path in doubts]
    answer(
        json,
        {"site": site, "made": restored.made.isoformat(), "unsettled": unsettled},
        f"Restored {site} from {restored.made:%Y-%m-%d %H:%M} UTC.",
        *(
            f"{name}: privacy spent since then is unknown, so a budget on it allows no study until you run: "
            f"wardround site policy --dataset {name} --spent-since-backup EPSILON"
            for name in unsettled
        ),
    )

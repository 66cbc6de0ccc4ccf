"""`wardround clinic run | token | reset-password | secret | simulate`."""

import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wardround.errors import NotFoundError, RefusedError
from wardround.home import Home
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, setting
from wardround_cli.terminal import answer, say
from wardround_cli.tls_options import NoTlsOption, TlsCertOption, TlsKeyOption, TlsNamesOption

if TYPE_CHECKING:
    from wardround_clinic.clinic import Clinic

app = typer.Typer()


_option = partial(setting, group="clinic-")
DatabaseOption = Annotated[str | None, _option("database", "A postgresql:// URL.", show_default="SQLite in the home")]
PrefixOption = Annotated[str, _option("mqtt-prefix", "The first level of every MQTT topic.")]
_FILE: dict[str, Any] = {"exists": True, "dir_okay": False}


@app.command()
def run(
    host: Annotated[str, _option("host", "Beyond loopback, the clinic needs TLS.")] = "127.0.0.1",
    port: Annotated[int, _option("port", "0 picks a free port.", min=0, max=65535)] = 8080,
    inference_url: Annotated[str, _option("inference-url", "Where inference is.")] = "http://127.0.0.1:8501",
    inference_key: Annotated[str | None, _option("inference-key", "From `wardround key create`.")] = None,
    inference_authority: Annotated[
        Path | None, _option("inference-authority", "PEM that verifies it.", **_FILE)
    ] = None,
    webhook_url: Annotated[str | None, _option("webhook-url", "Where to post alerts.")] = None,
    webhook_secret: Annotated[str | None, _option("webhook-secret", "Signs them. See `clinic secret`.")] = None,
    mqtt_url: Annotated[str | None, _option("mqtt-url", "The broker: mqtts://USER:PASSWORD@HOST:PORT.")] = None,
    mqtt_prefix: PrefixOption = "wardround",
    platform_authority: Annotated[
        Path | None, _option("platform-authority", "PEM that verifies the webhook and the broker.", **_FILE)
    ] = None,
    idle_minutes: Annotated[int, _option("idle-minutes", "Sign out after this long unused.", min=1)] = 30,
    secure_cookies: Annotated[bool, _option("secure-cookies", "With --no-tls behind a proxy that ends TLS.")] = False,
    trainer_credentials: Annotated[
        Path | None, _option("trainer-credentials", "With which fine-tuning publishes, if not the home's.", **_FILE)
    ] = None,
    database: DatabaseOption = None,
    tls_cert: TlsCertOption = None,
    tls_key: TlsKeyOption = None,
    tls_name: TlsNamesOption = None,
    no_tls: NoTlsOption = False,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Serve the clinic's pages, take vital signs and send alerts."""
    import uvloop

    from wardround.logs import configure_logs
    from wardround.rpc.identity import Role
    from wardround.web.listening import bind, stop_on_signals
    from wardround.web.tls import choose_tls
    from wardround_cli import local
    from wardround_cli.clinic_site import HomeSite
    from wardround_cli.clinic_story import greeting
    from wardround_clinic.accounts import setup_token
    from wardround_clinic.clinic import Clinic
    from wardround_clinic.server import running
    from wardround_clinic.settings import Settings

    configure_logs("clinic")
    settings = Settings(
        folder=Home(home).folder("clinic"),
        database=database,
        inference_url=inference_url,
        inference_key=inference_key,
        inference_authority=inference_authority,
        webhook_url=webhook_url,
        webhook_secret=webhook_secret,
        mqtt_url=mqtt_url,
        mqtt_prefix=mqtt_prefix,
        platform_authority=platform_authority,
        no_tls=no_tls,
        secure_cookies=secure_cookies,
        idle_minutes=idle_minutes,
    )
    with ExitStack() as stack:
        issue = stack.enter_context(local.registry(home, Role.CLINIC)).issue_for_hosts if tls_name else None
        tls = choose_tls(host, settings.folder, tls_cert, tls_key, tls_name or (), no_tls, issue)
        listener = stack.enter_context(bind(host, port, "--port"))
        clinic = Clinic(settings, stack.enter_context(HomeSite(home, trainer_credentials)))
        stack.callback(clinic.database.close)

        async def serve() -> None:
            stop = stop_on_signals()
            async with running(clinic, listener, tls) as url:
                authority = str(tls.authority.resolve()) if tls and tls.authority else None
                opened = {"clinic": url, "setup_token": setup_token(clinic), "authority": authority}
                answer(json, opened, *greeting(opened))
                await stop.wait()

        uvloop.run(serve())


@app.command()
def token(database: DatabaseOption = None, home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """Print the one-time token that makes the first administrator."""
    from wardround_clinic.accounts import setup_token

    if (found := setup_token(_existing(home, database))) is None:
        raise RefusedError(
            "this clinic has an administrator. For a lost password: wardround clinic reset-password NAME"
        )
    answer(json, {"setup_token": found}, found)


@app.command()
def reset_password(
    name: str, database: DatabaseOption = None, home: HomeOption = DEFAULT_HOME, json: JsonOption = False
) -> None:
    """Give an account a temporary password, and lift its wait after failed sign-ins."""
    from wardround_clinic import accounts, sessions

    clinic = _existing(home, database)
    password = accounts.reset_password(clinic, name)
    sessions.forgive(clinic, name)
    answer(json, {"name": name, "password": password}, f"The temporary password of {name} is: {password}")


@app.command()
def secret(home: HomeOption = DEFAULT_HOME, json: JsonOption = False) -> None:
    """Print a new secret for --webhook-secret. The host platform needs the same one."""
    from wardround_clinic.alerts.webhook import new_webhook_secret

    made = new_webhook_secret()
    answer(json, {"secret": made}, made)


@app.command()
def simulate(
    key: Annotated[str, _option("device-key", "The key of a device that is attached to a synthetic patient.")],
    url: Annotated[
        str, _option("url", "The clinic's http(s) URL, or its broker's mqtt(s) URL.")
    ] = "http://127.0.0.1:8080",
    device: Annotated[str, _option("device", "The device's name, for MQTT.")] = "",
    seconds: Annotated[int, _option("seconds", "How long to send, once a second.", min=1)] = 60,
    stable: Annotated[bool, _option("stable", "Stay well, and do not decline in the second half.")] = False,
    seed: Annotated[int, _option("seed", "For the noise.")] = 0,
    authority: Annotated[Path | None, _option("authority", "PEM that verifies the URL.", **_FILE)] = None,
    mqtt_prefix: PrefixOption = "wardround",
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Act as a bedside monitor, with synthetic vital signs. Never use it on a real patient's record."""
    from wardround_clinic.simulator import course, sender

    stored, began = 0, time.time()
    with sender(url, key, device, mqtt_prefix, authority) as send:
        for second, moment in enumerate(course(began, began + seconds, 1, not stable, seed)):
            time.sleep(max(began + second - time.time(), 0))
            receipt = send([moment])
            if receipt["rejected"]:
                raise RefusedError(f"the clinic rejected a reading: {receipt['rejected'][0]['reason']}")
            stored += receipt["stored"]
            if not json:
                say("  ".join(f"{sign} {value}" for sign, value in moment.items() if sign != "time"))
    answer(json, {"stored": stored}, f"The clinic stored {stored} synthetic readings.")


def _existing(home: Path, database: str | None) -> "Clinic":
    from wardround_clinic.clinic import Clinic
    from wardround_clinic.settings import Settings

    if not (home / "clinic" / "clinic.db").exists() and not database:
        raise NotFoundError(f"no clinic has run in {home}; start one with `wardround up`, or give --home")
    return Clinic(Settings(Home(home).folder("clinic"), database))

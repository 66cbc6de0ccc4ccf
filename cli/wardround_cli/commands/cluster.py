"""`wardround cluster gateway | aggregator | steward | trainer | training-job | load | check`."""

import asyncio
import signal
import socket
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import InputError, UnavailableError
from wardround.home import Home
from wardround.logs import configure_logs
from wardround_cli.foreground import run_until_stopped, stop_event
from wardround_cli.options import DEFAULT_HOME, HomeOption, print_json, setting

app = typer.Typer()


Host = Annotated[str, setting("host", "The address to listen on.")]
Port = Annotated[int, setting("port", "The port to listen on.", min=1, max=65535)]
MetricsPort = Annotated[int, setting("metrics-port", "For /metrics.", min=1, max=65535)]
Url = Annotated[str, setting("url", "The inference Service.")]
Authority = Annotated[Path | None, setting("authority", "PEM that verifies it.", exists=True, dir_okay=False)]


@app.command()
def gateway(
    registry: Annotated[str, setting("registry", "HOST:PORT.")],
    enrolment: Annotated[str, setting("enrolment", "HOST:PORT.")],
    aggregator: Annotated[str, setting("aggregator", "HOST:PORT.")],
    host: Host = "127.0.0.1",
    port: Port = 7443,
) -> None:
    """Be the hub's one public port. It routes by TLS server name, and holds no key."""
    from wardround.rpc.tls import server_name
    from wardround_aggregator.gateway import gateway

    routes = {
        server_name("registry"): registry,
        server_name("enrolment"): enrolment,
        server_name("aggregator"): aggregator,
    }
    with gateway(host, port, routes):
        stop_event().wait()


@app.command()
def aggregator(
    host: Host = "127.0.0.1", port: Port = 7444, metrics_port: MetricsPort = 9090, home: HomeOption = DEFAULT_HOME
) -> None:
    """Run the aggregator alone, on the registry that WARDROUND_REGISTRY and WARDROUND_CREDENTIALS name."""
    from wardround.federation.watching import metrics_served
    from wardround.rpc.identity import Role
    from wardround.web.listening import address
    from wardround_aggregator import metrics
    from wardround_aggregator.app import aggregator
    from wardround_aggregator.conduct import conduct_with
    from wardround_cli import local

    async def run() -> None:
        with local.registry(home, Role.AGGREGATOR) as registry:
            registry.patience = 30  # the two pods may be starting together
            async with aggregator(
                Home(home).folder("aggregator"), registry, conduct_with(registry), address(host, port)
            ):
                with metrics_served(metrics.REGISTRY, host, metrics_port):
                    await asyncio.Event().wait()

    configure_logs("aggregator")
    run_until_stopped(run())


@app.command()
def steward(
    config_map: Annotated[str, setting("config-map", "The ConfigMap that the chart made from its values.")],
    registry: Annotated[str, setting("registry", "The registry in this pod.")] = "127.0.0.1:7450",
    host: Host = "127.0.0.1",
    metrics_port: MetricsPort = 9091,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Beside a registry: fill the services' Secrets, and deploy the versions that the values name."""
    from dataclasses import replace

    from wardround.federation.watching import metrics_served
    from wardround.kubernetes import Namespace
    from wardround.rpc.identity import Credentials
    from wardround.rpc.registry import Registry
    from wardround_cli.pods.steward import METRICS, Steward

    configure_logs("steward")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    namespace, owner = Namespace.own(), home / "registry" / "owner.json"
    with metrics_served(METRICS, host, metrics_port):
        # Of several registries on one database, only the first has a steward at work, so that no two make a key.
        while not (socket.gethostname().endswith("-0") and owner.exists()):
            time.sleep(0.2)
        with Registry(replace(Credentials.load(owner), address=registry)) as client:
            Steward(client, namespace).keep(config_map)


@app.command()
def trainer(
    values: Annotated[Path, setting("values", "What the chart made from its values.", exists=True, dir_okay=False)],
    token: Annotated[str, setting("token", "An invitation, used only if the site has not joined.")] = "",
    host: Host = "127.0.0.1",
    metrics_port: MetricsPort = 9090,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Join the hub if need be, and train: here, or in a Job on the nearest node that fits."""
    from wardround.federation.watching import metrics_served
    from wardround.kubernetes import Namespace
    from wardround_cli.pods.site import Values, keep_membership, settle_in
    from wardround_trainer import edge, metrics
    from wardround_trainer.app import train
    from wardround_trainer.folder import SiteFolder
    from wardround_trainer.placement import Placer
    from wardround_trainer.work import study_work

    configure_logs("trainer")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    folder, wanted, namespace = SiteFolder(Home(home).folder("site")), Values.read(values), Namespace.own()
    settle_in(folder, wanted, token)

    async def work() -> None:
        if wanted.placement:
            await edge.stand_by(folder, study_work, Placer(namespace, wanted.placement))
        else:
            with await edge.take(folder):
                await train([folder], study_work)

    async def run() -> None:
        await asyncio.gather(work(), keep_membership(folder, namespace, wanted.secret))

    with metrics_served(metrics.REGISTRY, host, metrics_port):
        run_until_stopped(run())


@app.command()
def training_job(host: Host = "127.0.0.1", metrics_port: MetricsPort = 9090, home: HomeOption = DEFAULT_HOME) -> None:
    """Train until no approved study is open. A trainer that places its work starts this."""
    from wardround.federation.watching import metrics_served
    from wardround_trainer import edge, metrics
    from wardround_trainer.folder import SiteFolder
    from wardround_trainer.work import study_work

    configure_logs("trainer")
    with metrics_served(metrics.REGISTRY, host, metrics_port):
        run_until_stopped(edge.work_off(SiteFolder(Home(home).folder("site")), study_work))


@app.command()
def load(
    model: Annotated[str, setting("model", "An image model.")],
    url: Url,
    grpc_address: Annotated[str, setting("grpc-address", "The headless Service, as HOST:PORT.")],
    key: Annotated[str, setting("key", "For the diagnostic API.")] = "none",
    authority: Authority = None,
    data: Annotated[
        Path | None, setting("data", "A folder of images.", exists=True, show_default="synthetic phantoms")
    ] = None,
    callers: Annotated[int, setting("callers", "For each protocol.", min=1, max=256)] = 4,
    rate: Annotated[float, setting("rate", "Requests a second, for each protocol.", min=0.01)] = 20,
    seconds: Annotated[float, setting("seconds", "SIGTERM ends it sooner.", min=1)] = 60,
    feed_rollouts: Annotated[
        bool, setting("feed-rollouts", "Let this traffic count for or against a rollout.")
    ] = False,
) -> None:
    """Send steady load over REST and gRPC, print the figures as JSON, and fail if any request did."""
    from wardround.client import Client
    from wardround.intake.listing import list_images
    from wardround.study.phantom import phantom_file
    from wardround_cli.pods.load import Target, run_load

    stop = stop_event()
    paths = list_images(data) if data else []
    files = [path.read_bytes() for path in paths[:: len(paths) // 200 + 1]]
    if not data:
        files = [phantom_file(20_000 + seed, seed % 2 == 1, 256, "JPEG") for seed in range(40)]
    if not files:
        raise InputError(f"{data} holds no images")
    with Client(url, key, authority=authority) as client:
        stable = client.model(model).version
    print(f"Sending {len(files)} images to {model}.", file=sys.stderr)
    target = Target(url, grpc_address, key, authority, model, 0 if feed_rollouts else stable)
    print_json(figures := run_load(target, files, callers, rate, seconds, stop))
    if any(each["failed"] for each in figures.values()):
        raise typer.Exit(1)


@app.command()
def check(
    url: Annotated[list[str] | None, setting("url", "A URL that must answer 200. Repeatable.")] = None,
    locked: Annotated[str | None, setting("locked", "A URL that must ask for a key.")] = None,
    hub: Annotated[str | None, setting("hub", "A gateway behind which all three services must answer.")] = None,
    authority: Authority = None,
) -> None:
    """What `helm test` runs."""
    import ssl

    import httpx

    from wardround.rpc.tls import server_name

    trust = ssl.create_default_context(cafile=authority)
    trust.set_alpn_protocols(["h2"] if hub else ["http/1.1"])
    for where, status in [*((each, 200) for each in url or ()), *([(locked, 401)] if locked else [])]:
        try:
            answer = httpx.get(where, verify=trust)
        except httpx.HTTPError as error:
            raise UnavailableError(f"cannot reach {where}: {error}") from None
        if answer.status_code != status:
            raise UnavailableError(f"{where} answered {answer.status_code}, and not {status}: {answer.text}")
        print(f"{where} answers {status}.")
    for name in map(server_name, ("registry", "enrolment", "aggregator") if hub else ()):  # type: ignore[arg-type]
        host, _, port = str(hub).rpartition(":")
        try:
            with socket.create_connection((host, int(port)), 10) as plain:
                trust.wrap_socket(plain, server_hostname=name).close()
        except OSError as error:
            raise UnavailableError(f"{name} does not answer at {hub}: {error}") from None
        print(f"{name} answers at {hub}, with a certificate from the hub's authority.")

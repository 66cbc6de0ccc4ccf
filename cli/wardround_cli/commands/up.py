"""`wardround up`: the hub, inference and the clinic, as three processes on one home."""

import signal
import time
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from wardround.errors import InputError, UnavailableError
from wardround.home import Home
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption
from wardround_cli.terminal import answer
from wardround_cli.tethered import child, ready

app = typer.Typer()

HUB_PORT = 7443
# The clinic may face the ward, but the inference that it calls stays on loopback.
_LOOPBACK_ONLY = dict.fromkeys(("WARDROUND_TLS_CERT", "WARDROUND_TLS_KEY", "WARDROUND_TLS_NAME"), "")


def _port(name: str, what: str) -> object:
    return typer.Option(envvar=f"WARDROUND_{name}_PORT", min=0, max=65535, help=f"For {what}. 0 picks a free port.")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def up(
    context: typer.Context,
    http_port: Annotated[int, _port("HTTP", "inference's REST API")] = 8501,
    grpc_port: Annotated[int, _port("GRPC", "inference's gRPC API")] = 8500,
    clinic_port: Annotated[int, _port("CLINIC", "the clinic")] = 8080,
    hub_port: Annotated[int | None, _port("HUB", f"the hub; by default {HUB_PORT}, or a free one")] = None,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Run the hub, inference and the clinic on this machine. Any other option goes to `clinic run`.

    In a home that has joined a hub, the site's trainer runs in the hub's place.
    """
    import argon2  # noqa: F401 (says which extra is missing before anything starts)

    from wardround.web.listening import bind
    from wardround_cli.clinic_story import greeting
    from wardround_trainer.folder import SiteFolder

    with ExitStack() as trial:
        # All at once, so that two options that name one port are caught too.
        ports = {
            "--http-port": http_port,
            "--grpc-port": grpc_port,
            "--clinic-port": clinic_port,
            "--hub-port": hub_port or 0,
        }
        found = {
            option: trial.enter_context(bind("127.0.0.1", port, option)).getsockname()[1]
            for option, port in ports.items()
        }
        if hub_port is None:
            with suppress(InputError), bind("127.0.0.1", HUB_PORT, "--hub-port"):
                found["--hub-port"] = HUB_PORT
    joined = SiteFolder(Home(home).folder("site")).credentials_file.exists()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        first = ("site", "run") if joined else ("hub", "run", "--port", found["--hub-port"])
        hub = stack.enter_context(child(*first, "--home", home))
        federation = ready(hub, f"the {first[0]}")
        serve = (
            "serve",
            "--host",
            "127.0.0.1",
            "--http-port",
            found["--http-port"],
            "--grpc-port",
            found["--grpc-port"],
        )
        inference = stack.enter_context(child(*serve, "--no-access-log", "--home", home, variables=_LOOPBACK_ONLY))
        served = ready(inference, "inference")
        run = ("clinic", "run", "--port", found["--clinic-port"], "--inference-url", served["http"], *context.args)
        clinic = stack.enter_context(child(*run, "--home", home))
        opened = ready(clinic, "the clinic")
        address = federation.get("address") or federation["hub"]
        answer(
            json,
            {"hub": address, **served, **opened},
            f"The hub is at {address}",
            f"Inference is at {served['http']} (REST) and {served['grpc']} (gRPC)",
            f"Models: {', '.join(served['models']) or 'none yet; `wardround simulate` trains one'}",
            *greeting(opened),
            "Ctrl-C stops all of it.",
        )
        while True:
            for what, process in ((f"the {first[0]}", hub), ("inference", inference), ("the clinic", clinic)):
                if process.poll() is not None:
                    raise UnavailableError(
                        f"{what} stopped with status {process.returncode}, so the rest was stopped too"
                    )
            time.sleep(0.2)

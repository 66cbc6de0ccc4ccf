"""`wardround serve`: the inference service, on a home's deployments or on bundle files."""

import os
import sys
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardround.addresses import is_loopback
from wardround.cores import usable_cores
from wardround.errors import InputError
from wardround.home import Home
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json, setting
from wardround_cli.tls_options import NoTlsOption, TlsCertOption, TlsKeyOption, TlsNamesOption
from wardround_inference.launch import launch_all

if TYPE_CHECKING:
    from wardround_inference.handler import Handler

app = typer.Typer()


class Runtime(StrEnum):
    ONNX = "onnx"
    CUDA = "cuda"
    TFLITE = "tflite"


@app.command()
def serve(
    bundle: Annotated[
        list[Path] | None, setting("bundle", "Serve this file in place of the home's deployments. Repeatable.")
    ] = None,
    host: Annotated[str, setting("host", "Beyond loopback, callers need a key and TLS.")] = "127.0.0.1",
    http_port: Annotated[int, setting("http-port", "0 picks a free port.", min=0, max=65535)] = 8501,
    grpc_port: Annotated[int, setting("grpc-port", "0 picks a free port.", min=0, max=65535)] = 8500,
    trust: Annotated[list[str] | None, setting("trust", "A signer's fingerprint to accept. Repeatable.")] = None,
    runtime: Annotated[Runtime, setting("runtime", "ONNX Runtime on the CPU or a GPU, or LiteRT.")] = Runtime.ONNX,
    threads: Annotated[int | None, setting("threads", "Cases scored at once.", min=1, show_default="cores")] = None,
    queue: Annotated[int | None, setting("queue", "Cases that may wait.", min=1, show_default="64 a thread")] = None,
    require_key: Annotated[bool, setting("require-key", "Ask for a key on loopback too.")] = False,
    no_auth: Annotated[bool, setting("no-auth", "Ask for no key, even beyond this machine.")] = False,
    tls_cert: TlsCertOption = None,
    tls_key: TlsKeyOption = None,
    tls_name: TlsNamesOption = None,
    no_tls: NoTlsOption = False,
    access_log: Annotated[bool, setting("access-log/--no-access-log", "Log a line for each request.")] = True,
    linger: Annotated[float, setting("linger", "Seconds to go on answering after SIGTERM.", min=0)] = 0,
    grpc_connection_seconds: Annotated[
        int, setting("grpc-connection-seconds", "Clients reconnect this often, and so spread.", min=1, max=10**6)
    ] = 60,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Serve models over REST and gRPC: the native API, TF Serving's, and the Open Inference Protocol."""
    if require_key and no_auth:
        raise InputError("give only one of --require-key and --no-auth")
    with ExitStack() as stack:
        # First of all, so that the workers' imports and ours run side by side.
        workers = launch_all(threads or usable_cores(), [path.resolve() for path in bundle or ()])
        for worker in workers:
            stack.callback(worker.process.kill)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

        import uvloop

        from wardround.logs import configure_logs
        from wardround.rpc.identity import Role
        from wardround.web.listening import bind
        from wardround.web.tls import choose_tls
        from wardround_cli import local
        from wardround_inference import server

        configure_logs("inference")
        keys = require_key or not (no_auth or is_loopback(host))
        # Bundle files on loopback need no state at all, so the home can then be absent or read-only.
        folder, registry, issue = home, None, None
        if keys or tls_name or not bundle:
            folder = Home(home).folder("inference")
            registry = stack.enter_context(local.registry(home, Role.INFERENCE))
            issue = registry.issue_for_hosts
        tls = choose_tls(host, folder, tls_cert, tls_key, tls_name or (), no_tls, issue)
        listener = stack.enter_context(bind(host, http_port, "--http-port"))
        if grpc_port:
            bind(host, grpc_port, "--grpc-port").close()  # gRPC binds for itself, and does not say why it could not
        trusted = {*(trust or ()), *local.trusted(home)}
        settings = server.Settings(
            folder,
            bundle or (),
            trusted,
            listener,
            grpc_port,
            grpc_connection_seconds,
            tls,
            "everyone" if keys else "nobody" if no_auth else "outsiders",
            runtime.value,
            queue,
            access_log,
            linger,
        )

        def ready(url: str, address: str, handler: "Handler") -> None:
            authority = str(tls.authority.resolve()) if tls and tls.authority else None
            if as_json:
                print_json(
                    {"http": url, "grpc": address, "models": list(handler.catalog.routes), "authority": authority}
                )
            else:
                _greet(url, address, handler, authority)
            sys.stdout.flush()

        uvloop.run(server.run(settings, workers, registry, ready))


def _greet(url: str, address: str, handler: "Handler", authority: str | None) -> None:
    print(f"Serving REST at {url} (see {url}/docs), and gRPC at {address}")
    for name, route in handler.catalog.routes.items():
        note = ", trained on synthetic data" if route.stable.manifest.synthetic else ""
        print(f"  {name}, version {route.stable.number}{note}")
    for name, cause in handler.catalog.pending.items():
        print(f"  {name} cannot answer: {cause}")
    if not handler.catalog.routes and not handler.catalog.pending:
        print("  No model is deployed yet. One will answer as soon as `simulate` or `model promote` deploys it.")
    if handler.keys.needed_by == "everyone":
        print("Callers need a key: `wardround key create NAME` makes one.")
    if authority:
        print(f"Callers verify the certificate with {authority}")

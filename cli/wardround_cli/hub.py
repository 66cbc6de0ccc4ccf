"""A whole hub in one process: the registry and the aggregator, behind one public port."""

import asyncio
import re
import socket
from collections.abc import Callable
from contextlib import ExitStack

from wardround.errors import InputError
from wardround.federation.spares import keep_freed_chunks
from wardround.federation.watching import metrics_served
from wardround.files import write_atomically
from wardround.home import Home
from wardround.rpc.identity import Role
from wardround.rpc.registry import Registry
from wardround.rpc.tls import server_name
from wardround_aggregator import conduct, metrics
from wardround_aggregator.app import aggregator
from wardround_aggregator.gateway import gateway
from wardround_aggregator.run import Conduct
from wardround_cli import local
from wardround_cli.studies import address_file


async def run_hub(
    home: Home,
    host: str,
    port: int,
    advertise: str | None,
    ready: Callable[[str], None],
    metrics_at: tuple[str, int | None] = ("", None),
    conduct_with: Callable[[Registry], Conduct] = conduct.conduct_with,
) -> None:
    """Runs until it is cancelled. `ready` is given the address that invitations carry."""
    keep_freed_chunks(one_heap=True)
    routes: dict[str, str] = {}
    with ExitStack() as stack:
        port = stack.enter_context(gateway(host, port, routes))
        stack.enter_context(metrics_served(metrics.REGISTRY, *metrics_at))
        advertise = _public_address(advertise or (socket.getfqdn() if host in ("0.0.0.0", "::") else host), port)
        hosted = stack.enter_context(local.hosted(home.path, advertise=advertise))
        registry = stack.enter_context(local.registry(home.path, Role.AGGREGATOR))
        async with aggregator(home.folder("aggregator"), registry, conduct_with(registry)) as inner:
            routes[server_name("registry")] = hosted.address
            routes[server_name("enrolment")] = hosted.enrolment_address
            routes[server_name("aggregator")] = address = f"127.0.0.1:{inner}"
            write_atomically(address_file(home), address.encode())
            stack.callback(address_file(home).unlink, missing_ok=True)
            ready(advertise)
            await asyncio.Event().wait()


def _public_address(given: str, port: int) -> str:
    given = f"[{given}]" if given.count(":") > 1 and re.fullmatch(r"[0-9a-fA-F:]+", given) else given
    if not (found := re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?", given)):
        raise InputError(f"--advertise takes HOST or HOST:PORT, such as hub.example.org:7443, not {given!r}")
    return given if found[2] else f"{given}:{port}"

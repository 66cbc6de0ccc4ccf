"""Runs a real study against the registry: what it takes from there, and publishing what it makes."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import structlog

from wardround.bundle.archive import Bundle, pack
from wardround.errors import UnavailableError
from wardround.federation.charter import Charter
from wardround.federation.task import Cohort, Progress
from wardround.files import write_atomically
from wardround.rpc.registry import Registry
from wardround.study.shelf import RegistryShelf
from wardround_aggregator.run import PUBLISHING, Conduct, Outcome

log = structlog.get_logger()
T = TypeVar("T")


async def _patiently(call: Callable[..., T], *arguments: object) -> T:
    """Days of training are not thrown away because the registry is restarting, or its store is full."""
    while True:
        try:
            return await asyncio.to_thread(call, *arguments)
        except UnavailableError as error:
            log.warning("waiting for the registry", cause=str(error))
            await asyncio.sleep(2)


def conduct_with(registry: Registry) -> Conduct:
    async def conduct(charter: Charter, sites: Cohort, folder: Path) -> Outcome:
        from wardround.study.run import run

        # The same bytes always get the same version, so a crash just after publishing cannot publish twice.
        finished = folder / "bundle"
        if not finished.exists():
            made = await run(charter.study, sites, RegistryShelf(registry, _patiently))
            if not isinstance(made, Bundle):
                return Outcome(result=made.model_dump_json())
            await asyncio.to_thread(lambda: write_atomically(finished, pack(made)))
        sites.report(Progress(PUBLISHING, 1))
        return Outcome(version=(await _patiently(registry.publish, finished.read_bytes())).version)

    return conduct

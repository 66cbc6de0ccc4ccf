"""Which sites are connected, and how to get their attention."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from wardround_aggregator import metrics


class Links:
    def __init__(self) -> None:
        self._bells: dict[str, set[asyncio.Event]] = {}

    def __contains__(self, site: str) -> bool:
        return site in self._bells

    @contextmanager
    def attach(self, site: str) -> Iterator[asyncio.Event]:
        """A site that dials again may briefly have two links, until the dead one times out."""
        bell = asyncio.Event()
        self._bells.setdefault(site, set()).add(bell)
        metrics.CONNECTED.labels(site).set(1)
        try:
            yield bell
        finally:
            self._bells[site].remove(bell)
            if not self._bells[site]:
                del self._bells[site]
                metrics.CONNECTED.labels(site).set(0)

    def ring(self, sites: Iterable[str]) -> None:
        for site in sites:
            for bell in self._bells.get(site, ()):
                bell.set()

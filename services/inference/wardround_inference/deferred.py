"""Bookkeeping that is put off for a moment, and then done in one go."""

import asyncio
from collections.abc import Callable
from typing import Any

DELAY = 0.1


class Deferred:
    """A network run empties the processor's caches, so metrics and logs cost far less in batches than one by one."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Callable[..., None], tuple[Any, ...]]] = []

    def add(self, function: Callable[..., None], *arguments: Any) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_later(DELAY, self.run)
        self._waiting.append((function, arguments))

    def run(self) -> None:
        waiting, self._waiting = self._waiting, []
        for function, arguments in waiting:
            function(*arguments)

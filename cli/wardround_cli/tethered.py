"""Runs a `wardround` command as a child that stops, as on SIGTERM, when its parent is done with it or dies."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any

from wardround.errors import UnavailableError

Child = subprocess.Popen[bytes]
STOP_SECONDS = 30


@contextmanager
def child(
    *arguments: object, log: IO[bytes] | None = None, variables: Mapping[str, str] | None = None
) -> Iterator[Child]:
    """The command runs with --json. Its log goes to ours, unless `log` is given."""
    from wardround_cli.parties import party

    with party("wardround_cli.tethered", [*arguments, "--json"], log or sys.stderr.buffer, variables) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)


def ready(process: Child, what: str) -> dict[str, Any]:
    """Waits for the line that a service prints once it is serving."""
    if process.stdout and (line := process.stdout.readline()):
        return dict(json.loads(line))
    raise UnavailableError(f"{what} did not start; its own message is above")


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    from wardround_cli.main import main

    threading.Thread(target=_follow_parent, daemon=True).start()
    main()

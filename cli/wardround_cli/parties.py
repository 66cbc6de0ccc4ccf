"""The processes of a simulated study, which end when their parent does, however it ends.

`python -m wardround_cli.parties aggregator HOME FOLDER` prints its port. `... trainer FOLDER...` hosts those sites.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import uvloop

from wardround.logs import configure_logs

if TYPE_CHECKING:
    from wardround.rpc.registry import Registry
    from wardround_aggregator.run import Conduct
    from wardround_trainer.party import MakeWork

MEMBERS = "members.json"


@contextmanager
def party(
    program: str,
    arguments: Sequence[object],
    log: IO[bytes],
    variables: Mapping[str, str] | None = None,
    prefix: Sequence[str] = (),
) -> Iterator[subprocess.Popen[bytes]]:
    """In a process group of its own, so that whatever it starts goes with it."""
    command = [*prefix, sys.executable, "-m", program, *map(str, arguments)]
    pipe, environment = subprocess.PIPE, os.environ | dict(variables or {})
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=log, env=environment, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            kill(process)


def kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def follow_parent() -> IO[str]:
    """Only the parent holds the other end of standard input. Gives standard output, for the caller alone."""
    lifeline, output = os.dup(0), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def wait() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait, name="lifeline", daemon=True).start()
    return output


def main(conduct_with: "Callable[[Registry], Conduct] | None" = None, make_work: "MakeWork | None" = None) -> None:
    output, (role, *paths) = follow_parent(), sys.argv[1:]
    configure_logs(role)
    if role == "aggregator":
        uvloop.run(_aggregate(Path(paths[0]), Path(paths[1]), conduct_with, output))
    else:
        from wardround_cli.dropouts import VARIABLE, dropping_out
        from wardround_trainer.app import train
        from wardround_trainer.folder import SiteFolder
        from wardround_trainer.work import study_work

        make_work = make_work or study_work
        if dropouts := int(os.environ.get(VARIABLE, 0)):
            make_work = dropping_out(make_work, dropouts)
        uvloop.run(train([SiteFolder(Path(path)) for path in paths], make_work))


async def _aggregate(
    home: Path, folder: Path, conduct_with: "Callable[[Registry], Conduct] | None", output: IO[str]
) -> None:
    from wardround.rpc.identity import Role
    from wardround_aggregator import conduct
    from wardround_aggregator.app import aggregator
    from wardround_cli import local

    members = json.loads((folder / MEMBERS).read_bytes())
    with local.registry(home, Role.AGGREGATOR) as registry:
        async with aggregator(
            folder, registry, (conduct_with or conduct.conduct_with)(registry), simulated=members
        ) as port:
            print(port, file=output, flush=True)
            await asyncio.Event().wait()


if __name__ == "__main__":
    main()

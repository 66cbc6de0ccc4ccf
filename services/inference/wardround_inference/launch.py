"""Starts worker processes. It imports little, so that they get going while the server is still importing the rest."""

import math
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

THREADS_PER_PROCESS = 4
"""Threads share one copy of each network. Decoding and the network release the GIL, and the rest of a job is so short
that four threads seldom wait for it."""


@dataclass(frozen=True)
class Child:
    """A worker process, with one socket for each of its threads, and one for loading and unloading models."""

    process: subprocess.Popen[bytes]
    control: socket.socket
    lanes: list[socket.socket]


def launch(threads: int, bundles: Sequence[Path] = ()) -> Child:
    """A new interpreter, never a fork, which gRPC does not survive. It exits when its control socket closes.

    It starts at once to check the files of `bundles`, which it will be asked to load.
    """
    ours, theirs = zip(*(socket.socketpair() for _ in range(threads + 1)), strict=True)
    for end in ours:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
    descriptors = [end.fileno() for end in theirs]
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "wardround_inference.worker", ",".join(map(str, descriptors)), *bundles],
        pass_fds=descriptors,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        # Ctrl-C must reach only the server, which still needs its workers to finish what is under way.
        start_new_session=True,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
    )
    for end in theirs:
        end.close()
    return Child(process, ours[0], list(ours[1:]))


def launch_all(threads: int, bundles: Sequence[Path]) -> list[Child]:
    processes = math.ceil(threads / THREADS_PER_PROCESS)
    return [launch(len(range(first, threads, processes)), bundles) for first in range(processes)]

"""Installs, starts, weighs and stops each server."""

import asyncio
import hashlib
import os
import socket
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import psutil

from loadtests.serving.load import Callers
from wardround.bundle.archive import unpack

PEERS = Path(__file__).parent / "peers"
ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Setting:
    processes: int
    threads: int
    network_threads: int
    batch: int = 1


def settings(peer: str, cores: int) -> list[Setting]:
    """The ways to fill the cores. PyTriton's instances are threads of one process, and KServe batches in a sidecar."""
    ways = [Setting(1, cores, 1), Setting(1, 1, cores)]
    ways += [Setting(cores, 1, 1)] * (peer != "PyTriton") + [Setting(1, cores, 1, 8)] * (peer != "KServe")
    return list(dict.fromkeys(ways + [Setting(cores, 1, 1, 8)] * (peer == "BentoML")))


def install(peer: str) -> Path:
    """Its own environment, since the peers' requirements clash. Returns that environment's `bin`."""
    folder, uv = ROOT / ".venvs" / f"serving-{peer.lower()}", [sys.executable, "-m", "uv", "-q"]
    if not folder.exists():
        print(f"Installing {peer} into {folder}", file=sys.stderr)
        subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    requirements = PEERS / f"{peer.lower()}.txt"
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, "-r", requirements], check=True)
    return folder / "bin"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, process: subprocess.Popen, log: Path) -> None:
        self.process, self.log, self.began = process, log, perf_counter()

    async def ready(self, callers: Callers) -> float:
        """Seconds from the command to the first answer."""
        while self.process.poll() is None and perf_counter() < self.began + 45:
            with suppress(OSError):
                if (await callers.ask())[0] == 200:
                    return round(perf_counter() - self.began, 2)
            await asyncio.sleep(0.02)
        raise RuntimeError(f"{self.process.args} gave no answer:\n{self.log.read_text()[-3000:]}")

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            return [parent := psutil.Process(self.process.pid), *parent.children(recursive=True)]
        return []

    def megabytes(self, kind: str = "rss") -> int:
        """Summed over its processes. `pss` counts a shared page once, on Linux."""
        usage = [one.memory_info() if kind == "rss" else one.memory_full_info() for one in self.family()]
        return round(sum(getattr(one, kind, one.rss) for one in usage) / 1e6)


@contextmanager
def running(command: list[object], variables: dict[str, object], cores: set[int] | None = None) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as scratch, (Path(scratch) / "log").open("wb") as log:
        variables = {**os.environ, "BENTOML_HOME": scratch, "PYTRITON_HOME": scratch, "TMPDIR": scratch, **variables}
        pinning = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
        process = subprocess.Popen(
            [*pinning, *map(str, command)],
            env={name: str(value) for name, value in variables.items()},
            cwd=PEERS,
            stdout=log,
            stderr=log,
        )
        server = Server(process, Path(log.name))
        try:
            yield server
        finally:
            family = server.family()
            process.terminate()
            for survivor in psutil.wait_procs(family, 2)[1]:
                with suppress(psutil.NoSuchProcess):
                    survivor.kill()
            process.wait()


def wardround(bundle: Path, port: int, grpc_port: int, cores: set[int] | None = None, options: Sequence[str] = ()):
    """As shipped, but for the ports, and trusting whoever signed the bundle."""
    signer = hashlib.sha256(bytes.fromhex(unpack(bundle, thorough=False).seal.key)).hexdigest()
    given = ["--bundle", bundle, "--trust", signer, "--http-port", port, "--grpc-port", grpc_port, *options]
    return running([sys.executable, "-m", "wardround_cli", "serve", *given], {}, cores)


def peer(name: str, programs: Path, folder: Path, pipeline: str, setting: Setting, port: int):
    command: list[object] = [programs / "python", f"with_{name.lower()}.py"]
    if name == "BentoML":
        command = [programs / "bentoml", "serve", "with_bentoml:Pneumonia", "--host", "127.0.0.1", "--port", port]
    variables = {
        **{f"BENCH_{key.upper()}": value for key, value in vars(setting).items()},
        "BENCH_FOLDER": folder,
        "BENCH_PIPELINE": pipeline,
        "BENCH_PORT": port,
        "BENTOML_DO_NOT_TRACK": "true",
        "ORT_DISABLE_TELEMETRY": 1,
        "OPENBLAS_NUM_THREADS": 1,
        "PYTHONPATH": ROOT,
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),  # Triton's Python backend links to libpython
    }
    return running(command, variables)

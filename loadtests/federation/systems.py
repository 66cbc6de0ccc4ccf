"""Runs one system for some rounds, and gives what its aggregating process measured."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from loadtests.federation.consortium import Consortium, study

ROOT = Path(__file__).parents[2]
PEERS = {
    "Flower": ("flwr", "flower"),
    "NVFlare": ("nvflare", "nvflare_job", "deployment"),
    "NVFlare simulator": ("nvflare", "nvflare_job", "simulator"),
    "Flower SecAgg+": ("flwr", "flower_secagg"),
}
# NVFlare listens on every address and starts daemons. In its own namespaces, a peer reaches and leaves nothing.
APART = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
APART += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def install_peers(packages=("flwr", "nvflare")):
    if not shutil.which("unshare") or subprocess.run([*APART, "true"], check=False).returncode:
        sys.exit("The peers need Linux with `unshare` and `ip`, as root or with unprivileged user namespaces allowed.")
    for package in packages:
        folder, uv = environment(package), [sys.executable, "-m", "uv", "-q"]
        if not folder.exists():
            subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
        pins = Path(__file__).with_name("peers") / f"{package}.txt"
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, "-r", pins], check=True)


def environment(package):
    return ROOT / ".venvs" / f"federation-{package}"


def peer(name, sites, size, rounds):
    package, module, *mode = PEERS[name]
    with tempfile.TemporaryDirectory() as folder:
        out, programs = Path(folder) / "out.json", environment(package) / "bin"
        variables = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "HOME": folder,
            "NVFLARE_POC_WORKSPACE": f"{folder}/deployment",
            "FLWR_TELEMETRY_ENABLED": "0",
        }
        command = [
            *APART,
            "python",
            "-m",
            f"{__package__}.peers.{module}",
            *mode,
            *map(str, (sites, size, rounds, out)),
        ]
        with (log := Path(folder) / "log").open("wb") as file:
            subprocess.run(command, env=variables, cwd=folder, stdout=file, stderr=file, timeout=1800, check=False)
        if not out.exists():
            sys.exit(f"{name} did not finish:\n{log.read_text()[-3000:]}")
        return json.loads(out.read_text())


@contextmanager
def wardround(sites, processes=None):
    """Gives a function that runs a study on one hub. Its state goes beside the peers' environments, on a real disk."""
    (parent := ROOT / ".venvs").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent) as folder, Consortium(Path(folder), f"{__package__}.idle") as hub:
        hub.start_hub()
        hub.add_sites([f"site-{index:02}" for index in range(sites)], processes)

        def run(size, rounds, **federation):
            def watch(status):
                if status.stalled or status.error:
                    sys.exit(f"Wardround did not finish: {status.error or status.waiting}")

            submitted = hub.studies.submit(study(rounds, str(size), federation=federation))
            return json.loads(hub.finish(submitted.id, watch).result)

        yield run

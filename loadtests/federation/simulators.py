"""Times `simulate` and Flower's simulator to one validation AUC, on the same network and data. Ends with JSON."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download

from loadtests.federation import systems
from wardround.cores import usable_cores
from wardround.study.loading import load_study
from wardround_cli.simulation import salt_of


def time_to(target, command, **variables):
    """The seconds until it reports the AUC. In namespaces of its own, all that it starts ends with it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # they may still be writing as they die
        began, said = time.monotonic(), []
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": folder}
        with subprocess.Popen([*systems.APART, *map(str, command)], env=os.environ | variables, **options) as process:
            try:
                for line in process.stdout:
                    said.append(line)
                    if (found := re.search(r"training.* auc ([\d.]+\d)", line)) and float(found[1]) >= target:
                        return {"seconds": round(time.monotonic() - began, 1), "auc": float(found[1])}
            finally:
                process.kill()
    sys.exit(f"{command[2]} never reached {target}:\n{''.join(said[-30:])}")


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--preset", default="pneumonia", help="One that trains a whole network by rounds.")
    parser.add_argument("--sites", type=int, default=3)
    parser.add_argument("--auc", type=float, default=0.97)
    given = parser.parse_args()
    study, data = load_study(given.preset), given.data.resolve()
    weights = hf_hub_download(study.model.pretrained, "model.safetensors") if study.model.pretrained else ""
    systems.install_peers(["flwr-simulator"])
    ours = [sys.executable, "-m", "wardround_cli", "simulate", study.name, "--data", data, "--sites", given.sites]
    theirs = [systems.environment("flwr-simulator") / "bin/python", "-m", f"{__package__}.peers.flower_simulator"]
    figures = {
        "flower": time_to(
            given.auc,
            [*theirs, study.name, data, given.sites, salt_of(study).hex(), weights],
            PYTHONPATH=str(systems.ROOT),
            WARDROUND_TRAINER_THREADS=str(max(1, usable_cores() // given.sites)),
            FLWR_TELEMETRY_ENABLED="0",
            RAY_USAGE_STATS_ENABLED="0",
        ),
        "wardround": time_to(given.auc, [*ours, "--home", "home"], HF_HUB_OFFLINE="1"),
    }
    print(json.dumps(figures | {"ratio": round(figures["flower"]["seconds"] / figures["wardround"]["seconds"], 2)}))


if __name__ == "__main__":
    main()

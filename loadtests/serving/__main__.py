"""Measures Wardround and each peer in one run. The last line is JSON; docs/serving-benchmark.md explains it."""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import uvloop
from PIL import Image

from loadtests.serving import material, messages, servers
from loadtests.serving.load import Callers, closed_loop, open_loop
from wardround.bundle.archive import unpack
from wardround.bundle.manifest import FP32, INT8
from wardround.cores import usable_cores

CALLERS = 16
PARTS = ("peers", "protocols", "overload")


@dataclass
class Bench:
    bundle: Path
    model: str
    files: list[bytes]
    seconds: float

    def callers(self, port: int, protocol: messages.Protocol) -> Callers:
        return Callers(port, protocol, self.model, self.files)

    async def measure(self, name: str, starting, port: int, protocol: messages.Protocol) -> dict:
        async with self.callers(port, protocol) as callers:
            with starting as server:
                ready = await server.ready(callers)
                busy = await closed_loop(callers, CALLERS, self.seconds, warm=1)
                alone = await closed_loop(callers, 1, self.seconds / 2, warm=0.1)
                figures = {"rps": busy.rate, "p50_ms": alone.milliseconds(50), "ready_s": ready}
                figures |= {"rss_mb": server.megabytes(), "pss_mb": server.megabytes("pss"), "failed": busy.failed}
        show(name, figures)
        return figures

    async def ours(self) -> dict:
        port = servers.free_port()
        return await self.measure("Wardround", servers.wardround(self.bundle, port, 0), port, messages.NATIVE)

    async def peers(self, programs: dict[str, Path], folder: Path) -> dict:
        """A peer's every figure is its best over its settings. Ours is the median of runs spread among theirs."""
        ours, left_out, peers = [], [], {"as_documented": {}, "handed": {}}
        for name, where in programs.items():
            ours.append(await self.ours())
            for pipeline, results in peers.items():
                runs = []
                for setting in servers.settings(name, usable_cores()):
                    port = servers.free_port()
                    starting = servers.peer(name, where, folder, pipeline, setting, port)
                    title = f"{name}, {pipeline}, {'x'.join(map(str, vars(setting).values()))}"
                    try:
                        runs.append(await self.measure(title, starting, port, messages.PEERS[name]))
                    except RuntimeError as error:
                        print(f"{title} is left out: {error}", file=sys.stderr)
                        left_out.append(title)
                if runs:
                    results[name] = best(runs)
        mine = {key: statistics.median(run[key] for run in ours) for key in ours[0]}
        usual, handed = (best(list(results.values())) for results in peers.values())
        return {
            "ratio": round(mine["rps"] / usual["rps"], 2),
            "ratio_handed": round(mine["rps"] / handed["rps"], 2),
            "share_of_best_peer": {
                key: round(mine[key] / usual[key], 2) for key in ("p50_ms", "ready_s", "rss_mb", "pss_mb")
            },
            "wardround": mine,
            "peers": peers,
            "left_out": left_out,
        }

    async def protocols(self) -> dict:
        """In three short turns each, so that a machine whose speed drifts treats them alike."""
        port, grpc_port = servers.free_port(), servers.free_port()
        rates, answers = {name: [] for name in messages.OURS}, {}
        with servers.wardround(self.bundle, port, grpc_port) as server:
            async with self.callers(port, messages.NATIVE) as callers:
                await server.ready(callers)
            for _ in range(3):
                for name, protocol in messages.OURS.items():
                    async with self.callers(grpc_port if protocol.method else port, protocol) as callers:
                        answers[name] = answers.get(name) or await callers.probabilities()
                        rates[name].append((await closed_loop(callers, CALLERS, self.seconds / 2, 0.3)).rate)
        results = {}
        for name in rates:
            pairs = zip(answers[name], answers["native REST"], strict=True)
            rate = statistics.median(rates[name])
            results[name] = {
                "rps": rate,
                "of_native": round(rate / statistics.median(rates["native REST"]), 2),
                "largest_difference": max(a != b if None in (a, b) else abs(a - b) for a, b in pairs),
                "answered": sum(one is not None for one in answers[name]),
            }
            show(name, results[name])
        return {"protocols": results}

    async def overload(self) -> dict:
        """Refused uploads cost the generator CPU too, so it is also run with cores of its own, as a real caller has."""
        results = {"sharing_cores": await self._flood(None)}
        if hasattr(os, "sched_setaffinity") and len(cores := sorted(os.sched_getaffinity(0))) > 1:
            os.sched_setaffinity(0, cores[:1])
            try:
                results["own_core"] = await self._flood(set(cores[1:]))
            finally:
                os.sched_setaffinity(0, cores)
        for name, figures in results.items():
            show(f"3x capacity, {name}", figures)
        return {"overload": results}

    async def _flood(self, cores: set[int] | None) -> dict:
        port = servers.free_port()
        with servers.wardround(self.bundle, port, 0, cores) as server:
            async with self.callers(port, messages.NATIVE) as callers:
                await server.ready(callers)
                peak = (await closed_loop(callers, CALLERS, self.seconds)).rate
                runs, memory = [], []
                for _ in range(2):
                    runs.append(await open_loop(callers, 3 * peak, self.seconds))
                    memory.append(server.megabytes())
        return {
            "peak_rps": peak,
            "of_peak": round(statistics.mean(run.rate for run in runs) / peak, 2),
            "p99_ms": [run.milliseconds(99) for run in runs],
            "rss_mb": memory,
            "refused": sum(run.refused for run in runs),
            "failed": sum(run.failed for run in runs),
        }


def best(runs: list[dict]) -> dict:
    return {key: (max if key in ("rps", "failed") else min)(run[key] for run in runs) for key in runs[0]}


def show(name: str, figures: dict) -> None:
    print(f"{name:<34}", "  ".join(f"{key} {value}" for key, value in figures.items()), flush=True)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m loadtests.serving", description=__doc__)

    def path(name: str, description: str) -> None:
        parser.add_argument(
            f"--{name}", type=Path, default=os.environ.get(f"WARDROUND_{name.upper()}"), help=description
        )

    path("data", "Kermany's chest_xray folder. Without it or --bundle, the X-rays and the model are synthetic.")
    path("images", "The full-size X-rays to send, if they are not those in --data.")
    path("bundle", "A pneumonia bundle to serve, in place of training one on --data.")
    parser.add_argument("--peers", nargs="+", choices=list(messages.PEERS), default=list(messages.PEERS))
    parser.add_argument("--parts", nargs="+", choices=("ours", *PARTS), default=PARTS)
    parser.add_argument("--seconds", type=float, default=3, help="The length of each measurement.")
    given = parser.parse_args()
    if given.bundle and not (given.images or given.data):
        parser.error("with --bundle, give the X-rays to send with --images")
    for missing in (one for one in (given.data, given.images, given.bundle) if one and not one.exists()):
        parser.error(f"there is nothing at {missing}")
    return given


def installed(peers: list[str]) -> dict[str, Path]:
    programs = {}
    for name in peers:
        try:
            programs[name] = servers.install(name)
        except subprocess.CalledProcessError:
            print(f"{name} does not install on this machine, and is left out", file=sys.stderr)
    return programs or sys.exit("No peer could be installed")


async def main() -> None:
    given = options()
    programs = installed(given.peers) if "peers" in given.parts else {}
    synthetic = not (given.data or given.bundle)
    if synthetic:
        print("No --data was given, so the model is trained on synthetic X-rays.", file=sys.stderr)
    data = material.synthetic_data() if synthetic else given.data
    path = (given.bundle or material.trained_bundle(data)).resolve()
    bundle, files = unpack(path), material.pictures(given.images or data)
    sizes = [Image.open(io.BytesIO(file)).size for file in files]
    result = {
        "data": "synthetic" if synthetic or bundle.manifest.synthetic else "real",
        "files": len(files),
        "median_megapixels": round(statistics.median(width * height for width, height in sizes) / 1e6, 2),
        "precision": bundle.manifest.precision,
        "cores": usable_cores(),
    }
    show("Conditions", result)
    bench = Bench(path, bundle.manifest.model, files, given.seconds)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "manifest.json").write_text(bundle.manifest.model_dump_json())
        for network in {FP32, INT8} & set(bundle.files):
            Path(folder, network).write_bytes(bundle.files[network])
        for part in given.parts:
            result |= await (bench.peers(programs, Path(folder)) if part == "peers" else getattr(bench, part)())
    print(json.dumps(result))


if __name__ == "__main__":
    uvloop.run(main())

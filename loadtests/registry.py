"""Times the registry: deployment changes under load, and commands on a registry with many versions.

python -m loadtests.registry changes BUNDLE IMAGES
python -m loadtests.registry versions
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import threading
import time
from itertools import count
from pathlib import Path

import httpx

from tests import bundles
from tests.inference.replica import COMMAND, serve
from tests.registry.hubs import process, publish
from wardround.bundle.archive import unpack
from wardround.intake.listing import list_images
from wardround_cli import local


def changes(home: Path, options: argparse.Namespace) -> dict[str, object]:
    """Promotions take five versions in turn. Each is fetched the first time, and verified and loaded every time."""
    bundle, files = unpack(options.bundle), [file.read_bytes() for file in list_images(options.images)[:100]]
    model, answers, done, numbers = bundle.manifest.model, [], threading.Event(), count()

    def call(url: str) -> None:
        with httpx.Client(trust_env=False, timeout=30) as http:
            while not done.is_set():
                start = time.perf_counter()
                try:
                    response = http.post(url, content=files[next(numbers) % len(files)]).raise_for_status()
                    version = response.json()["version"]
                except httpx.HTTPError:
                    version = None
                answers.append((start, time.perf_counter() - start, version))

    with process(home), local.registry(home) as registry:
        for _ in range(6):
            publish(registry, model, bundle)
        registry.promote(model, 1)
        with serve(home, "--no-access-log") as replica:
            url = f"{replica.url}/api/v1/models/{model}/diagnose"
            callers = [threading.Thread(target=call, args=(url,)) for _ in range(options.callers)]
            for caller in callers:
                caller.start()
            try:
                time.sleep(2)
                steady = time.perf_counter()
                time.sleep(options.steady)
                changing, delays = time.perf_counter(), []
                for change in range(options.changes):
                    start = time.perf_counter()
                    made = registry.rollback(model) if change % 2 else registry.promote(model, 2 + change // 2 % 5)
                    while answers[-1][2] != made.stable.version and time.perf_counter() < start + 30:
                        time.sleep(0.005)
                    delays.append(time.perf_counter() - start)
                    time.sleep(max(0, options.pace - delays[-1]))
                end = time.perf_counter()
            finally:
                done.set()
                for caller in callers:
                    caller.join()

    def during(first: float, last: float) -> dict[str, float]:
        seconds = [took for start, took, _ in answers if first <= start < last]
        p99 = statistics.quantiles(seconds, n=100)[98]
        return {"requests_a_second": round(len(seconds) / (last - first)), "p99_ms": round(p99 * 1000, 1)}

    return {
        "requests": len(answers),
        "failed": sum(version is None for _, _, version in answers),
        "slowest_promotion_s": round(max(delays[::2]), 2),
        "slowest_rollback_s": round(max(delays[1::2]), 2),
        "steady": during(steady, changing),
        "changing": during(changing, end),
    }


def versions(home: Path, options: argparse.Namespace) -> dict[str, object]:
    """Whole commands, from the start of the process, with no registry running and then with one."""
    home = options.home or home
    with local.registry(home) as registry:
        for _ in range(options.count - len(registry.versions())):
            publish(registry, "heart", bundles.table_bundle())
        registry.promote("heart", options.count // 2)

    def timed() -> dict[str, float]:
        found = {}
        for command in ("model list", "model show heart", "model list --all", "model list --all --json"):
            seconds = []
            for _ in range(3):
                start = time.perf_counter()
                subprocess.run([*COMMAND, *command.split(), "--home", home], check=True, stdout=subprocess.DEVNULL)
                seconds.append(time.perf_counter() - start)
            found[command] = round(statistics.median(seconds), 2)
        return found

    alone = timed()
    with process(home):
        return {"versions": options.count, "no_registry_running": alone, "registry_running": timed()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    kinds = parser.add_subparsers(required=True)
    (kind := kinds.add_parser("changes")).set_defaults(run=changes)
    kind.add_argument("bundle", type=Path, help="an image model, from `wardround model export`")
    kind.add_argument("images", type=Path, help="a folder of pictures to send")
    kind.add_argument("--changes", type=int, default=100)
    kind.add_argument("--callers", type=int, default=4)
    kind.add_argument("--pace", type=float, default=0.5, help="seconds from one change to the next")
    kind.add_argument("--steady", type=float, default=12, help="seconds of load before the first change")
    (kind := kinds.add_parser("versions")).set_defaults(run=versions)
    kind.add_argument("--count", type=int, default=10_000)
    kind.add_argument("--home", type=Path, help="keeps the versions, for another run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        print(json.dumps(options.run(Path(home), options)))


if __name__ == "__main__":
    main()

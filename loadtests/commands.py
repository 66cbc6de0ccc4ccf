"""Times commands, from the start of their process, and the API's routes, at a usual size and at ten times that.

    python -m loadtests.commands

Everything is synthetic. The hub, three sites and inference are running, except for the lines marked "stopped".
"""

import base64
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import httpx
import numpy as np

from tests import bundles
from tests.commands import PROGRAM
from tests.inference.replica import eventually
from tests.registry.hubs import publish
from tests.trials.estate import MODEL, Estate
from wardround.rpc.identity import Role
from wardround.study.phantom import phantom_file
from wardround_cli import local

USUAL = {"versions": 50, "keys": 20, "people": 20, "studies": 20, "pictures": 200, "rows": 10_000, "batch": 25}
AT_THE_HUB = (
    *("model list", "model list --all --json", f"model show {MODEL}", "model compare heart 1 2"),
    *("key list", "registry members", "hub members", "audit show", "audit verify", "study list", "study show heart"),
    *(f"model export {MODEL} --out out.bundle", "model pin heart", "model pin heart --release"),
    *(f"study report {MODEL}", "hub backup hub.backup"),
)
AT_A_SITE = ("site studies", "site log", "site policy", "site backup site.backup")
ON_DATA = (
    *("study init pictures", "study init rows.csv", f"data check {MODEL} pictures", "data check rows.yaml rows.csv"),
    *(f"diagnose {MODEL} pictures/normal/0.jpeg", f"diagnose {MODEL} pictures"),
    *("diagnose heart rows.csv", "diagnose heart rows.csv --csv"),
    *(f"model evaluate {MODEL} --data pictures", "model evaluate heart --data rows.csv"),
)


def grow(estate, study, size):
    """Adds what is missing up to `size`. Finished studies are copies of the one that ran."""
    with local.registry(estate.disk / "hub") as hub:
        for _ in range(len(hub.versions()), size["versions"]):
            hub.promote("heart", publish(hub, "heart").version)
        for number in range(len(hub.keys()), size["keys"]):
            hub.create_key(f"key-{number}")
        for number in range(len(hub.members()), size["people"]):
            hub.invite(f"viewer-{number}", Role.VIEWER)
    for folder in ("hub/aggregator/studies", "north/site/studies"):
        for number in range(size["studies"]):
            copy = shutil.copytree(
                estate.disk / folder / study, estate.disk / folder / f"{study}-{number}", dirs_exist_ok=True
            )
            for file in copy.glob("*.json*"):
                file.write_text(file.read_text().replace(study, copy.name))
    for number in range(size["pictures"]):
        (folder := Path("pictures", ("normal", "pneumonia")[number % 2])).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpeg").write_bytes(phantom_file(number, number % 2 == 1, 256))
    rows = [
        {"age": age, "cholesterol": fat, "chest_pain": "none" if age < 55 else "typical"}
        for age, fat in np.random.default_rng(0).normal((55, 240), (10, 40), (size["rows"], 2)).round(2).tolist()
    ]
    lines = [
        f"{r['age']},{r['cholesterol']},{r['chest_pain']},{'disease' if r['age'] > 58 else 'healthy'}" for r in rows
    ]
    Path("rows.csv").write_text("\n".join(["age,cholesterol,chest_pain,label", *lines]))
    Path("rows.yaml").write_text(subprocess.check_output([*PROGRAM, "study", "init", "rows.csv"], text=True))
    eventually(lambda: httpx.get(f"{estate.url}/api/v1/models/heart", trust_env=False).is_success)
    return rows[: size["rows"] // 10]


def timed(action):
    """The median of three, or one run of what takes over two seconds."""
    seconds = []
    while len(seconds) < 3 and sum(seconds) < 2:
        began = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - began)
    return round(statistics.median(seconds), 3)


def commands(estate, home, lines):
    variables = estate.environment | {"WARDROUND_HOME": str(estate.disk / home), "WARDROUND_URL": estate.url}

    def run(line):
        done = subprocess.run([*PROGRAM, *line.split()], env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return {line: timed(lambda line=line: run(line)) for line in lines}


def routes(url, rows, files):
    columns = [
        {"name": name, "datatype": "BYTES" if name == "chest_pain" else "FP32", "shape": [len(rows)]}
        | {"data": [row[name] for row in rows]}
        for name in bundles.ILL
    ]
    encoded = [base64.b64encode(file).decode() for file in files]
    tensor = {"name": "image", "datatype": "BYTES", "shape": [len(files)], "data": encoded}
    calls = {
        f"/api/v1/models/{MODEL}/diagnose?explain=true": {"content": files[0]},
        f"/api/v1/models/{MODEL}/batch": {"files": [("file", file) for file in files]},
        f"/v1/models/{MODEL}:predict": {"json": {"instances": [{"b64": text} for text in encoded]}},
        f"/v2/models/{MODEL}/infer": {"json": {"inputs": [tensor]}},
        "/api/v1/models/heart/diagnose?explain=true": {"json": {"features": rows[0]}},
        "/api/v1/models/heart/batch": {"json": {"features": rows}},
        "/v1/models/heart:predict": {"json": {"instances": rows}},
        "/v2/models/heart/infer": {"json": {"inputs": columns}},
        **{path: {} for path in ("/api/v1/models", "/metrics", "/openapi.json", "/readyz")},
    }
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        return {
            path: timed(
                lambda path=path, sent=sent: http.request("POST" if sent else "GET", path, **sent).raise_for_status()
            )
            for path, sent in calls.items()
        }


def main(folder):
    found = []
    with Estate(folder, folder / "data") as estate:
        estate.open()
        estate.ship(estate.published(study := estate.submit(10)))
        for times in (1, 10):
            size = {name: count * times for name, count in USUAL.items()}
            rows = grow(estate, study, size)
            files = [file.read_bytes() for file in Path("pictures").glob("*/*")][: size["batch"]]
            shutil.copytree(folder / "hub", folder / f"stopped-{times}", ignore=shutil.ignore_patterns("aggregator"))
            stopped = commands(estate, f"stopped-{times}", AT_THE_HUB[:9])
            found.append(
                commands(estate, "hub", ("--help", "model --help", "site --help", *AT_THE_HUB, *ON_DATA))
                | commands(estate, "hub", [f"study status {study}"])
                | commands(estate, "north", AT_A_SITE)
                | {f"{line} (stopped)": seconds for line, seconds in stopped.items()}
                | routes(estate.url, rows, files)
            )
    print(f"{'usual':>7} {'x10':>7}  seconds, with {USUAL}")
    for name, usual in found[0].items():
        print(f"{usual:7.3f} {found[1][name]:7.3f}  {name}")
    print(json.dumps({name: [each[name] for each in found] for name in found[0]}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(Path(scratch))

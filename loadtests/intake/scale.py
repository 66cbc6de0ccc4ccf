"""Times `wardround data check` on synthetic datasets of two sizes, to show how time and memory grow.

python -m loadtests.intake.scale SCRATCH_FOLDER
"""

import argparse
import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from wardround.study.phantom import draw_phantom

COLUMNS = [f"lab{number}" for number in range(10)]
TABLE_STUDY = {
    "name": "synthetic",
    "dataset": "synthetic",
    "input": {"kind": "table", "columns": [{"name": "sex", "categories": ["F", "M"]}, *({"name": n} for n in COLUMNS)]},
    "labels": {"classes": ["no", "yes"]},
    "model": {"network": "linear"},
}


def write_images(folder: Path, count: int) -> None:
    """Distinct 128 px crops of a few hundred phantoms."""
    for number in range(count):
        if not number % 400:
            phantom = Image.fromarray(draw_phantom(number, False, 168))
        file = folder / ("normal", "pneumonia")[number % 2] / f"IM-{number}.jpeg"
        file.parent.mkdir(parents=True, exist_ok=True)
        top, left = number % 20 * 2, number // 20 % 20 * 2
        phantom.crop((left, top, left + 128, top + 128)).save(file)


def write_rows(file: Path, count: int) -> None:
    random = np.random.default_rng(0)
    with file.open("w") as stream:
        stream.write(",".join(["patient", "sex", *COLUMNS, "label"]) + "\n")
        for start in range(0, count, 10_000):
            block = io.StringIO()
            np.savetxt(block, random.lognormal(np.linspace(0, 5, 10), 0.4, (10_000, 10)), "%.1f", ",")
            for row, values in enumerate(block.getvalue().split(), start):
                stream.write(f"P{row},{'FM'[row % 2]},{values},{'no' if row % 3 else 'yes'}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="the datasets, about 550 MB, are kept here for the next run")
    parser.add_argument("--write-only", action="store_true")
    arguments = parser.parse_args()
    scratch = arguments.scratch
    scratch.mkdir(exist_ok=True)
    (scratch / "table.yaml").write_text(json.dumps(TABLE_STUDY))
    runs = [("pneumonia", f"{count}-images", write_images, count) for count in (10_000, 100_000)]
    runs += [(scratch / "table.yaml", f"{count}-rows.csv", write_rows, count) for count in (100_000, 1_000_000)]
    for study, name, write, count in runs:
        if not (scratch / name).exists():
            write(scratch / name, count)
        if arguments.write_only:
            continue
        command = [sys.executable, "-m", "wardround_cli", "data", "check", study, scratch / name, "--home", scratch]
        start = time.perf_counter()
        with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            cases = json.load(process.stdout)["cases"]
            peak = os.wait4(process.pid, 0)[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        print(f"{name}: {cases} cases in {time.perf_counter() - start:.1f} s, at most {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()

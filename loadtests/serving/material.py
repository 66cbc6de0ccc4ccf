"""The bundle that is served, and the X-rays that are sent."""

import hashlib
import subprocess
import sys
from pathlib import Path

from loadtests.serving.servers import ROOT
from wardround.intake.listing import list_images
from wardround.study.phantom import phantom_file

CACHE = ROOT / ".venvs" / "serving-models"
MOST_FILES = 64


def synthetic_data() -> Path:
    """Full-size phantoms, for a machine that has no real X-rays. They are quicker to decode than real ones."""
    folder = CACHE / "synthetic-xrays"
    for number in range(400):
        ill = number % 2 == 1
        path = folder / ("PNEUMONIA" if ill else "NORMAL") / f"person{number}_bacteria_1.jpeg"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(phantom_file(number, ill, 1500))
    return folder


def trained_bundle(data: Path) -> Path:
    """Trains the `pneumonia` preset on three sites, once for each dataset."""
    home = CACHE / hashlib.sha256(bytes(data.resolve())).hexdigest()[:12]
    bundle, command = home / "pneumonia.bundle", [sys.executable, "-m", "wardround_cli"]
    if not bundle.exists():
        print(f"Training on {data}. The model is kept in {home}", file=sys.stderr)
        for arguments in (
            ["simulate", "pneumonia", "--data", data, "--sites", "3"],
            ["model", "export", "pneumonia", "--format", "bundle", "--out", bundle],
        ):
            if subprocess.run([*command, *arguments, "--home", home], stdout=sys.stderr).returncode:
                sys.exit(f"`wardround {arguments[0]}` failed, so there is no model to serve")
    return bundle


def pictures(folder: Path) -> list[bytes]:
    """Spread evenly over the folder."""
    paths = list_images(folder)
    if not paths:
        sys.exit(f"There are no images in {folder}")
    return [path.read_bytes() for path in paths[:: -(-len(paths) // MOST_FILES)]]

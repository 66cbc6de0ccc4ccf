"""Sends folders of images to a bundle in both runtimes: how many it abstains on, and how often the two agree."""

import argparse
import json
from pathlib import Path

import uvloop

from loadtests.serving import messages, servers
from loadtests.serving.load import Callers
from wardround.bundle.archive import unpack
from wardround.intake.listing import list_images


async def labels(bundle: Path, runtime: str, folders: list[Path]) -> list[list[str | None]]:
    """For each folder, each image's label, or None where the model abstained."""
    port, model = servers.free_port(), unpack(bundle, thorough=False).manifest.model
    found = []
    with servers.wardround(bundle, port, 0, options=["--runtime", runtime]) as server:
        for folder in folders:
            async with Callers(
                port, messages.NATIVE, model, [one.read_bytes() for one in list_images(folder)]
            ) as callers:
                await server.ready(callers)
                found.append([json.loads((await callers.ask(request))[1])["label"] for request in callers.requests])
    return found


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m loadtests.serving.answers", description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    given = parser.parse_args()
    usual, lite = [await labels(given.bundle.resolve(), runtime, given.folders) for runtime in ("onnx", "tflite")]
    for folder, first, second in zip(given.folders, usual, lite, strict=True):
        same = sum(a == b for a, b in zip(first, second, strict=True))
        print(f"{folder}: {len(first)} images, {first.count(None)} abstained on, {same} decided alike by TF-Lite")


if __name__ == "__main__":
    uvloop.run(main())

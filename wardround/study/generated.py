"""The presets whose data is synthetic, and is made on the spot."""

from collections.abc import Callable
from pathlib import Path

from wardround.study.phantom import write_phantoms


def _phantoms(folder: Path, seed: int) -> Path:
    write_phantoms(folder, seed=seed)
    return folder


GENERATORS: dict[str, Callable[[Path, int], Path]] = {"chest-phantoms": _phantoms}
"""By dataset name. Each writes into a folder, and gives the path to read."""

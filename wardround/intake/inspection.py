"""Decodes every file of a dataset once, to learn whether it can be read and what it is a copy of."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from wardround.cores import usable_cores
from wardround.errors import InputError
from wardround.intake.cases import Advance
from wardround.intake.image import Tags, outside, read_file, read_image
from wardround.intake.settings import ImageIntake, Population

PROBE = ImageIntake(size=48)
"""The same for every study, so that all agree on which pictures are copies."""
_ANYONE = Population()
_BATCH = 32


class Inspection(NamedTuple):
    key: str
    """Of the file's bytes."""
    picture: bytes
    """Of its pixels, whatever the format."""
    tags: Tags


def inspect(file: Path) -> Inspection | str:
    """Or why the file is of no use."""
    try:
        data = read_file(file)
        picture = read_image(data, PROBE)
    except InputError as error:
        return str(error)
    key, pixels = hashlib.sha256(data).hexdigest()[:32], hashlib.sha256(picture.pixels.data).digest()[:16]
    return outside(picture, _ANYONE) or Inspection(key, pixels, picture.tags)


def inspect_all(folder: Path, names: Sequence[str], advance: Advance) -> Iterator[Inspection | str]:
    """In order. Decoders release the interpreter's lock, so threads share the work."""

    def batch(start: int) -> list[Inspection | str]:
        return [inspect(folder / name) for name in names[start : start + _BATCH]]

    starts = range(0, len(names), _BATCH)
    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        try:
            for start, results in zip(starts, pool.map(batch, starts), strict=True):
                advance(start + len(results), len(names))
                yield from results
        finally:
            pool.shutdown(cancel_futures=True)

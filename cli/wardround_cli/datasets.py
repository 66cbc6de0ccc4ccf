"""Reads a study's data for a command, and tells the user what was left out."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from wardround.intake.dataset import Dataset, load_dataset
from wardround.study.schema import Study
from wardround.study.sources import locate
from wardround_cli.listings import plain
from wardround_cli.progress import showing

LISTED = 20


@contextmanager
def reading(study: Study, data: Path | None) -> Iterator[Dataset]:
    """The study's cases, from the path given or else from its generator."""
    with tempfile.TemporaryDirectory(prefix="wardround-") as scratch:
        path, how = locate(study, data, Path(scratch))
        with showing() as show:
            reads = lambda done, total: show("reading the data", done / max(total, 1), {})  # noqa: E731
            dataset = load_dataset(path, study.input, study.labels, how, study.population, reads)
        for warning in dataset.warnings if data else ():
            _note(f"Warning: {warning}")
        yield dataset


def list_left_out(shares: Mapping[str, Dataset]) -> None:
    for site, share in shares.items():
        for name, reason in share.left_out[:LISTED]:
            _note(f"{site} leaves out {name}: {reason}")
        if len(share.left_out) > LISTED:
            _note(f"{site} leaves out {len(share.left_out) - LISTED} more; `wardround data check` lists them all")


def _note(line: str) -> None:
    print(plain(line), file=sys.stderr)

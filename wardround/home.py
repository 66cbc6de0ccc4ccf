"""Where each service keeps its state. Nothing stored names the home's own path, so a stopped home can be moved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Part = Literal["registry", "aggregator", "site", "inference", "clinic", "client"]


@dataclass(frozen=True)
class Home:
    path: Path

    def folder(self, part: Part) -> Path:
        """That part's folder, made on first use and private to its owner."""
        folder = self.path / part
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

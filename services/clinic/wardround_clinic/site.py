"""What the clinic asks of the site that it stands in. The command that starts it supplies the answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wardround.federation.status import Point
from wardround.study.reading import Reading


@dataclass(frozen=True)
class SiteStudy:
    id: str
    model: str
    description: str
    state: str
    """In plain words."""
    digest: str = ""
    """Of exactly what is shown. An approval names it."""
    local: bool = False
    done: float = 0
    history: Sequence[Point] = ()
    approvable: bool = False
    running: bool = False


class Site(Protocol):
    def studies(self) -> Sequence[SiteStudy]:
        """Those that a hub offers and those run locally, newest first."""

    def approve(self, study: str, digest: str) -> None: ...

    def withdraw(self, study: str) -> None:
        """Leaves a federated study, or stops a local one."""

    def offer(self, dataset: str, path: Path, reading: Reading) -> None:
        """Makes a dataset one that studies can name."""

    def fine_tune(self, model: str, version: int, path: Path, reading: Reading) -> None:
        """Starts a study of this site alone. Its model goes only to this site's registry, and is not deployed."""

"""Simulated sites that drop out of training rounds, after the round has been opened for them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wardround.arrays import Arrays
from wardround.errors import InputError
from wardround.federation.charter import Charter
from wardround.federation.task import Contribution, Task, Work
from wardround.intake.dataset import Dataset
from wardround.study.schema import Study
from wardround.study.splits import draw
from wardround_trainer.party import MakeWork
from wardround_trainer.policy import SiteError

VARIABLE = "WARDROUND_SIMULATED_DROPOUTS"


def with_quorum(study: Study, sites: int, dropouts: int) -> Study:
    """The study with the largest quorum that every round can meet, unless it sets one that they can."""
    most = min(sites, study.federation.sample or sites) - dropouts
    if study.training.method != "gradient":
        raise InputError("--dropouts needs a study that trains in rounds; this one's only sum waits for every site")
    if most < (study.federation.quorum or 1):
        raise InputError(f"with {dropouts} dropouts, too few sites are left for a round")
    quorum = study.federation.quorum or most
    return study.model_copy(update={"federation": study.federation.model_copy(update={"quorum": quorum})})


@dataclass(frozen=True)
class _Unreliable:
    work: Work
    charter: Charter
    site: str
    dropouts: int

    def compute(self, task: Task, state: Arrays, advance: Callable[[float], None]) -> Contribution:
        salt = f"dropouts {self.charter.study.seed} {task.step}".encode()
        absent = sorted(self.charter.members, key=lambda site: draw(salt, site))[: self.dropouts]
        if task.kind == "train" and self.site in absent:
            raise SiteError("absent", f"this simulated site drops out of {task.step}")
        return self.work.compute(task, state, advance)


def dropping_out(make_work: MakeWork, dropouts: int) -> MakeWork:
    def make(charter: Charter, site: str, dataset: Dataset, folder: Path) -> Work:
        return _Unreliable(make_work(charter, site, dataset, folder), charter, site, dropouts)

    return make

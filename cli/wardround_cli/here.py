"""A cohort of one site, in this process, for data that is all here."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wardround.federation.task import Cohort, Progress
from wardround.intake.dataset import Dataset
from wardround.study.in_process import InProcess
from wardround.study.schema import Study
from wardround.study.work import StudyWork
from wardround_cli.datasets import list_left_out
from wardround_cli.progress import showing


@contextmanager
def here(
    study: Study, dataset: Dataset, salt: bytes, site: str = "local", watch: Callable[[Progress], None] = lambda _: None
) -> Iterator[Cohort]:
    with showing() as show, tempfile.TemporaryDirectory(prefix="wardround-") as folder:
        list_left_out({"This": dataset})

        def follow(progress: Progress) -> None:
            show(progress.stage, progress.done, progress.scores)
            watch(progress)

        yield InProcess({site: StudyWork(study, dataset, salt, Path(folder), site)}, follow)

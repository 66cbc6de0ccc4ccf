"""The work of a real study. TensorFlow is imported only when one needs it."""

from pathlib import Path

from wardround.federation.charter import Charter
from wardround.federation.task import Work
from wardround.intake.dataset import Dataset


def study_work(charter: Charter, site: str, dataset: Dataset, folder: Path) -> Work:
    from wardround.study.work import StudyWork

    return StudyWork(charter.study, dataset, bytes.fromhex(charter.salt), folder, site=site)

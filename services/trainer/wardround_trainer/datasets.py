"""Reads a site's dataset as a study needs it, and says what kind of fault stands in the way."""

from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from wardround.errors import WardroundError
from wardround.federation.status import Fault
from wardround.intake.dataset import ColumnsError, Dataset, LabelsError, load_dataset, read_dataset
from wardround.study.reading import Reading
from wardround.study.schema import Study
from wardround_trainer.folder import Settings
from wardround_trainer.policy import Policy, SiteError

_KINDS: dict[type[Exception], Fault] = {LabelsError: "labels", ColumnsError: "columns"}


def read_cases(settings: Settings, study: Study, advance: Callable[[int, int], None] | None = None) -> Dataset:
    source = settings.source(study.dataset)
    try:
        if source.listed:
            dataset = read_dataset(Path(source.path))
        else:
            reading = Reading.model_validate(study.reading.model_dump() | source.reading)
            dataset = load_dataset(Path(source.path), study.input, study.labels, reading, study.population, advance)
    except (WardroundError, OSError, ValidationError) as error:
        raise SiteError(_KINDS.get(type(error), "dataset"), str(error)) from error
    # A picture that names no patient counts as its own, and the promise would then cover a picture and not a person.
    if study.privacy and not source.listed and any(case.file and case.patient == case.key for case in dataset.cases):
        raise SiteError(
            "patients",
            f"differential privacy needs to know whose each picture in {study.dataset} is. Add the dataset again with "
            "--patient-pattern or --patient-column; if nobody has two pictures, with --patient-pattern '.+'",
        )
    check_patients(settings.policy, study, count_patients(dataset))
    return dataset


def count_patients(dataset: Dataset) -> int:
    return len({case.patient for case in dataset.cases})


def check_patients(policy: Policy, study: Study, patients: int) -> None:
    if patients < policy.min_patients:
        raise SiteError(
            "patients", f"{study.dataset} has {patients} patients, and --min-patients is {policy.min_patients}"
        )

"""Whether a case is among those whom a model is meant for. What is not known rules nobody out."""

from dataclasses import dataclass

from wardround.intake.cells import fold_name
from wardround.intake.settings import Population

AGE_NAMES = ("age", "patient age", "age years", "age approx")
SEX_NAMES = ("sex", "gender", "patient sex", "patient gender")

# Equipment and sites differ in which of these they write for the same examination.
_SAME = {"dx": "cr", "rg": "cr", "dr": "cr"}
_CHEST = ("chest", "thorax", "torax", "tórax", "torace", "lung")


@dataclass(frozen=True, slots=True)
class Tags:
    """What a DICOM file, or a table, says about its subject."""

    patient: str | None = None
    modality: str | None = None
    body_part: str | None = None
    age: float | None = None
    sex: str | None = None


def excluded(tags: Tags, population: Population) -> str | None:
    """Why the subject is outside the population, if it is."""
    if (
        tags.modality
        and population.modalities
        and _modality(tags.modality) not in map(_modality, population.modalities)
    ):
        return f"the modality is {tags.modality}, and the model is for {', '.join(population.modalities)}"
    if tags.body_part and population.body_parts and not any(_shows(tags.body_part, p) for p in population.body_parts):
        return f"the body part is {tags.body_part}, and the model is for {', '.join(population.body_parts)}"
    if tags.age is not None:
        youngest, oldest = population.min_age, population.max_age
        if youngest is not None and tags.age < youngest:
            return f"the patient's age is under {youngest:g}, the lowest that the model is for"
        if oldest is not None and (tags.age if oldest % 1 else tags.age // 1) > oldest:
            return f"the patient's age is over {oldest:g}, the highest that the model is for"
    if tags.sex and population.sex and tags.sex != population.sex:
        return f"the patient's sex is {tags.sex}, and the model is for {population.sex} patients"
    return None


def _modality(name: str) -> str:
    return _SAME.get(fold_name(name), fold_name(name))


def _shows(tag: str, part: str) -> bool:
    """The tag is often free text, such as `PORT CHEST`."""
    return any(name in fold_name(tag) for name in (_CHEST if fold_name(part) in _CHEST else [fold_name(part)]))

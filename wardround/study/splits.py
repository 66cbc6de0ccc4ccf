"""Which patients train, validate and test. It is a keyed hash of the patient, so no site or study can disagree."""

import hashlib
from collections.abc import Sequence
from typing import Literal, get_args

from wardround.intake.cases import Case
from wardround.study.recipe import Split

Part = Literal["train", "val", "test"]
PARTS: tuple[Part, ...] = get_args(Part)


def draw(salt: bytes, text: str) -> float:
    """A number from 0 to 1 that only the salt and the text decide."""
    return int.from_bytes(hashlib.sha256(salt + b"\0" + text.encode()).digest()[:6]) / 2**48


def assign(cases: Sequence[Case], salt: bytes, split: Split) -> list[Part | None]:
    """Each case's part. A dataset's own test and validation cases stay so, and a tiny validation split is topped up.

    A patient is in one part alone: where the dataset has one in several, the cases in the earlier parts get None.
    """
    pairs = [(case.patient, case.split) for case in cases]
    own = [part for _, part in pairs]
    latest = {patient: part for wanted in ("val", "test") for patient, part in pairs if part == wanted}
    test = 0 if "test" in own else split.test
    validation = split.validation if own.count("val") < split.validation / 2 * (len(own) - own.count("test")) else 0

    def place(patient: str, part: Part | None) -> Part | None:
        if patient in latest:
            return part if part == latest[patient] else None
        lot = draw(salt, patient)
        return "val" if lot < validation else "test" if lot >= 1 - test else "train"

    return [place(patient, part) for patient, part in pairs]

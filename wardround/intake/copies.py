"""Keeps a picture, or a patient, from counting twice or from lying on both sides of a split."""

from collections import defaultdict
from pathlib import Path

from wardround.intake.cases import Case, Findings

_RANK = {None: 0, "train": 1, "val": 2, "test": 3}


def settle_copies(candidates: list[tuple[str, bytes, Case]], folder: Path, multi: bool, found: Findings) -> None:
    """Each candidate is a file's name, a digest of its pixels, and its case, whose patient may be empty."""
    groups: dict[bytes, list[tuple[str, Case]]] = defaultdict(list)
    for name, picture, case in candidates:
        groups[picture].append((name, case))
    # Two names on one picture are one person.
    alias: dict[str, str] = {}

    def person(patient: str) -> str:
        while patient in alias:
            patient = alias[patient]
        return patient

    for group in groups.values():
        first, *others = sorted({person(case.patient) for _, case in group if case.patient}) or [""]
        alias |= dict.fromkeys(others, first)

    kept = unnamed = 0
    for group in groups.values():
        labels = {case.labels for _, case in group}
        if len(labels) > 1 and not multi:
            for name, case in group:
                other = next(twin for twin, copy in group if copy.labels != case.labels)
                found.leave(name, f"it is the same picture as {other}, with a conflicting label")
            continue
        group.sort(key=lambda entry: -_RANK[entry[1].split])
        patient = person(max(case.patient for _, case in group))
        unnamed += not patient
        patient = patient or min(case.key for _, case in group)
        merged = tuple(sorted({index for label in labels for index in label})) if multi else labels.pop()
        for copy, (name, case) in enumerate(group):
            # A dataset's own test split stays whole, so that scores compare with published ones. A second copy of
            # that split, as in Kaggle's archive of Kermany's X-rays, does not.
            beside = name.rpartition("/")[0] == group[0][0].rpartition("/")[0]
            if copy and not (beside and case.split == "test"):
                found.leave(name, f"it is a duplicate of {group[0][0]}")
                continue
            kept += copy > 0
            key = f"{case.key}-{copy}" if copy else case.key
            found.cases.add(b"", key, patient, merged, case.split, case.site, f"{folder}/{name}", case.age, case.sex)
    if kept:
        found.warnings.append(
            f"The test split holds {kept} duplicate pictures. They are kept, as it is the dataset's own."
        )
    if unnamed:
        found.warnings.append(
            f"{unnamed} pictures name no patient, so each counts as its own. If one person has several, scores will be "
            "too high: set reading.patient_pattern or reading.patient_column."
        )


def separate_splits(found: Findings, folder: Path) -> None:
    """A patient belongs to the latest split that the dataset puts them in. Their cases in others are left out."""
    patients, splits, files = (found.cases.columns[name] for name in ("patient", "split", "file"))
    sides: dict[str, str] = {}
    for patient, split in zip(patients, splits, strict=True):
        if _RANK[split] > _RANK[sides.get(patient)]:
            sides[patient] = split
    dropped = set()
    for index, (patient, split) in enumerate(zip(patients, splits, strict=True)):
        side = sides.get(patient)
        if side != split and (split or side == "test"):
            dropped.add(index)
            name = files[index].removeprefix(f"{folder}/") if files[index] else f"a {split} row of patient {patient}"
            found.leave(name, f"its patient is also in the {side} split")
        else:
            splits[index] = side
    if dropped:
        found.cases = found.cases.without(dropped)

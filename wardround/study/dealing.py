"""Deals one dataset's patients out to simulated sites."""

from collections import defaultdict
from collections.abc import Mapping
from enum import StrEnum

import numpy as np

from wardround.arrays import Array
from wardround.errors import DatasetError
from wardround.intake.cases import Cases, Dataset
from wardround.study.recipe import Split
from wardround.study.splits import assign, draw

SKEWED_PREVALENCES = (0.2, 0.8, 0.5)


class Deal(StrEnum):
    EVEN = "even"
    SIZE = "size-skewed"
    CLASS = "class-skewed"
    NATURAL = "natural"


def deal(dataset: Dataset, how: Deal | None, sites: int | None, seed: int) -> dict[str, Dataset]:
    """With neither `how` nor `sites`, a dataset that names its own sites keeps them, and any other goes to three."""
    named = all(case.site for case in dataset.cases)
    own = len({case.site for case in dataset.cases}) if named else 0
    how = how or (Deal.NATURAL if own > 1 and sites in (None, own) else Deal.EVEN)
    if how == Deal.NATURAL:
        if not named:
            raise DatasetError("a natural split needs a site for each case: set reading.site_column")
        if sites not in (None, own):
            raise DatasetError(f"the dataset has {own} sites of its own, not {sites}")
        places = [_as_name(case.site or "") for case in dataset.cases]
    else:
        home = _place_patients(dataset, how, sites or 3, seed)
        places = [home.get(case.patient, "") for case in dataset.cases]
    shares: dict[str, Cases] = defaultdict(Cases)
    for case, place in zip(dataset.cases, places, strict=True):
        if place:
            shares[place].append(case)
    names = sorted(shares, key=lambda name: (len(name), name) if how != Deal.NATURAL else (0, name))
    return {name: Dataset(shares[name], dataset.left_out[index :: len(names)]) for index, name in enumerate(names)}


def rivals(shares: Mapping[str, Dataset], salt: bytes, split: Split) -> dict[str, Dataset]:
    """The sites' data pooled, and each site's alone. All have every site's test cases, so that scores compare."""
    placed = {}
    for site, share in shares.items():
        parts = assign(share.cases, salt, split)
        placed[site] = [case._replace(split=part) for case, part in zip(share.cases, parts, strict=True) if part]

    def trained_at(*sites: str) -> Dataset:
        kept = (case for site, cases in placed.items() for case in cases if site in sites or case.split == "test")
        return Dataset(Cases(kept))

    return {"pooled": trained_at(*shares)} | {f"{site} alone": trained_at(site) for site in shares}


def _as_name(site: str) -> str:
    safe = "".join(each if each.isascii() and each.isalnum() else "-" for each in site).strip("-")[:48]
    return safe if safe == site else f"{safe or 'site'}-{int(draw(b'', site) * 16**4):04x}"


def _place_patients(dataset: Dataset, how: Deal, sites: int, seed: int) -> dict[str, str]:
    patients = {case.patient: (case.split or "train", case.labels[:1]) for case in dataset.cases}
    if len(patients) < sites:
        raise DatasetError(f"there are more sites ({sites}) than patients ({len(patients)})")
    groups: dict[tuple[str, tuple[int, ...]], list[str]] = defaultdict(list)
    for patient in sorted(patients, key=lambda patient: draw(b"deal %d" % seed, patient)):
        split, label = patients[patient]
        groups[split, label if how == Deal.CLASS and split == "train" else ()].append(patient)
    sizes = np.geomspace(8, 1, sites) if how == Deal.SIZE else np.ones(sites)
    shares = dict.fromkeys(groups, sizes / sizes.sum())
    if how == Deal.CLASS:
        counts = {group: len(members) for group, members in sorted(groups.items()) if group[0] == "train"}
        shares |= zip(counts, _class_shares(np.array(list(counts.values())), sites, seed), strict=True)
    places: dict[str, str] = {}
    for group, members in groups.items():
        ends = np.round(np.cumsum(shares[group]) * len(members))
        owners = np.searchsorted(ends, np.arange(len(members)), side="right")
        places |= {patient: f"site-{site + 1}" for patient, site in zip(members, owners, strict=True) if site < sites}
    if (used := len(set(places.values()))) < sites:
        raise DatasetError(f"{len(patients)} patients are too few for this split: only {used} of {sites} sites get any")
    return places


def _class_shares(counts: Array, sites: int, seed: int) -> Array:
    """(classes, sites). Two classes go to equal sites at set prevalences, and the patients left over are not used."""
    if len(counts) != 2:
        return np.random.default_rng(seed).dirichlet(np.full(sites, 0.5), len(counts))
    positive = np.resize(SKEWED_PREVALENCES, sites)
    wanted = np.stack([1 - positive, positive]) / counts[:, None]
    shares: Array = wanted / wanted.sum(axis=1).max()
    return shares

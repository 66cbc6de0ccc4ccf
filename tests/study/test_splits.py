from collections import Counter

import pytest

from wardround.errors import DatasetError
from wardround.intake.cases import Case, Dataset
from wardround.study.dealing import Deal, deal, rivals
from wardround.study.recipe import Split
from wardround.study.splits import assign


def cases(count, split=None, first=0):
    """Two cases for each patient; three patients in four are ill."""
    return [Case(f"k{i}", f"p{i // 2}", (int(i // 2 % 4 > 0),), split) for i in range(first, first + count)]


def test_a_patient_has_one_part_whatever_else_the_site_holds():
    everyone = cases(4000)
    parts = assign(everyone, b"salt", Split())
    assert parts[::2] == parts[1::2]
    assert parts[100:300] == assign(everyone[100:300], b"salt", Split())
    assert parts != assign(everyone, b"pepper", Split())
    assert [parts.count(part) / 4000 for part in ("train", "val", "test")] == pytest.approx([0.65, 0.2, 0.15], abs=0.03)


def test_a_datasets_own_test_split_is_honoured_and_only_a_tiny_validation_split_is_topped_up():
    tiny = assign(cases(1000, "train") + cases(8, "val", 1000) + cases(100, "test", 2000), b"salt", Split())
    assert tiny[1000:] == ["val"] * 8 + ["test"] * 100
    assert set(tiny[:1000]) == {"train", "val"}
    ample = assign(cases(1000, "train") + cases(200, "val", 1000) + cases(100, "test", 2000), b"salt", Split())
    assert Counter(ample) == {"train": 1000, "val": 200, "test": 100}


def test_a_patient_on_both_sides_of_a_split_is_not_trained_on():
    assert assign([Case("a", "p", (0,), "train"), Case("b", "p", (0,), "test")], b"", Split()) == [None, "test"]


@pytest.mark.parametrize("how", [Deal.EVEN, Deal.SIZE, Deal.CLASS])
@pytest.mark.parametrize("sites", [1, 3, 20])
def test_no_patient_is_at_two_sites_and_every_test_case_is_kept(how, sites):
    shares = deal(Dataset(cases(4000, "train") + cases(600, "test", 4000)), how, sites, seed=0)
    patients = [{case.patient for case in share.cases} for share in shares.values()]
    assert len(shares) == sites
    assert sum(map(len, patients)) == len(set().union(*patients))
    assert sum(case.split == "test" for share in shares.values() for case in share.cases) == 600


def test_skewed_sites_are_skewed():
    dataset = Dataset(cases(4000))
    assert [len(share.cases) for share in deal(dataset, Deal.SIZE, 2, 0).values()] == [3556, 444]
    skewed = deal(dataset, Deal.CLASS, 3, 0).values()
    assert [sum(c.labels[0] for c in s.cases) / len(s.cases) for s in skewed] == pytest.approx(
        [0.2, 0.8, 0.5], abs=0.01
    )


def test_a_dataset_that_names_its_sites_keeps_them_unless_told_otherwise():
    dataset = Dataset([case._replace(site=("north", "St. Mary/2")[i // 20]) for i, case in enumerate(cases(40))])
    assert [name[:9] for name in deal(dataset, None, None, 0)] == ["St--Mary-", "north"]
    assert list(deal(dataset, None, 3, 0)) == ["site-1", "site-2", "site-3"]


def test_more_sites_than_patients_is_named():
    with pytest.raises(DatasetError, match=r"more sites \(5\) than patients \(4\)"):
        deal(Dataset(cases(8)), None, 5, 0)


def test_a_site_alone_trains_on_its_own_patients_and_is_tested_on_everyones():
    shares = deal(Dataset(cases(1200)), None, 3, 0)
    arms = rivals(shares, b"salt", Split())
    tested = {arm: {case.key for case in data.cases if case.split == "test"} for arm, data in arms.items()}
    assert tested["site-2 alone"] == tested["pooled"] != set()
    assert {c.key for c in arms["site-2 alone"].cases} - tested["pooled"] < {c.key for c in shares["site-2"].cases}

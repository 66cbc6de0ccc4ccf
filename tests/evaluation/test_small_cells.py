import numpy as np
import pytest

from wardround.evaluation.details import reported
from wardround.study.labels import Labels

LABELS = Labels(classes=("well", "ill"))


def groups(**sizes):
    counts = {name: np.array([[[well - 1, 1, 0], [1, ill - 1, 0]]], float) for name, (well, ill) in sizes.items()}
    return reported({name: {"outcomes": outcomes} for name, outcomes in counts.items()}, LABELS)


def group(well, ill):
    return groups(only=(well, ill))["only"]


def test_a_small_group_cannot_be_had_by_subtracting_the_others():
    shown = groups(tiny=(1, 1), middle=(20, 20), large=(50, 50))
    assert [name for name, figures in shown.items() if figures] == ["large"]
    shown = groups(lopsided=(2, 60), middle=(20, 20), large=(50, 50))
    assert [name for name, figures in shown.items() if figures.specificity] == ["large"]
    assert all(figures.accuracy for figures in shown.values())


def test_a_group_of_under_ten_is_not_shown():
    assert group(5, 4) is None


@pytest.mark.parametrize(("well", "ill"), [(9, 40), (40, 9)])
def test_a_group_with_few_on_one_side_shows_only_its_accuracy(well, ill):
    shown = group(well, ill).model_dump(exclude_none=True)
    assert set(shown) == {"n", "abstained", "accuracy", "accuracy_interval"}
    assert shown["accuracy"] == pytest.approx(47 / 49)


def test_a_large_group_has_every_figure_with_its_interval():
    shown = group(10, 20)
    assert (shown.specificity, shown.sensitivity) == pytest.approx((0.9, 0.95))
    assert shown.specificity_interval == pytest.approx((0.596, 0.982), abs=1e-3)

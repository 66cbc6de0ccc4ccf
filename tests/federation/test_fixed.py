import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wardround.errors import StudyError, TooLargeError
from wardround.federation.fixed import Layout, RangeError
from wardround.federation.task import Slot

slots = st.dictionaries(
    st.text("abc", min_size=1, max_size=2),
    st.builds(Slot, st.lists(st.integers(0, 7), max_size=3).map(tuple), st.sampled_from([32, 64]), st.integers(-2, 16)),
    max_size=4,
)


def added(layout, buffers):
    total = np.zeros(layout.size, np.uint8)
    for buffer in buffers:
        layout.add(0, total, buffer)
    return total


@settings(max_examples=60, derandomize=True, deadline=None)
@given(slots, st.integers(1, 5), st.integers(0, 99))
def test_a_total_is_the_sum_of_the_rounded_values_in_any_order(slots, sites, seed):
    random, layout = np.random.default_rng(seed), Layout(slots)
    answers = [{name: random.normal(0, 5, slot.shape) for name, slot in slots.items()} for _ in range(sites)]
    buffers = [layout.encode(answer, sites) for answer in answers]
    assert added(layout, buffers).tobytes() == added(layout, buffers[::-1]).tobytes()
    for name, total in layout.decode(added(layout, buffers), sites).items():
        unit = 2.0 ** -slots[name].scale
        assert np.array_equal(total, sum(np.rint(answer[name] / unit) for answer in answers) * unit)
        assert (total.shape, total.dtype.itemsize * 8) == (slots[name].shape, slots[name].bits)


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("sites", [1, 2, 3])
def test_the_largest_value_that_is_accepted_cannot_wrap_round(bits, kind, sites):
    layout, value = Layout({"x": Slot((2,), bits)}), kind(2 ** (bits - 1) / sites + 1)
    with pytest.raises(RangeError):
        layout.encode({"x": np.array([np.nextafter(value, kind(np.inf)), 0], kind)}, sites)
    while int(value) * sites >= 2 ** (bits - 1):
        value = min(np.nextafter(value, kind(0)), np.floor(value) - 1)
    buffer = layout.encode({"x": np.array([value, -value], kind)}, sites)
    total = layout.decode(added(layout, [buffer] * sites), sites)["x"]
    assert total.tolist() == pytest.approx([float(value) * sites, -float(value) * sites])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e38])
def test_a_value_that_is_not_finite_is_refused_wherever_it_lies(value):
    values = np.zeros(100_000, np.float32)
    values[-1] = value
    with pytest.raises(RangeError, match="weights holds a value"):
        Layout({"weights": Slot(values.shape, 32, 22)}).encode({"weights": values}, 3)


@pytest.mark.parametrize("place", [0, 39, 47, 48, 60])
def test_a_damaged_total_is_thrown_away(place):
    layout = Layout({"wide": Slot((2,)), "narrow": Slot((4,), 32)})
    buffer = layout.encode({"wide": np.ones(2), "narrow": np.ones(4)}, 1)
    buffer[place] ^= 4
    with pytest.raises(StudyError, match="damaged"):
        layout.decode(buffer, 1)


def test_reused_memory_leaves_nothing_of_its_past_in_a_contribution():
    before = Layout({"x": Slot((1 << 21,), 32)})
    before.encode({"x": np.full(1 << 21, -1)}, 1)
    shapes = {"wide": Slot((1,)), "x": Slot(((1 << 21) - 7,), 32)}
    buffer = Layout(shapes).encode({name: np.zeros(slot.shape) for name, slot in shapes.items()}, 1)
    assert not buffer[1:].any()


def test_memory_is_not_reused_while_a_total_is_still_held():
    layout = Layout({"x": Slot((1 << 21,), 32)})
    totals = [layout.decode(layout.encode({"x": np.full(1 << 21, n)}, 1), 1)["x"][5:9] for n in range(4)]
    assert [total[0] for total in totals] == [0, 1, 2, 3]


def test_an_answer_of_the_wrong_form_or_past_the_limit_is_named():
    layout = Layout({"x": Slot((2,))})
    with pytest.raises(StudyError, match="differ in x, y"):
        layout.encode({"y": np.ones(2)}, 1)
    with pytest.raises(StudyError, match=r"x has the shape \(3,\)"):
        layout.encode({"x": np.ones(3)}, 1)
    with pytest.raises(TooLargeError):
        Layout({"x": Slot((1 << 40,))})

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wardround.errors import InputError
from wardround.intake.cells import number
from wardround.intake.limits import count_magnitudes, with_limits
from wardround.intake.row import encode, owners, read_row
from wardround.intake.settings import Column, Population, TableIntake

INTAKE = TableIntake(
    columns=(
        Column(name="age", mean=50, std=10),
        Column(name="chol", unit="mg/dL", missing=("0",), low=40, high=1000),
        Column(name="smoker"),
        Column(name="pain", categories=("none", "1", "typical angina")),
    )
)
ROW = {"age": 60, "chol": 200, "smoker": 1, "pain": "none"}


def value(name, given):
    row = read_row(ROW | {name: given}, INTAKE)
    assert row.unfamiliar is None
    return row.values[list(ROW).index(name)]


@settings(derandomize=True, deadline=None)
@given(
    st.integers(-(10**11), 10**11),
    st.sampled_from([".,", ",.", "\N{NARROW NO-BREAK SPACE},", "'."]),
    st.sampled_from([1, 2, 4]),
)
def test_a_number_reads_back_in_any_locale(digits, marks, places):
    written = f"{digits / 10**places:,.{places}f}".translate(str.maketrans(",.", marks))
    assert number(written) == digits / 10**places


@pytest.mark.parametrize("text", ["1,2,3", "1.2.3", "12 34", "1_000", "inf", "0x10", "<5", "45%", "120/80", "10²", "½"])
def test_what_only_looks_like_a_number_is_not_one(text):
    assert number(text) is None


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        *(("smoker", yes, 1) for yes in (True, "Yes", "y", "TRUE", "WAHR", "1.0", np.int64(1))),
        *(("smoker", no, 0) for no in (False, "NO", "n", "F", "0")),
        *(("pain", one, 1) for one in (1, 1.0, "1,0", "yes")),
        ("pain", "None", 0),
        ("pain", "Typical_Angina ", 2),
        ("age", "\N{FULLWIDTH DIGIT SIX}\N{FULLWIDTH DIGIT ONE}", 61),
        ("age", "61,5", 61.5),
        ("smoker", "1.125", 1.125),
    ],
)
def test_usual_spellings_mean_the_same(name, given, expected):
    assert value(name, given) == expected


@pytest.mark.parametrize("given", [None, "", "?", "NA", "n/a", "#N/A", "NULL", "-", float("nan"), 0, "0.0"])
def test_usual_spellings_of_missing(given):
    assert np.isnan(value("chol", given))


def test_a_sign_tells_categories_apart():
    intake = TableIntake(columns=(Column(name="her2", categories=("HER2+", "HER2-", "01", "1")),))
    assert [read_row({"HER2": text}, intake).values[0] for text in ("her2-", "her2+", "01", 1)] == [1, 0, 2, 3]
    assert read_row({"her2": "HER2"}, intake).unfamiliar


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"pain": "sharp"}, "pain is 'sharp', which is not one of none, 1"),
        ({"chol": 5.2}, "chol is 5.2, far outside the expected range (below 40); is it in mg/dL?"),
        ({"age": 720}, "age is 720"),
        ({"smoker": "1e999"}, "smoker is inf"),
        (dict.fromkeys(ROW), "every value is missing"),
        ({"age": 12}, "age is under 18"),
    ],
)
def test_an_unfamiliar_row_is_named(change, named):
    assert named in read_row(ROW | change, INTAKE, Population(min_age=18)).unfamiliar


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROW | {"chol": "1,234"}, "chol.*decimal comma or a thousands comma"),
        (ROW | {"age": "old"}, "age is 'old'"),
        (ROW | {"age": [1]}, "age must be one number"),
        (ROW | {"AGE": 3}, "twice"),
        ({"agee": 60, "chol": 200, "smoker": 1, "pain": "none"}, "no age; is 'agee' misspelt"),
    ],
)
def test_an_unreadable_row_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        read_row(row, INTAKE)


def test_the_encoding_standardises_and_flags_what_is_missing():
    values = np.array([[60, np.nan, 1, 2], [40, 3, 0, np.nan]])
    assert encode(values, INTAKE).tolist() == [[1, 0, 0, 1, 1, 0, 0, 0, 1, 0], [-1, 0, 3, 0, 0, 0, 0, 0, 0, 1]]
    assert np.array_equal(encode(values[1], INTAKE), encode(values, INTAKE)[1])
    assert owners(INTAKE) == (0, 0, 1, 1, 2, 2, 3, 3, 3, 3)


@pytest.mark.parametrize(
    ("draw", "other_unit"),
    [
        (lambda random: random.normal(240, 45, 5000), 6.2),
        (lambda random: random.normal(37, 0.7, 5000), 98.6),
        (lambda random: random.normal(-900, 30, 5000), -9),
        (lambda random: random.normal(0, 1, 5000), 50),
        (lambda random: random.lognormal(1, 1, 5000), 5000),
        (lambda random: 1.0 * (random.random(5000) < 0.01), 7),
    ],
)
def test_learnt_limits_pass_new_patients_and_stop_other_units(draw, other_unit):
    seen, new = (draw(np.random.default_rng(seed)) for seed in (0, 1))
    seen[0] = other_unit  # One typing mistake in training must not open the door.
    counts = count_magnitudes(seen[:100, None]) + count_magnitudes(seen[100:, None])
    intake = with_limits(TableIntake(columns=(Column(name="x"),)), counts)
    assert np.mean((new < intake.columns[0].low) | (new > intake.columns[0].high)) <= 0.001
    assert read_row({"x": other_unit}, intake).unfamiliar

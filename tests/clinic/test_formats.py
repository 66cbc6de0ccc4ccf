import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.clinic.ward import TIME, observation
from wardround.errors import InputError, TooLargeError
from wardround_clinic.vitals.formats import MAX_READINGS, decode, read_message
from wardround_clinic.vitals.signs import SIGNS

NOW = 1_800_000_000
AT = NOW - 60


PRESSURE = {
    "resourceType": "Observation",
    "effectiveDateTime": TIME,
    "code": {"coding": [{"code": "85354-9"}]},
    "component": [observation("8480-6", 120, "mm[Hg]"), observation("8462-4", 80, "mm[Hg]")],
}
SAME_READINGS = {
    "flat": {"time": TIME, "spo2": 95, "pulse": 72, "temperature": 37, "systolic": 120, "diastolic": 80},
    "flat, with units and other names": {
        "timestamp": AT * 1000,
        "Oxygen Saturation": {"value": 0.95, "unit": "/"},
        "heart_rate": 72,
        "temp": {"value": 98.6, "unit": "°F"},
        "blood_pressure": {"systolic": 15.99868, "diastolic": 10.66579, "unit": "kPa"},
        "activity": None,
    },
    "one by one": [
        {"sign": sign, "value": value, "time": AT}
        for sign, value in {"spo2": 95, "pulse": 72, "temperature": 37, "systolic": 120, "diastolic": 80}.items()
    ],
    "senml": [
        {"bn": "urn:dev:mac:0024befffe804ff1:", "bt": AT - 10, "bu": "Pa", "bver": 10},
        {"n": "spo2", "u": "/", "v": 0.95, "t": 10},
        {"n": "pulse", "u": "Hz", "v": 1.2, "t": 10},
        {"n": "temperature", "u": "K", "v": 310.15, "t": 10},
        {"n": "systolic", "bv": 10_000, "v": 5998.68, "t": 10},
        {"n": "diastolic", "v": 665.79, "bt": 0, "t": -60},
    ],
    "fhir": {
        "resourceType": "Bundle",
        "entry": [
            {"resource": resource}
            for resource in (
                observation("59408-5", 95, "%"),
                observation("8867-4", 72, "/min"),
                observation("8310-5", 98.6, "[degF]"),
                PRESSURE,
            )
        ],
    },
}


@pytest.mark.parametrize("form", SAME_READINGS)
def test_every_format_and_unit_gives_the_same_readings(form):
    message = read_message(SAME_READINGS[form], NOW)
    assert message.rejected == []
    expected = {"spo2": 95, "pulse": 72, "temperature": 37, "systolic": 120, "diastolic": 80}
    assert [tuple(reading) for _, reading in message.readings] == [(AT, *pair) for pair in expected.items()]


def test_observed_signs_take_words():
    pack = [{"bu": "%", "n": "on_oxygen", "vb": True}, {"n": "consciousness", "vs": "Confused"}]
    assert [reading.value for _, reading in read_message(pack, NOW).readings] == [1, 1]


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ({"spo2": 140}, "impossible"),
        ({"spo2": 0.95}, "another unit"),
        ({"temperature": 98.6}, "another unit"),
        ({"pulse": "72"}, "needs a number"),
        ({"pulse": True}, "needs a number"),
        ({"pulse": {"value": 72, "unit": "kg"}}, "cannot be in 'kg'"),
        ({"glucose": 5}, "not one of spo2"),
        ({"pulse": 72, "time": "2027-01-15T08:00:00"}, "needs its zone"),
        ({"pulse": 72, "time": "15/01/2027"}, "is not like"),
        ({"pulse": 72, "time": NOW + 3600}, "in the future"),
        ({"pulse": 72, "time": 0}, "before 2000"),
        ({"pulse": 72, "measured_at": TIME}, "the time goes in 'time'"),
        ({"sign": "pulse", "value": 72, "when": TIME}, "only a value, a unit and a time"),
        ({"n": "pulse", "v": 72, "scale_": 2}, "extension"),
        (observation("8867-4", 72, "/min", status="entered-in-error"), "entered-in-error"),
        (observation("8867-4", 72, "/min", effectiveDateTime=None), "no effective time"),
        (observation("8867-4", 72, "/min", valueQuantity={"value": 70, "comparator": "<"}), "a bound"),
        ({"resourceType": "Patient"}, "not an Observation"),
    ],
)
def test_a_bad_reading_is_rejected_with_its_cause_and_the_rest_are_kept(item, cause):
    message = read_message([{"pulse": 60}, item], NOW)
    assert [position for position, _ in message.readings] == [0]
    ((position, reason),) = message.rejected
    assert position == 1
    assert cause in reason


def test_what_is_not_a_message_is_refused():
    for body in (b"", b"{", b'{"pulse": NaN}', b"[]", b"[" * 100_000, b"\xff"):
        with pytest.raises(InputError):
            read_message(decode(body), NOW)
    with pytest.raises(TooLargeError):
        read_message([{"pulse": 60, "spo2": 99}] * (MAX_READINGS // 2 + 1), NOW)


KEYS = st.sampled_from(
    "n v vs bn bt bu bv bver t u sign value unit time pulse on_oxygen resourceType entry resource code coding "  # noqa: SIM905
    "component valueQuantity effectiveDateTime subject readings status".split()
)
ATOMS = st.sampled_from([None, True, 72, -1, 1e308, NOW, "", "pulse", "Observation", "Bundle", "8867-4", TIME])
JSON = st.recursive(ATOMS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=6))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(JSON)
def test_any_json_gives_possible_readings_or_a_clear_error(document):
    try:
        message = read_message(document, NOW)
    except InputError:
        return
    for _, reading in message.readings:
        low, high = SIGNS[reading.sign].possible
        assert low <= reading.value <= high

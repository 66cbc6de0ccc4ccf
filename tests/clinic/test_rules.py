import random

import pytest

from tests.clinic.ward import ILL, WELL
from wardround_clinic.alerts.baseline import follow
from wardround_clinic.alerts.news2 import Level, news2
from wardround_clinic.alerts.rules import CURRENT, silence, vital_concerns
from wardround_clinic.simulator import moment

HOUR = 3600
# Both edges of every band of the published chart.
CHART = {
    "breathing_rate": {0: 3, 8: 3, 9: 1, 11: 1, 12: 0, 20: 0, 21: 2, 24: 2, 25: 3},
    "spo2": {91: 3, 92: 2, 93: 2, 94: 1, 95: 1, 96: 0, 100: 0},
    "systolic": {90: 3, 91: 2, 100: 2, 101: 1, 110: 1, 111: 0, 219: 0, 220: 3},
    "pulse": {40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130: 2, 131: 3},
    "temperature": {35.0: 3, 35.1: 1, 36.0: 1, 36.1: 0, 38.0: 0, 38.1: 1, 39.0: 1, 39.1: 2},
    "on_oxygen": {0: 0, 1: 2},
    "consciousness": {0: 0, 1: 3, 4: 3},
}


def after(readings):
    trends = {}
    for at, values in readings:
        for sign, value in values.items():
            trends[sign] = follow(trends.get(sign), sign, at, value)
    return trends


def rules(readings, scale=1):
    return [concern.rule for concern in vital_concerns(after(readings), scale, readings[-1][0])]


def steady(values, start, end, step=300):
    return [(at, values) for at in range(int(start * HOUR), int(end * HOUR) + 1, step)]


@pytest.mark.parametrize("sign", CHART)
def test_each_band_scores_as_the_chart_does(sign):
    assert {value: news2({sign: value}).total for value in CHART[sign]} == CHART[sign]


def test_scale_two_penalises_high_saturation_only_on_oxygen():
    low = {83: 3, 84: 2, 85: 2, 86: 1, 87: 1, 88: 0, 92: 0}
    for oxygen, high in ((0, {93: 0, 100: 0}), (1, {93: 1, 94: 1, 95: 2, 96: 2, 97: 3})):
        expected = low | high
        assert {value: news2({"spo2": value, "on_oxygen": oxygen}, 2).points["spo2"] for value in expected} == expected


def test_a_value_between_bands_is_scored_as_it_would_be_charted():
    assert [news2({"spo2": value}).total for value in (91.4, 91.5)] == [3, 2]
    assert [news2({"temperature": value}).total for value in (38.04, 38.056)] == [0, 1]


@pytest.mark.parametrize(
    ("values", "level"),
    [
        ({"spo2": 93, "breathing_rate": 22}, None),
        ({"spo2": 91}, Level.LOW),
        ({"spo2": 93, "breathing_rate": 22, "pulse": 95}, Level.MEDIUM),
        ({"spo2": 91, "breathing_rate": 25}, Level.MEDIUM),
        ({"spo2": 91, "breathing_rate": 25, "pulse": 95}, Level.HIGH),
    ],
)
def test_the_triggers_are_the_published_ones(values, level):
    assert news2(values).level == level


def test_a_score_is_partial_until_every_input_is_there():
    (partial,) = vital_concerns(after([(0, ILL)]), 1, 0)
    assert partial.title == "NEWS2 of 9 (partial)"
    assert "oxygen therapy, consciousness" in partial.detail
    assert "X-ray" in partial.detail
    (whole,) = vital_concerns(after([(0, ILL | {"on_oxygen": 1, "consciousness": 0})]), 1, 0)
    assert whole.title == "NEWS2 of 11"


def test_old_readings_and_unscored_patients_give_no_score():
    assert rules([(0, ILL), (CURRENT + 1, {"activity": 3})]) == []
    assert rules([(0, ILL)], scale=0) == []


@pytest.mark.parametrize("step", [1, 60, 600])
def test_a_change_that_news2_calls_normal_alerts_once_it_has_lasted(step):
    before = steady({"pulse": 55}, 0, 3, step)
    assert rules(before + steady({"pulse": 88}, 3.01, 3.4, step)) == []
    assert rules(before + steady({"pulse": 88}, 3.01, 4, step)) == ["baseline"]


def test_spikes_improvements_and_a_short_history_are_no_change():
    before = steady({"pulse": 55, "spo2": 94}, 0, 3, 60)
    assert rules([*before, (3 * HOUR + 30, {"pulse": 200}), *steady({"pulse": 55}, 3.02, 3.6, 60)]) == []
    assert rules(before + steady({"spo2": 99}, 3.01, 5)) == []
    assert rules(steady({"pulse": 55}, 0, 0.1) + steady({"pulse": 88}, 0.2, 1)) == []


def test_a_change_becomes_the_baseline_after_a_day():
    assert rules(steady({"pulse": 55}, 0, 3) + steady({"pulse": 88}, 3.1, 28)) == []


def test_a_stable_patient_with_noisy_readings_raises_nothing_in_a_week():
    noise, trends = random.Random(0), {}
    for at in range(0, 168 * HOUR, 300):
        for sign, value in moment(at, 0, noise).items():
            if sign in WELL:
                trends[sign] = follow(trends.get(sign), sign, at, value)
        assert not list(vital_concerns(trends, 1, at))


def test_a_late_reading_does_not_replace_a_newer_one():
    assert after([(100, {"pulse": 70}), (50, {"pulse": 150})])["pulse"].value == 70


def test_a_device_is_silent_only_after_its_own_patience():
    assert silence("watch", 0, 15, 900) is None
    assert silence("watch", 0, 15, 901).about == "watch"

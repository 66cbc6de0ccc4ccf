"""Simulated rollouts: seeded streams of synthetic answers, judged after every batch as the controller would."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, norm

from wardround_registry.verdict import ABSTAINED, FAILED, Limits, Seen, bounds, judge

ROLLOUTS = 40
WELL, ILL = '["well"]', '["ill"]'
OTHER = {WELL: ILL, ILL: WELL}


def accurate(share):
    """Wrong mostly on the hardest cases, as two models of one problem are, and on a few others."""

    def answer(truth, hardness, chance):
        wrong = hardness < 0.7 * (1 - share) or chance.random() < 0.3 * (1 - share)
        return OTHER[truth] if wrong else truth

    return answer


def sometimes(answer, share):
    return lambda *case: answer if case[2].random() < share else accurate(0.93)(*case)


def roll_out(seed, stable, candidate, limit=0.15, ill=0.5, labelled=0.0, slower=0.02):
    """The verdict, and the stage at which it came. One in ten callers gets the canary."""
    chance, seen, stage = random.Random(seed), Counter(), 0
    for _ in range(400):
        for _ in range(20):
            case = ILL if chance.random() < ill else WELL, chance.random(), chance
            truth = case[0] if chance.random() < labelled else None
            canary = stage and chance.random() < 0.1
            seen[stable(*case), candidate(*case), truth, chance.random() < slower, stage * canary] += 1
        groups = [
            Seen(a, b, n, t, slow, 0 < at == stage, n * 0.01, n * 0.01) for (a, b, t, slow, at), n in seen.items()
        ]
        verdict = judge(groups, Limits(disagreement=limit), stage, 0)
        if verdict.action == "roll back" or (verdict.action == "advance" and (stage := stage + 1) == 2):
            break
    return verdict, stage


@pytest.mark.parametrize(
    ("stable", "candidate", "traffic"),
    [
        (0.93, 0.93, {}),
        (0.93, 0.93, {"labelled": 1}),
        (0.93, 0.93, {"ill": 0.05, "slower": 0.3}),
        (0.80, 0.80, {"labelled": 0.2}),
        (0.75, 0.95, {"limit": 0.35}),
        (0.75, 0.95, {"labelled": 0.1}),
        (0.55, 0.95, {"labelled": 1}),
    ],
)
def test_a_version_as_good_or_better_is_promoted(stable, candidate, traffic):
    verdicts = [roll_out(seed, accurate(stable), accurate(candidate), **traffic)[0] for seed in range(ROLLOUTS)]
    assert sum(verdict.action == "advance" for verdict in verdicts) >= 0.95 * ROLLOUTS


@pytest.mark.parametrize(
    ("candidate", "traffic", "cause"),
    [
        (lambda *case: OTHER[accurate(0.93)(*case)], {}, "disagreement"),
        (lambda *case: OTHER[accurate(0.93)(*case)], {"labelled": 0.5}, "accuracy"),
        (lambda *case: WELL, {}, "disagreement"),
        (lambda *case: WELL, {"ill": 0.05}, "disagreement"),
        (accurate(0.65), {}, "disagreement"),
        (accurate(0.75), {"labelled": 1, "limit": 0.4}, "accuracy"),
        (sometimes(ABSTAINED, 0.25), {}, "abstentions"),
        (sometimes(FAILED, 0.1), {}, "errors"),
        (accurate(0.93), {"slower": 0.9}, "latency"),
    ],
)
def test_a_bad_version_is_rolled_back_in_shadow(candidate, traffic, cause):
    ends = [roll_out(seed, accurate(0.93), candidate, **traffic) for seed in range(ROLLOUTS)]
    assert {(verdict.action, verdict.cause, stage) for verdict, stage in ends} == {("roll back", cause, 0)}


def test_thin_traffic_gets_no_verdict_however_long_it_has_been():
    for seen in ([], [Seen(WELL, ILL, 5)], [Seen(WELL, WELL, 99)], [Seen(WELL, FAILED)], [Seen(None, WELL, 500)]):
        assert judge(seen, Limits(), 0, 1e9).action == "wait"


def test_a_stage_lasts_its_time():
    seen = [Seen(WELL, WELL, 100), Seen(ILL, ILL, 100)]
    assert [judge(seen, Limits(seconds=60), 0, age).action for age in (59, 60)] == ["wait", "advance"]


def test_inputs_that_both_versions_fail_or_abstain_on_are_not_held_against_the_candidate():
    seen = [Seen(WELL, WELL, 100), Seen(ILL, ILL, 100), Seen(FAILED, FAILED, 900), Seen(ABSTAINED, ABSTAINED, 900)]
    assert judge(seen, Limits(), 0, 0).action == "advance"


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 5000), st.floats(0, 1), st.floats(0.5, 4))
def test_the_interval_is_wilsons(cases, share, z):
    hits = round(cases * share)
    expected = binomtest(hits, cases).proportion_ci(2 * norm.cdf(z) - 1, "wilson")
    assert bounds(hits, cases, z) == pytest.approx(tuple(expected), abs=1e-6)


ANSWERS = st.sampled_from([WELL, ILL, ABSTAINED, FAILED, None])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.builds(Seen, ANSWERS, ANSWERS, st.integers(1, 2000), st.sampled_from([WELL, ILL, None]))))
def test_the_order_of_the_evidence_does_not_matter(seen):
    assert judge(seen, Limits(), 0, 0) == judge(seen[::-1], Limits(), 0, 0)

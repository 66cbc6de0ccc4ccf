from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from tests.hubs import unreliable
from wardround.federation.task import Contribution
from wardround_aggregator.floor import Floor
from wardround_aggregator.opening import Opening


def test_masked_and_plain_sums_give_the_same_weights_and_only_masked_uploads_look_uniform(hub, monkeypatch):
    received, take = defaultdict(bytes), Opening.take

    def watched(opening, site, offset, piece):
        received[opening.step.masked, opening.step.may_drop, site] += piece.tobytes()
        take(opening, site, offset, piece)

    monkeypatch.setattr(Opening, "take", watched)
    sites = [hub.site() for _ in range(3)]
    studies = [hub.submit(sites, federation, floats=300_000) for federation in ({"masked": False}, {}, {"quorum": 2})]
    plain, masked, with_quorum = map(hub.result, studies)
    assert plain == masked == with_quorum
    assert (plain["patients"], plain["turns"]) == (60, 9)
    for (is_masked, *_), data in received.items():
        if len(data) > 1e6:
            for words in (np.frombuffer(data, np.uint8), np.frombuffer(data, np.uint16)):
                assert (stats.chisquare(np.bincount(words)).pvalue > 1e-9) == is_masked
    assert sum(len(data) > 1e6 for data in received.values()) == 9


def test_the_order_of_arrival_does_not_change_the_result(hub):
    sites, results = [hub.site() for _ in range(3)], []
    for last in sites[:2]:
        go, study = last.hold("train/1"), hub.submit(sites)
        hub.until(
            study, lambda status, last=last: (status.step, status.waiting) == ("train/1", {last.name: "computing"})
        )
        go.set()
        results.append(hub.result(study))
    assert results[0] == results[1]


def test_a_model_too_large_for_one_message_crosses_a_link_that_keeps_breaking(hub):
    with unreliable(hub.port, every=7_000_000) as (address, carried):
        sites = [hub.site(address=address), hub.site()]
        assert hub.result(hub.submit(sites, rounds=1, floats=5_000_000))["sites"] == [2]
    assert carried["cuts"] >= 4
    assert carried["bytes"] < 2 * 40_000_000
    assert sites[0].computed["train/0"] == 1


def test_a_round_goes_on_without_a_slow_site_which_forgets_that_round(hub):
    sites = [hub.site() for _ in range(4)]
    go, study = sites[0].hold("train/1"), hub.submit(sites, {"quorum": 3, "deadline": 0.5}, rounds=2, per_site=True)
    hub.until(study, lambda status: status.step == "evaluate")
    go.set()
    result = hub.result(study)
    assert result["sites"] == [4, 3]
    assert list(result["each"].values()) == [1, 2, 2, 2]


def test_half_an_upload_is_taken_out_of_a_round_that_closes_without_it(hub, monkeypatch):
    sites, take, results = [hub.site() for _ in range(3)], Opening.take, []
    for kept in (0, 1):

        def lossy(opening, site, offset, piece, kept=kept):
            if site != sites[0].name or not opening.step.round or offset < kept:
                take(opening, site, offset, piece)

        monkeypatch.setattr(Opening, "take", lossy)
        results.append(hub.result(hub.submit(sites, {"quorum": 2, "deadline": 0.3}, rounds=1, floats=1_100_000)))
    assert results[0] == results[1]
    assert results[0]["sites"] == [2]


def test_a_site_that_stays_away_costs_one_deadline_and_the_last_steps_wait_for_it(hub, monkeypatch):
    monkeypatch.setattr(
        Floor, "_time_left", lambda floor: 0 if floor.opening and floor.opening.step.name == "train/0" else 600
    )
    sites = [hub.site() for _ in range(3)]
    go, study = sites[0].hold("train/0"), hub.submit(sites, {"quorum": 2}, rounds=3)
    hub.until(study, lambda status: status.step == "train/1")
    sites[0].stop()
    go.set()
    hub.until(study, lambda status: (status.step, status.waiting) == ("evaluate", {sites[0].name: "offline"}))
    sites[0].start()
    assert hub.result(study)["sites"] == [2] * 3


def test_a_study_that_loses_its_quorum_waits_visibly(hub):
    sites = [hub.site() for _ in range(3)]
    holds, study = [site.hold("train/1") for site in sites[:2]], hub.submit(sites, {"quorum": 2, "deadline": 0.3})
    status = hub.until(study, lambda status: status.short_of_quorum and status.step == "train/1")
    assert (status.state, list(status.waiting)) == ("running", [site.name for site in sites[:2]])
    for go in holds:
        go.set()
    assert min(hub.result(study)["sites"]) >= 2


def test_sampling_draws_the_same_sites_each_time_and_uses_them_all(hub):
    sites = [hub.site() for _ in range(5)]
    first, second = (hub.result(hub.submit(sites, {"sample": 3}, rounds=8, per_site=True)) for _ in range(2))
    assert first == second
    assert first["sites"] == [3] * 8
    assert 0 < min(first["each"].values()) < 8


def test_a_run_in_which_every_site_fails_does_not_carry_on(hub):
    sites = [hub.site() for _ in range(3)]
    for site in sites:
        site.before = lambda task: task.round and 1 / 0
    study = hub.submit(sites, {"quorum": 2, "deadline": 0.1})
    status = hub.until(study, lambda status: status.short_of_quorum and len(status.faults) == 3)
    assert (status.step, set(status.faults.values())) == ("train/0", {"work"})


@pytest.mark.parametrize("value", [np.nan, 1e9])
def test_a_value_that_cannot_be_summed_ends_the_study_and_names_the_site(hub, value):
    sites = [hub.site() for _ in range(3)]
    sites[1].before = lambda task: task.round and Contribution({"change": np.full(50, value), "turns": np.zeros(())})
    status = hub.until(hub.submit(sites), lambda status: status.ended)
    assert status.state == "failed"
    assert f"at train/0, {sites[1].name} computed a value that is not finite or is too large" in status.error

import pytest

from loadtests.federation.consortium import DATASET, invite
from tests.inference.replica import eventually
from wardround.errors import InputError, RefusedError, WardroundError
from wardround_trainer import backup, holdings, offers
from wardround_trainer.folder import SiteFolder
from wardround_trainer.joining import join
from wardround_trainer.ledger import Cost
from wardround_trainer.policy import Policy

PRIVATE = {"privacy": {"epsilon": 2}}


def faults(hub, study, count=1):
    return hub.until(study, lambda status: len(status.faults) == count).faults


def set_policy(site, **policy):
    site.folder.change_settings(lambda old: old.model_copy(update={"policy": Policy(**policy)}))


def test_by_default_nothing_leaves_until_the_operator_approves_that_very_study(hub):
    sites = [hub.site(Policy()) for _ in range(3)]
    first, second = hub.submit(sites), hub.submit(sites)
    for study in (first, second):
        hub.until(study, lambda status: set(status.waiting.values()) == {"approval"})
    assert offers.releases(sites[0].folder) == []
    with pytest.raises(RefusedError, match="not the study that you were told of"):
        offers.approve(sites[0].folder, first, offers.offer(sites[0].folder, second).digest)
    for site in sites:
        offers.approve(site.folder, first)
    hub.result(first)
    assert set(hub.studies.status(second).waiting.values()) == {"approval"}
    released = offers.releases(sites[0].folder)
    assert [release.step for release in released] == [None, "describe", "train/0", "train/1", "train/2", "evaluate"]
    assert all(release.masked and len(release.sites) == 3 for release in released[1:])


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ({"federation": {"quorum": 2}}, "only 2 of the sites"),
        ({"federation": {"sample": 2}}, "only 2 of the sites"),
        ({"federation": {"masked": False}}, "--unmasked"),
        ({"training": {"strategy": {"name": "median"}}}, "--unmasked"),
        ({"per_site": True}, "--per-site"),
    ],
)
def test_the_default_policy_refuses_whatever_would_single_a_site_out(hub, study, cause):
    sites = [hub.site(Policy(approval=False)), hub.site(), hub.site()]
    name = hub.submit(sites, **study)
    assert faults(hub, name) == {sites[0].name: "policy"}
    assert cause in offers.offer(sites[0].folder, name).problem
    assert not sites[0].computed


def test_a_fault_is_shown_before_the_first_round_and_mending_it_lets_the_study_start(hub):
    sites = [hub.site(Policy(approval=False), patients=19), hub.site(), hub.site()]
    study = hub.submit(sites)
    assert faults(hub, study) == {sites[0].name: "patients"}
    assert "has 19 patients" in offers.offer(sites[0].folder, study).problem
    set_policy(sites[0], approval=False, min_patients=19)
    assert hub.result(study)["patients"] == 59


def test_a_policy_that_is_tightened_stops_an_open_study(hub):
    sites = [hub.site(), hub.site()]
    go, study = sites[1].hold("train/0"), hub.submit(sites)
    hub.until(study, lambda status: (status.step, list(status.waiting)) == ("train/0", [sites[1].name]))
    set_policy(sites[0], approval=False)
    go.set()
    assert faults(hub, study) == {sites[0].name: "policy"}
    assert not sites[0].computed["train/1"]


def test_a_budget_is_charged_once_for_each_study_and_survives_restarts_and_renaming(hub):
    site = hub.site()
    holdings.set_budget(site.folder, DATASET, Cost(epsilon=4, delta=1e-4))
    assert faults(hub, hub.submit([site])) == {site.name: "budget"}
    go, study = site.hold("train/1"), hub.submit([site], **PRIVATE)
    eventually(lambda: site.computed["train/1"])
    site.stop()
    go.set()
    site.start()
    hub.result(study)
    hub.result(hub.submit([site], **PRIVATE))
    assert faults(hub, hub.submit([site], **PRIVATE)) == {site.name: "budget"}
    (moved := hub.folder / "moved").touch()
    holdings.add_dataset(site.folder, DATASET, moved)
    holdings.add_dataset(site.folder, "renamed", moved)
    assert [(each.budget.epsilon, each.spent.epsilon) for each in holdings.accounts(site.folder)] == [(4, 4)] * 2


def test_two_studies_that_each_fit_the_budget_cannot_both_spend_it(hub):
    sites = [hub.site(), hub.site(Policy(min_sites=1))]
    holdings.set_budget(sites[0].folder, DATASET, Cost(epsilon=3, delta=1e-4))
    studies = [hub.submit(sites, **PRIVATE) for _ in range(2)]
    for study in studies:
        hub.until(study, lambda status: status.waiting == {sites[1].name: "approval"})
    for study in studies:
        offers.approve(sites[1].folder, study)
    ends = [hub.until(study, lambda status: status.ended or status.faults) for study in studies]
    assert sorted(end.state for end in ends) == ["finished", "running"]
    assert sites[0].computed["describe"] == 1


def test_a_restore_never_refunds_budget_in_silence(hub, tmp_path):
    site = hub.site()
    holdings.set_budget(site.folder, DATASET, Cost(epsilon=6, delta=1e-4))
    hub.result(hub.submit([site], **PRIVATE))
    backup.back_up(site.folder, file := tmp_path / "site.json")
    assert file.stat().st_mode & 0o077 == 0
    hub.result(hub.submit([site], **PRIVATE))
    site.stop()
    backup.restore(site.folder, file)
    assert [(each.spent.epsilon, each.unsettled) for each in holdings.accounts(site.folder)] == [(4, False)]

    (tmp_path / "new").mkdir()
    site.folder = SiteFolder(tmp_path / "new")
    backup.restore(site.folder, file)
    assert len(offers.releases(site.folder)) == 6
    site.start()
    study = hub.submit([site], **PRIVATE)
    assert faults(hub, study) == {site.name: "budget"}
    assert "--spent-since-backup" in offers.offer(site.folder, study).problem
    holdings.settle(site.folder, DATASET, Cost(epsilon=2, delta=1e-5))
    hub.result(study)
    assert holdings.accounts(site.folder)[0].spent.epsilon == 6


def test_a_restored_site_does_not_answer_an_open_study_a_second_time(hub, tmp_path):
    site = hub.site()
    go, study = site.hold("train/1"), hub.submit([site])
    eventually(lambda: site.computed["train/1"])
    backup.back_up(site.folder, tmp_path / "site.json")
    site.stop()
    go.set()
    site.folder = SiteFolder(tmp_path)
    backup.restore(site.folder, tmp_path / "site.json")
    site.start()
    assert faults(hub, study) == {site.name: "keys"}


def test_a_backup_of_another_site_or_a_newer_version_is_refused(hub, tmp_path):
    first, second = hub.site(), hub.site()
    backup.back_up(first.folder, file := tmp_path / "site.json")
    with pytest.raises(RefusedError, match="another site"):
        backup.restore(second.folder, file)
    for text, cause in [
        (file.read_text().replace('"format": 1', '"format": 2', 1), "newer"),
        ("{}", "not a site's backup"),
    ]:
        file.write_text(text)
        with pytest.raises(InputError, match=cause):
            backup.restore(first.folder, file)


def test_a_token_works_for_one_site_once(hub, tmp_path_factory):
    token, (first, second) = invite(hub.home, "once"), (SiteFolder(tmp_path_factory.mktemp("site")) for _ in range(2))
    assert join(first, token).identity.name == "once"
    with pytest.raises(RefusedError, match="already joined"):
        join(first, token)
    with pytest.raises(WardroundError, match="used"):
        join(second, token)
    assert not second.credentials_file.exists()

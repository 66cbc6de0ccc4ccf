import socket
import sys
import time

import pytest

from tests import toy
from tests.inference.replica import eventually
from wardround.errors import ForbiddenError, NotFoundError, RefusedError, StudyError
from wardround.federation import wire
from wardround.federation.studies import Studies
from wardround.rpc.identity import Role
from wardround.rpc.tokens import enrol
from wardround_aggregator import metrics, run
from wardround_aggregator.opening import Opening
from wardround_cli import local
from wardround_registry import feed, members
from wardround_trainer import hub as trainer_hub
from wardround_trainer import offers


def held_at(hub, study, step, site):
    return hub.until(study, lambda status: (status.step, status.waiting) == (step, {site.name: "computing"}))


@pytest.mark.parametrize("step", ["describe", "train/2", "evaluate"])
def test_after_a_restart_of_everything_sites_replay_and_the_result_is_the_same(hub, step):
    sites = [hub.site() for _ in range(3)]
    undisturbed = hub.result(hub.submit(sites, rounds=4))
    go, study = sites[0].hold(step), hub.submit(sites, rounds=4)
    held_at(hub, study, step, sites[0])
    for service in (hub, *sites):
        service.stop()
    go.set()
    for service in (hub, *sites):
        service.start()
    assert hub.result(study) == undisturbed
    assert set(sites[1].computed.values()) == {2}
    assert [point.stage for point in hub.studies.status(study).history] == [f"round {n}" for n in range(4)]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_study_waits_out_a_full_disk_at_the_hub_and_the_result_is_the_same(hub, monkeypatch):
    monkeypatch.setattr(run, "RETRY_SECONDS", 0.3)
    sites = [hub.site() for _ in range(3)]
    undisturbed = hub.result(hub.submit(sites, rounds=4))
    go, study = sites[0].hold("train/2"), hub.submit(sites, rounds=4)
    held_at(hub, study, "train/2", sites[0])
    (spare := hub.home / "aggregator" / "studies" / study / ".checkpoint.spare").symlink_to("/dev/full")
    go.set()
    assert "room on the hub's disk" in hub.until(study, lambda status: status.stalled).stage
    spare.unlink()
    assert hub.result(study) == undisturbed


def test_a_round_whose_survivors_were_announced_never_reopens_with_others(hub, monkeypatch):
    sites = [hub.site() for _ in range(3)]
    go = sites[0].hold("train/0")
    with monkeypatch.context() as patch:
        patch.setattr(Opening, "take_seeds", lambda *_: None)
        study = hub.submit(sites, {"quorum": 2, "deadline": 0.3}, rounds=1)
        eventually(lambda: "unmasking" in hub.studies.status(study).waiting.values())
        eventually(lambda: any(release.what == "seeds" for release in offers.releases(sites[1].folder)))
        hub.stop()
    go.set()
    hub.start()
    assert hub.result(study)["sites"] == [2]


def test_a_withdrawal_ends_the_study_and_another_starts_from_its_checkpoint(hub):
    sites = [hub.site() for _ in range(4)]
    go, study = sites[0].hold("train/3"), hub.submit(sites, rounds=5)
    held_at(hub, study, "train/3", sites[0])
    offers.withdraw(sites[0].folder, study)
    go.set()
    status = hub.until(study, lambda status: status.ended)
    assert (status.state, status.error, status.checkpoint) == ("failed", f"{sites[0].name} has withdrawn", True)
    assert offers.releases(sites[0].folder)[-1].step == "train/2"
    eventually(lambda: not any(site.folder.record(study).live.exists() for site in sites))

    with pytest.raises(StudyError, match="change only federation, not training"):
        hub.studies.submit(toy.study(rounds=6), continues=study)
    second = hub.studies.submit(None, continues=study)
    assert second.sites == tuple(site.name for site in sites[1:])
    assert hub.result(second.id)["sites"] == [4, 4, 4, 3, 3]
    assert sites[1].computed["describe"] == 1
    assert (
        f"{study} used this dataset with the same sites but for {sites[0].name}"
        in offers.offer(sites[1].folder, second.id).description[-1]
    )


def test_cancelling_stops_one_study_and_not_another(hub):
    sites = [hub.site() for _ in range(2)]
    go = sites[0].hold("train/1")
    first, second = hub.submit(sites), hub.submit(sites)
    held_at(hub, first, "train/1", sites[0])
    assert hub.studies.cancel(first).state == "cancelled"
    go.set()
    assert hub.result(second)["sites"] == [2, 2, 2]
    eventually(lambda: [offer.state for offer in offers.offers(sites[0].folder)] == ["cancelled", "finished"])
    assert len(offers.offer(sites[0].folder, second).history) == 3
    with pytest.raises(RefusedError, match="already ended"):
        hub.studies.cancel(first)


def test_revoking_cuts_a_live_connection_and_ends_the_sites_studies(hub):
    sites = [hub.site() for _ in range(2)]
    go, study = sites[0].hold("train/0"), hub.submit(sites)
    held_at(hub, study, "train/0", sites[0])

    def connected():
        return metrics.REGISTRY.get_sample_value("wardround_site_connected", {"site": sites[0].name})

    assert connected()
    with local.registry(hub.home) as registry:
        registry.revoke(sites[0].name)
    assert "no longer a member" in hub.until(study, lambda status: status.ended).error
    go.set()
    eventually(lambda: not connected(), 3)
    time.sleep(0.3)
    assert not connected()


def test_a_certificate_renews_itself_in_the_middle_of_a_study(hub, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(members, "CERTIFICATE_SECONDS", 6)
        patch.setattr(feed, "HEARTBEAT_SECONDS", 0.2)
        site = hub.site(whole=True)
        first, go, study = site.folder.credentials(), site.hold("train/1"), hub.submit([site])
        eventually(lambda: time.time() > first.expires + 1)
        go.set()
        assert hub.result(study)["sites"] == [1, 1, 1]
    assert site.folder.credentials().key == first.key


def test_a_site_of_another_version_is_named_before_the_first_round(hub, monkeypatch):
    monkeypatch.setattr(trainer_hub, "wire", type("newer", (), vars(wire) | {"PROTOCOL": 2}))
    site = hub.site()
    assert hub.until(hub.submit([site]), lambda status: status.faults).faults == {site.name: "version"}


def test_each_call_needs_its_role(hub):
    site, address = hub.site(), f"127.0.0.1:{hub.port}"
    with local.registry(hub.home) as registry:
        viewer, lead = (Studies(address, enrol(registry.invite(role.value, role))) for role in (Role.VIEWER, Role.LEAD))
        study = lead.submit(toy.study(federation={"sites": [site.name]})).id
        assert viewer.status(study).id == study
        for call in (
            lambda: viewer.cancel(study),
            lambda: viewer.submit(toy.study()),
            Studies(address, site.folder.credentials()).statuses,
        ):
            with pytest.raises(ForbiddenError):
                call()
        assert (registry.audit(subject=study)[0].action, registry.audit(subject=study)[0].detail) == (
            "study.submit",
            "by study-lead",
        )
        registry.revoke("study-lead")
    with pytest.raises(ForbiddenError):
        eventually(lambda: not lead.statuses(), 3)


def test_each_mistake_in_submitting_gets_its_cause(hub):
    site = hub.site()
    with pytest.raises(StudyError, match="nobody: not among this hub's members"):
        hub.studies.submit(toy.study(federation={"sites": ["nobody"]}))
    with pytest.raises(StudyError, match="quorum is 2, but the study has only 1"):
        hub.submit([site], {"quorum": 2})
    hub.result(study := hub.submit([site]))
    with pytest.raises(RefusedError, match="has no checkpoint"):
        hub.studies.submit(None, continues=study)
    with pytest.raises(NotFoundError, match=f"did you mean {study}"):
        hub.studies.status(study[:-1])
    with pytest.raises(NotFoundError):
        hub.studies.status(f"../studies/{study}")


def test_the_public_port_hangs_up_on_what_is_not_for_a_service(hub):
    with socket.create_connection(("127.0.0.1", hub.port), 5) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: hub\r\n\r\n")
        assert connection.recv(100) == b""
    assert hub.result(hub.submit([hub.site()]))

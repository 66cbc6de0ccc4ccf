"""A site's registry, following a hub's."""

import pytest

from tests import bundles
from tests.inference.replica import eventually
from tests.registry.hubs import command, deployed, observe, publish, running
from wardround.bundle.archive import pack, unpack
from wardround.bundle.signing import verify
from wardround.errors import RefusedError
from wardround.rpc.identity import Role
from wardround.rpc.registry import Registry
from wardround.study.labels import Labels
from wardround_cli import local


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with (
        running(tmp_path_factory.mktemp("hub")) as hub,
        running(tmp_path_factory.mktemp("site"), follow=hub.join(Role.SITE, "st-marys")) as site,
    ):
        yield hub, site


def told(hub, model, **expected):
    """What the site has told the hub, once it is as expected."""

    def matching():
        for report in (each for site in hub.admin.status(model).replicas for each in site.models):
            if all(text in str(getattr(report, name)) for name, text in expected.items()):
                return report
        return None

    return eventually(matching)


def followed(hub, site, stable=1):
    """A model with three versions, of which the site has accepted each up to `stable`."""
    model = hub.model(versions=3)
    told(hub, model, verdict="accepted")
    for version in range(2, stable + 1):
        hub.admin.promote(model, version)
        told(hub, model, verdict="shadow")
        site.admin.promote(model, version)
        told(hub, model, verdict="accepted")
    return model


def test_a_site_mirrors_the_stable_version_with_the_hubs_seal_and_salt(pair):
    hub, site = pair
    model = hub.model(stable=0)
    salt = hub.admin.salt(model)
    hub.admin.promote(model, 2)
    told(hub, model, verdict="accepted")
    assert [each.version for each in site.admin.versions(model)] == [2]
    assert verify(unpack(site.admin.fetch(model)), local.trusted(site.home) & local.trusted(hub.home))
    assert hub.admin.credentials.signer in next(site.replica().watch()).signers
    assert site.admin.salt(model) == salt
    assert "Site st-marys" in command(hub.home, "model", "show", model)


def test_a_site_guards_a_new_version_itself_and_tells_the_hub_only_the_verdict(pair):
    hub, site = pair
    model = followed(hub, site)
    hub.admin.promote(model, 2)
    told(hub, model, verdict="shadow")
    observe(site.replica(), model, 137, candidate=("disease", "healthy"))
    report = told(hub, model, verdict="rolled back: disagreement")
    assert (report.stable.version, report.fault) == (1, "")
    assert "137" in deployed(site.admin, model).rollout.reason


def test_a_site_refuses_a_version_with_other_labels_that_the_hub_forced(pair):
    hub, site = pair
    model = followed(hub, site)
    hub.admin.promote(model, publish(hub.admin, model, labels=Labels(classes=("a", "b"))).version, force=True)
    assert told(hub, model, verdict="rolled back: refused").stable.version == 1


def test_a_hub_rollback_reaches_the_site_with_no_rollout(pair):
    hub, site = pair
    model = followed(hub, site, stable=2)
    hub.admin.promote(model, 3)
    told(hub, model, verdict="shadow")
    hub.admin.rollback(model)
    assert told(hub, model, verdict="accepted").stable.version == 2
    assert not deployed(site.admin, model).HasField("candidate")
    hub.admin.rollback(model)
    eventually(lambda: deployed(site.admin, model).stable.version == 1)


def test_a_site_that_only_ever_had_the_bad_version_gets_the_earlier_one(pair, tmp_path):
    hub, _ = pair
    model = hub.model()
    hub.admin.promote(model, 2)
    with running(tmp_path, follow=hub.join(Role.SITE, "late")) as late:
        eventually(lambda: [each for each in late.admin.versions() if (each.model, each.state) == (model, "stable")])
        hub.admin.rollback(model)
        eventually(lambda: deployed(late.admin, model).stable.version == 1)
    hub.admin.revoke("late")


def test_a_pinned_site_holds_and_is_alerted_when_the_hub_rolls_its_version_back(pair):
    hub, site = pair
    model = followed(hub, site, stable=2)
    site.admin.pin(model)
    hub.admin.rollback(model)
    assert told(hub, model, fault="the hub rolled back version 2").stable.version == 2
    assert "ALERT" in command(site.home, "model", "show", model)
    site.admin.unpin(model)
    assert told(hub, model, verdict="accepted").stable.version == 1


def test_a_sites_own_rollback_is_not_undone_by_following(pair):
    hub, site = pair
    model = followed(hub, site, stable=2)
    site.admin.rollback(model)
    assert told(hub, model, verdict="declined").stable.version == 1


def test_a_local_model_stays_local_and_keeps_its_name(pair):
    hub, site = pair
    ours, theirs = site.model(), followed(hub, site)
    with hub.server.store.read() as tx:
        assert ours.encode() not in b"".join(tx.db.exec_driver_sql("SELECT report FROM replicas").scalars())
    with pytest.raises(RefusedError, match="a name of its own"):
        publish(site.admin, theirs)
    hub.admin.promote(ours, publish(hub.admin, ours).version)
    told(hub, ours, fault="a local model has this name")
    assert site.admin.version(ours).signer == site.admin.credentials.signer


def test_a_site_refuses_a_bundle_that_its_hub_did_not_sign(pair):
    hub, site = pair
    model = followed(hub, site)
    digest = hub.admin.version(model, 2).digest
    [key] = [key for key in hub.server.store.objects.ages("bundles") if digest in key]
    hub.server.store.objects.put(key, pack(bundles.signed(unpack(hub.admin.fetch(model, 2)), 2)))
    hub.admin.promote(model, 2)
    assert told(hub, model, fault="unknown signer").stable.version == 1


def test_a_site_starts_and_serves_with_the_hub_away_and_catches_up(tmp_path):
    with running(tmp_path / "hub") as hub:
        credentials = hub.join(Role.SITE).credentials
        with running(tmp_path / "site", follow=Registry(credentials)) as site:
            model = followed(hub, site, stable=2)
    with running(tmp_path / "site", follow=Registry(credentials)) as site:
        assert site.replica().fetch(model)
        command(hub.home, "model", "rollback", model)
        with running(hub.home, listen=credentials.address):
            eventually(lambda: deployed(site.admin, model).stable.version == 1)

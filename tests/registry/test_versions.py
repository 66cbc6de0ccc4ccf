from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import bundles
from tests.registry.hubs import deployed, publish
from wardround.bundle.archive import pack, unpack
from wardround.bundle.signing import verify
from wardround.errors import BundleError, InputError, NotFoundError, RefusedError
from wardround.rpc.identity import Role
from wardround_cli import local


def test_a_published_bundle_comes_back_sealed_by_this_registry(hub):
    sent = bundles.changed(bundles.table_bundle(), model="sealed")
    version = hub.admin.publish(pack(bundles.signed(sent, 7)))
    seal = verify(unpack(hub.admin.fetch("sealed")), local.trusted(hub.home))
    assert (seal.version, seal.digest) == (version.version, version.digest) == (1, sent.digest)


def test_publishing_the_same_contents_again_gives_the_same_version(hub):
    with ThreadPoolExecutor(4) as pool:
        numbers = set(pool.map(lambda _: publish(hub.admin, "again", description="same").version, range(4)))
    assert numbers == {1}
    assert len(hub.admin.versions("again")) == 1


def test_publishers_at_once_get_numbers_with_no_gap_and_matching_seals(hub):
    with ThreadPoolExecutor(4) as pool:
        published = list(pool.map(lambda _: publish(hub.admin, "race"), range(8)))
    assert sorted(each.version for each in published) == list(range(1, 9))
    assert all(unpack(hub.admin.fetch("race", each.version)).seal.version == each.version for each in published)


def test_a_damaged_upload_is_refused_and_leaves_no_model(hub):
    packed = pack(bundles.changed(bundles.table_bundle(), model="damaged"))
    for data in (b"", packed[:-30], packed.replace(b"healthy", b"hea1thy")):
        with pytest.raises(BundleError):
            hub.admin.publish(data)
    with pytest.raises(NotFoundError, match="no model named damaged"):
        hub.admin.version("damaged")


def test_an_unknown_name_or_number_says_what_there_is(hub):
    model = hub.model()
    with pytest.raises(NotFoundError, match=f"nearest here: {model}"):
        hub.admin.version(model + "x")
    with pytest.raises(NotFoundError, match="no version 9"):
        hub.admin.fetch(model, 9)
    with pytest.raises(InputError, match="cannot name a model"):
        hub.admin.version("../\0")


def test_a_short_list_still_has_the_deployed_version(hub):
    listed = hub.admin.versions(hub.model(versions=5), limit=2)
    assert [(each.version, each.state) for each in listed] == [(5, ""), (4, ""), (1, "stable")]


def test_a_version_in_use_or_next_in_line_cannot_be_archived(hub):
    model = hub.model(versions=4)
    hub.admin.promote(model, 2)
    hub.admin.promote(model, 3)
    hub.admin.start_rollout(model, 4)
    for version, why in ((2, "rollback target"), (3, "stable"), (4, "shadow")):
        with pytest.raises(RefusedError, match=why):
            hub.admin.archive(model, version, purge=True)
    hub.admin.archive(model, 1)
    assert [each.version for each in deployed(hub.admin, model).history] == [2]


def test_an_archived_version_is_hidden_and_not_deployable_until_it_is_brought_back(hub):
    model = hub.model()
    hub.admin.archive(model, 2)
    assert [each.version for each in hub.admin.versions(model)] == [1]
    with pytest.raises(RefusedError, match="archived"):
        hub.admin.promote(model, 2, force=True)
    hub.admin.archive(model, 2, undo=True)
    assert hub.admin.promote(model, 2).stable.version == 2


def test_purging_deletes_the_file_and_an_export_brings_it_back(hub):
    model = hub.model()
    exported = hub.admin.fetch(model, 2)
    digest = hub.admin.archive(model, 2, purge=True).digest
    assert not any(digest in key for key in hub.server.store.objects.ages("bundles"))
    with pytest.raises(NotFoundError, match="purged"):
        hub.admin.fetch(model, 2)
    assert hub.admin.publish(exported).version == 2
    assert hub.admin.fetch(model, 2) == exported


def test_the_first_salt_stands_and_a_site_cannot_choose_it(hub):
    assert hub.join(Role.SITE).salt("salted", b"site") == b""
    assert hub.admin.salt("salted", b"first") == hub.admin.salt("salted", b"second") == b"first"
    assert hub.admin.salt("one") != hub.admin.salt("other")


def test_weights_are_kept_by_name_and_checked_on_the_way_out(hub):
    hub.admin.put_weights("timm/resnet18.tv_in1k", b"old")
    hub.admin.put_weights("timm/resnet18.tv_in1k", data := bytes(3 << 20))
    assert hub.admin.fetch_weights("timm/resnet18.tv_in1k") == data
    [key] = hub.server.store.objects.ages("weights")
    hub.server.store.objects.put(key, b"other")
    with pytest.raises(NotFoundError, match="damaged"):
        hub.admin.fetch_weights("timm/resnet18.tv_in1k")

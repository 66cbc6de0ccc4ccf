import shutil
import threading
import zipfile
from dataclasses import replace

import pytest

from tests.registry.hubs import command, deployed, publish, running
from wardround.errors import InputError, RefusedError, UnauthenticatedError
from wardround.rpc.identity import Role
from wardround.rpc.registry import Registry
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_cli import local


@pytest.fixture
def file(tmp_path):
    return tmp_path / "hub.backup"


def test_a_backup_taken_during_changes_restores_into_other_storage_and_back(tmp_path, settings, file):
    with running(tmp_path / "first") as hub:
        model, ann, done = hub.model(), hub.join(Role.OPERATOR).credentials, threading.Event()
        hub.admin.put_weights("resnet18", b"weights")

        def churn():
            while not done.is_set():
                hub.admin.promote(model, publish(hub.admin, model).version)

        (thread := threading.Thread(target=churn)).start()
        command(hub.home, "hub", "backup", file)
        done.set()
        thread.join()
    assert file.stat().st_mode & 0o077 == 0
    urls = ("--database-url", settings.database_url, "--objects-url", settings.objects_url)
    command(tmp_path / "second", "hub", "restore", file, *urls)
    command(tmp_path / "second", "hub", "backup", file)
    command(tmp_path / "third", "hub", "restore", file)
    with running(tmp_path / "third") as hub:
        assert all(hub.admin.fetch(model, each.version) for each in hub.admin.versions(model))
        assert hub.admin.fetch_weights("resnet18") == b"weights"
        assert not hub.admin.verify_audit().faults
        assert Registry(replace(ann, address=hub.server.address)).status(model).deployment.stable.version


def test_restoring_over_the_same_registry_reuses_no_number_and_revives_nothing(tmp_path, settings, file):
    with running(home := tmp_path / "hub", settings=settings) as hub:
        model, ann = hub.model(), hub.join(Role.OPERATOR, "ann").credentials
        hub.admin.create_key("leaked")
        command(home, "hub", "backup", file)
        latest = hub.admin.promote(model, publish(hub.admin, model).version)
        hub.admin.revoke("ann")
        hub.admin.revoke_key("leaked")
        with pytest.raises(RefusedError, match="a registry is running"):
            command(home, "hub", "restore", file, "--force")
    with pytest.raises(RefusedError, match="--force"):
        command(home, "hub", "restore", file)
    command(home, "hub", "restore", file, "--force")
    with running(home) as hub:
        assert deployed(hub.admin, model).stable.version == 1
        assert deployed(hub.admin, model).generation > latest.generation
        assert publish(hub.admin, model).version == 4
        assert hub.admin.keys()[0].revoked
        with pytest.raises(UnauthenticatedError):
            Registry(replace(ann, address=hub.server.address)).versions()
        assert "revoke" in [entry.action for entry in hub.admin.audit()]
        assert not hub.admin.verify_audit().faults


def test_a_registry_restored_elsewhere_learns_used_numbers_from_its_replicas(tmp_path, file):
    with running(tmp_path / "lost") as hub:
        model = hub.model()
        command(hub.home, "hub", "backup", file)
    command(tmp_path / "new", "hub", "restore", file)
    with running(tmp_path / "new") as hub:
        ahead = deployed(hub.admin, model).generation + 3_600_000  # the lost machine's clock was fast
        hub.replica().report(
            pb.Replica(name="a", models=[pb.Running(model=model, generation=ahead, highest_version=7)])
        )
        assert publish(hub.admin, model).version == 8
        assert hub.admin.promote(model, 8).generation > ahead


def test_a_damaged_or_newer_backup_changes_nothing(tmp_path, file):
    with running(home := tmp_path / "hub") as hub:
        model = hub.model()
        command(home, "hub", "backup", file)
        publish(hub.admin, model)
    whole = file.read_bytes()
    with zipfile.ZipFile(newer := tmp_path / "newer", "w") as archive:
        archive.writestr("backup.json", '{"format": 2}')
    cases = [(b"", "damaged"), (whole[:-99], "damaged"), (whole.replace(b"healthy", b"hea1thy"), "damaged")]
    for data, why in [*cases, (newer.read_bytes(), "newer Wardround")]:
        file.write_bytes(data)
        with pytest.raises(InputError, match=why):
            command(home, "hub", "restore", file, "--force")
    assert len(command(home, "model", "list", "--json")) == 3


def test_a_stopped_home_can_be_moved_and_a_copy_goes_its_own_way(tmp_path):
    with running(tmp_path / "old") as hub, local.registry(hub.home, Role.INFERENCE):
        model = hub.model()
    shutil.move(tmp_path / "old", tmp_path / "new")
    shutil.copytree(tmp_path / "new", tmp_path / "copy")
    with local.registry(tmp_path / "new", Role.INFERENCE) as moved, local.registry(tmp_path / "copy") as copy:
        copy.promote(model, 2)
        assert moved.fetch(model)
        assert (moved.version(model).version, copy.version(model).version) == (1, 2)


@pytest.mark.parametrize("lost", ["registry.db", "objects"])
def test_half_a_registry_is_refused_and_can_be_restored(tmp_path, file, lost):
    with running(home := tmp_path / "hub") as hub:
        hub.model()
        command(home, "hub", "backup", file)
    (home / "registry" / lost).rename(tmp_path / "lost")
    with pytest.raises(RefusedError, match="object store"):
        command(home, "model", "list")
    command(home, "hub", "restore", file, "--force")
    assert len(command(home, "model", "list", "--json")) == 2

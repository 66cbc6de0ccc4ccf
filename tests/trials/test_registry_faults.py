"""The registry killed, full, away, tampered with and restored, while a real replica serves."""

import io
import os
import random
import shutil
import socket
import subprocess
import threading
import time
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from tests import bundles
from tests.inference.replica import eventually, serve
from tests.registry.hubs import command, deployed, process, publish, running
from tests.registry.trials import PROVE, phantoms, repeats, traffic, trial
from wardround.bundle.archive import pack, unpack
from wardround.bundle.signing import verify
from wardround.errors import UnavailableError
from wardround.rpc.identity import Credentials, Role
from wardround.rpc.registry import Registry
from wardround_cli import local

pytestmark = trial
MODEL = "pneumonia"


def owner(home, child):
    """A client that gives up when the registry dies, and does not run another."""
    credentials = Credentials.load(home / "registry" / "owner.json")
    return Registry(replace(credentials, address=f"127.0.0.1:{child.port}"), patience=0)


def padded(size):
    return replace(bundles.table_bundle(), files={"padding": os.urandom(size)})


def image_version(registry):
    return publish(registry, MODEL, bundles.image_bundle())


def assert_whole(registry, acknowledged):
    listed = registry.versions("heart")
    assert set(acknowledged) <= {(each.version, each.digest) for each in listed}
    assert [each.version for each in listed] == list(range(len(listed), 0, -1))
    for each in listed:
        seal = verify(unpack(registry.fetch("heart", each.version)), [registry.credentials.signer])
        assert (seal.version, seal.digest) == (each.version, each.digest)
    actions = [entry.action for entry in registry.audit(0, "heart")]
    assert actions.count("publish") == len(listed)
    assert not registry.verify_audit().faults


@pytest.fixture
def remote(tmp_path):
    """A hub's home with two versions, its fixed port, and the home of a replica that is logged in to it."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with running(tmp_path / "hub", listen=f"127.0.0.1:{port}") as hub:
        hub.admin.promote(MODEL, image_version(hub.admin).version)
        image_version(hub.admin)
        command(tmp_path / "replica", "login", hub.admin.invite("serving", Role.INFERENCE))
    return hub.home, {"listen": f"127.0.0.1:{port}"}, tmp_path / "replica"


def test_nothing_acknowledged_is_lost_when_the_registry_is_killed(tmp_path):
    chance, published, stable = random.Random(0), [], 0
    for _ in range(repeats(50)):
        with process(tmp_path) as child, owner(tmp_path, child) as registry:
            if stable:  # the promotion that was cut short may or may not have been made
                assert deployed(registry, "heart").stable.version in (stable, published[-1][0])
            published.append(((first := publish(registry, "heart")).version, first.digest))
            stable = registry.promote("heart", first.version).stable.version
            threading.Timer(chance.uniform(0, 0.3), child.kill).start()
            with suppress(UnavailableError):
                while True:
                    version = publish(registry, "heart", padded(chance.randrange(1 << 20)))
                    published.append((version.version, version.digest))
                    stable = registry.promote("heart", version.version).stable.version
            assert child.wait() == -9
    with local.registry(tmp_path) as registry:
        assert deployed(registry, "heart").stable.version in (stable, published[-1][0])
        assert_whole(registry, published)
        print(f"{len(published)} publications acknowledged, and {len(registry.versions())} there")


def test_a_full_disk_refuses_changes_and_loses_nothing(tmp_path):
    mounting = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=8m none "$0" && exec "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*mounting, "true"], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    with process(tmp_path, prefix=mounting) as child:
        disk = Path(f"/proc/{child.pid}/root{tmp_path}")
        (disk / "ballast").write_bytes(bytes(3 << 20))
        registry, published, causes = owner(disk, child), [], set()
        for size in (500_000, 20_000, 0):
            with pytest.raises(UnavailableError, match=r"No space left|disk is full") as raised:  # noqa: PT012
                while True:
                    version = publish(registry, "heart", padded(size))
                    published.append((version.version, version.digest))
            causes.add(str(raised.value))
            assert_whole(registry, published)
        with pytest.raises(UnavailableError, match="disk is full"):  # noqa: PT012
            for version, _ in published * 100:
                stable = registry.promote("heart", version).stable.version
                assert deployed(registry, "heart").stable.version == stable
        (disk / "ballast").unlink()
        registry.promote("heart", publish(registry, "heart").version)
        assert_whole(registry, published)
        print(len(published), "published before:", *causes, sep="\n")


def test_promotions_and_rollbacks_under_load_fail_no_request(remote):
    home, port, replica_home = remote
    with running(home, **port) as hub, serve(replica_home, "--no-access-log") as replica:
        with traffic(replica.url, MODEL, phantoms(20), callers=4, pause=0) as seen:
            for _ in range(repeats(100)):
                hub.admin.promote(MODEL, number := image_version(hub.admin).version)
                eventually(lambda number=number: seen.latest.get("version") == number)
                hub.admin.rollback(MODEL)
                eventually(lambda: seen.latest["version"] == 1)
        assert not seen.failures
        print(f"{seen.versions.total()} requests, to {len(seen.versions)} versions")


@pytest.mark.timeout(900)
def test_every_request_is_answered_while_the_registry_is_away(remote):
    home, port, replica_home = remote
    half, case = 300 if PROVE else 1.5, phantoms(20)
    with process(home, port["listen"].partition(":")[2]) as child, serve(replica_home, "--no-access-log") as replica:
        with traffic(replica.url, MODEL, case, pause=0.05) as before:
            child.kill()
            time.sleep(half)
        replica.process.kill()
    with serve(replica_home, "--no-access-log") as replica, traffic(replica.url, MODEL, case, pause=0.05) as after:
        time.sleep(half)
        during = after.latest["id"]
        with running(home, **port) as hub:
            hub.admin.promote(MODEL, 2)
            eventually(lambda: after.latest["version"] == 2)
            outcome = f"/api/v1/diagnoses/{during}/outcome"
            eventually(lambda: replica.http.post(outcome, json={"label": "normal"}).is_success, 60)
    assert (before.failures, after.failures) == ([], [])
    assert min(before.versions[1], after.versions[1]) > half
    print(f"{before.versions.total()} requests before the replica restarted, and {after.versions.total()} after")


def rezipped(packed, name, data, method):
    with zipfile.ZipFile(file := io.BytesIO(packed), "a") as archive:
        archive.writestr(name, data, method)
    return file.getvalue()


def test_a_bundle_that_was_tampered_with_is_refused_and_the_old_one_serves(remote):
    home, port, replica_home = remote
    tamperings = {
        "damaged": lambda packed: packed[:5000] + bytes([packed[5000] ^ 1]) + packed[5001:],
        "unknown signer": lambda packed: pack(bundles.signed(unpack(packed), unpack(packed).seal.version)),
        "escape its folder": lambda packed: rezipped(packed, "../escaped", b"x", zipfile.ZIP_STORED),
        "inflate": lambda packed: rezipped(packed, "zeros", bytes(50 << 20), zipfile.ZIP_DEFLATED),
        "not the bundle that was deployed": lambda _: hub.admin.fetch(MODEL, 2),
    }
    with (
        running(home, **port) as hub,
        serve(replica_home) as replica,
        traffic(replica.url, MODEL, phantoms(20)) as seen,
    ):
        for cause, tamper in tamperings.items():
            version = image_version(hub.admin)
            [file] = (home / "registry" / "objects" / "bundles").glob(f"{version.digest}*")
            file.write_bytes(tamper(file.read_bytes()))
            assert cause in command(home, "model", "rollout", MODEL, version.version, "--wait", code=3)
            hub.admin.promote(MODEL, version.version)
            eventually(lambda cause=cause: cause in hub.admin.status(MODEL).replicas[0].models[0].fault)
            assert "0 of 1 up to date" in command(home, "model", "show", MODEL)
            hub.admin.rollback(MODEL)
    assert (seen.failures, list(seen.versions)) == ([], [1])
    assert not list(home.parent.rglob("escaped"))


def test_a_replayed_deployment_is_refused_but_a_restored_one_is_followed(remote, tmp_path):
    home, port, replica_home = remote
    shutil.copytree(home, stale := tmp_path / "stale")
    command(home, "hub", "backup", backup := tmp_path / "hub.backup")
    with running(home, **port) as hub, serve(replica_home) as replica:
        hub.admin.promote(MODEL, image_version(hub.admin).version)
        eventually(lambda: replica.diagnose(bundles.xray(True)).json()["version"] == 3)
    with running(stale, **port) as hub, serve(replica_home) as replica:
        eventually(lambda: "older than one already accepted" in command(stale, "model", "show", MODEL))
        assert replica.diagnose(bundles.xray(True)).json()["version"] == 3

    # The new home gives the number 3 to another bundle before any replica can tell it that the number is used.
    command(restored := tmp_path / "restored", "hub", "restore", backup)
    with local.registry(restored) as registry:
        assert publish(registry, MODEL, bundles.image_bundle(swapped=True)).version == 3
    with serve(replica_home) as replica, running(restored, **port) as hub:
        eventually(lambda: replica.diagnose(bundles.xray(True)).json()["version"] == 1)
        hub.admin.promote(MODEL, 3)
        eventually(lambda: replica.diagnose(bundles.xray(True)).json()["version"] == 3)
        assert replica.diagnose(bundles.xray(True)).json()["label"] == "normal"

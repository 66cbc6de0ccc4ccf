"""Which process runs a home's registry, and two registries on one database."""

import json
import re
import resource
import subprocess
import sys
from dataclasses import replace

import httpx
import psutil
import pytest

from tests import bundles
from tests.inference.replica import COMMAND, eventually
from tests.registry.hubs import deployed, observe, process, publish, running
from wardround.errors import UnavailableError
from wardround.rpc.identity import Role
from wardround.rpc.registry import Registry
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_cli import local
from wardround_registry.server import Server


def test_commands_started_together_in_a_new_home_share_one_registry(tmp_path):
    commands = [[*COMMAND, "key", "create", f"key-{n}", "--json", "--home", tmp_path] for n in range(3)]
    children = [subprocess.Popen(each, stdout=subprocess.PIPE) for each in commands]
    assert [json.loads(child.communicate()[0])["name"] for child in children] == ["key-0", "key-1", "key-2"]
    with local.registry(tmp_path) as registry:
        assert [entry.action for entry in registry.audit()] == ["create", *["create key"] * 3]


def test_a_registry_alone_reports_its_health_and_a_client_that_loses_it_runs_its_own(tmp_path):
    with process(tmp_path, 0, "--metrics-port", 0) as child, local.registry(tmp_path) as registry:
        registry.promote("heart", publish(registry, "heart").version)
        assert registry.address.endswith(f":{child.port}")
        with httpx.Client(
            base_url="http://127.0.0.1:" + re.search(r"on port (\d+)", child.said)[1], trust_env=False
        ) as http:
            assert [http.get(path).status_code for path in ("/healthz", "/readyz", "/")] == [200, 200, 404]
            assert 'wardround_registry_stable_version{model="heart"} 1.0' in http.get("/metrics").text
        child.kill()
        assert registry.version("heart").state == "stable"


def test_the_client_side_imports_no_database():
    code = "import sys, wardround_cli.local, wardround.rpc.registry; print(*sys.modules)"
    assert not {"sqlalchemy", "alembic", "numpy"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_a_busy_port_is_named(tmp_path):
    with (
        running(tmp_path) as hub,
        pytest.raises(UnavailableError, match="port is busy"),
        local.hosted(tmp_path, listen=hub.server.address),
    ):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="changes a running process's limits")
def test_a_write_that_finds_no_room_is_refused_whole_and_works_later(tmp_path):
    with process(tmp_path, stderr=subprocess.DEVNULL) as child, local.registry(tmp_path) as registry:
        publish(registry, "heart")
        limit = psutil.Process(child.pid).rlimit
        limit(resource.RLIMIT_FSIZE, (8192, -1))
        big = replace(bundles.table_bundle(), files={"padding": bytes(100_000)})
        for change in (lambda: publish(registry, "heart", big), lambda: registry.promote("heart", 1)):
            with pytest.raises(UnavailableError, match=r"too large|disk full"):
                change()
        assert [(each.version, each.state) for each in registry.versions()] == [(1, "")]
        limit(resource.RLIMIT_FSIZE, (-1, -1))
        assert registry.promote("heart", publish(registry, "heart", big).version).stable.version == 2
        assert not registry.verify_audit().faults


def test_two_registries_on_one_database_act_as_one(tmp_path, settings):
    with running(tmp_path, settings=settings) as hub:
        second = Server(tmp_path / "registry", settings)
        try:
            model = hub.model()
            replica = Registry(replace(hub.join(Role.INFERENCE).credentials, address=second.address))
            states = replica.watch()
            next(states)
            hub.admin.start_rollout(model, 2, pb.Plan(steps=[0.1, 0.5], seconds=0.001))
            assert next(states).deployments[0].candidate.version == 2
            observe(replica, model, 200)
            eventually(lambda: deployed(hub.admin, model).share)
            Registry(replace(hub.admin.credentials, address=second.address)).abort_rollout(model)
            assert [each.action for each in hub.admin.audit(3)] == ["start rollout", "advance rollout", "abort rollout"]
            assert not hub.admin.verify_audit().faults
        finally:
            second.stop()

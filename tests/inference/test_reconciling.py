"""A replica beside a real registry: deployments, rollouts, outcomes, keys, and the registry's absence."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import grpc
import pytest

from tests.bundles import changed, image_bundle, xray
from tests.inference.replica import eventually, serve
from wardround.bundle.archive import pack
from wardround.bundle.manifest import FP32
from wardround.client import Client
from wardround.errors import InputError, NotFoundError
from wardround.rpc.identity import Role
from wardround.rpc.v1 import diagnosis_pb2, diagnosis_pb2_grpc
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_cli import local

ILL = xray(True)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def registry(home):
    with local.registry(home) as registry:
        yield registry


@pytest.fixture(scope="module")
def replica(home, registry):
    with serve(home) as running:
        yield running


def publish(registry, model, *bundles):
    for number, bundle in enumerate(bundles):
        registry.publish(pack(changed(bundle, model=model, description=str(number))))
    registry.promote(model, 1)


def ask(replica, model, file=ILL, **options):
    return replica.http.post(f"/api/v1/models/{model}/diagnose", content=file, **options)


def answering(replica, model, **options):
    return ask(replica, model, **options).json().get("version")


def running(registry, model):
    reported = [one for replica in registry.status(model).replicas for one in replica.models]
    return reported[0] if reported else pb.Running()


def test_promotions_and_rollbacks_fail_no_request(replica, registry):
    assert "none is deployed" in ask(replica, "swapping").text
    publish(registry, "swapping", *[image_bundle()] * 3)
    eventually(lambda: answering(replica, "swapping") == 1)
    statuses, done = [], False

    def load():
        while not done:
            statuses.append(ask(replica, "swapping").status_code)

    with ThreadPoolExecutor() as callers:
        work = [callers.submit(load) for _ in range(3)]
        try:
            for _ in range(2):
                for version in (2, 3):
                    registry.promote("swapping", version, force=True)
                    eventually(lambda version=version: answering(replica, "swapping") == version)
                for version in (2, 1):
                    registry.rollback("swapping")
                    eventually(lambda version=version: answering(replica, "swapping") == version)
        finally:
            done = True
    assert [one.exception() for one in work] == [None] * 3
    assert set(statuses) == {200}
    eventually(lambda: running(registry, "swapping").stable.version == 1)
    eventually(lambda: not replica.metric("wardround_requests_total", model="swapping", version="3"))


def test_a_version_that_does_not_load_leaves_the_old_one_serving(replica, registry):
    good = image_bundle()
    publish(registry, "broken", good, replace(good, files={**good.files, FP32: b"not a network"}))
    eventually(lambda: answering(replica, "broken") == 1)
    registry.promote("broken", 2, force=True)
    assert "does not load" in eventually(lambda: running(registry, "broken").fault)
    assert running(registry, "broken").refused.version == 2
    assert answering(replica, "broken") == 1


def test_swapped_labels_are_caught_in_shadow_before_any_caller_sees_them(replica, registry):
    publish(registry, "shadowed", image_bundle(), image_bundle(swapped=True))
    registry.start_rollout("shadowed", 2, force=True)
    eventually(lambda: running(registry, "shadowed").candidate.version == 2)
    assert ask(replica, "shadowed", params={"version": 2}).status_code == 404
    files = [xray(seed % 2 == 0, seed, 96) for seed in range(20)]

    def verdict():
        assert {ask(replica, "shadowed", file).json()["version"] for file in files} == {1}
        return registry.status("shadowed").deployment.rollout.verdict == "rolled back"

    eventually(verdict, 40)


def test_a_routing_key_stays_on_one_version_and_moves_only_forward(replica, registry):
    publish(registry, "canary", image_bundle(), image_bundle())
    registry.start_rollout("canary", 2, pb.Plan(steps=[0.3, 0.7], seconds=3600))

    def on_candidate():
        generation = registry.advance_rollout("canary").generation
        eventually(lambda: running(registry, "canary").generation == generation)
        keys = [{"routing-key": f"patient {number}"} for number in range(100)]
        first, again = ([answering(replica, "canary", headers=key) for key in keys] for _ in range(2))
        assert first == again
        return {number for number, version in enumerate(first) if version == 2}

    few, most = on_candidate(), on_candidate()
    assert few < most
    assert 10 < len(few) < 50 < len(most) < 90
    labelled = replica.http.get("/v1/models/canary/labels/canary").json()["model_version_status"]
    assert [one["version"] for one in labelled] == ["2"]


def test_an_outcome_can_be_reported_at_once_on_another_replica(home, replica, registry):
    publish(registry, "followed", image_bundle())
    eventually(lambda: answering(replica, "followed"))
    with serve(home) as second, Client(second.url) as client:
        diagnosis = ask(replica, "followed").json()["id"]
        client.record_outcome(diagnosis, "normal")
        with pytest.raises(InputError, match="pneumonia"):
            client.record_outcome(diagnosis, "measles")
        for unknown in ("0" * 26, "nonsense"):
            with pytest.raises(NotFoundError):
                client.record_outcome(unknown, "normal")
    status = registry.status("followed")
    assert (status.outcomes, status.outcomes_right) == (1, 0)


def test_keys_are_scoped_limited_and_revocable_on_every_protocol(home, registry):
    publish(registry, "open", image_bundle())
    publish(registry, "closed", image_bundle())
    secrets = {"ward": registry.create_key("ward", ["open"]), "slow": registry.create_key("slow", rate=0.1)}
    ward, slow = ({"authorization": f"Bearer {secret}"} for secret in secrets.values())
    with serve(home, "--require-key") as replica, grpc.insecure_channel(replica.grpc) as channel:
        for path in ("/api/v1/models", "/v1/models/open", "/v2/models/open"):
            assert replica.http.get(path).status_code == 401
            assert replica.http.get(path, headers=ward).status_code == 200
        for path in ("/healthz", "/readyz", "/metrics", "/v2/health/ready"):
            assert replica.http.get(path).status_code == 200
        assert [one["name"] for one in replica.http.get("/api/v1/models", headers=ward).json()["models"]] == ["open"]
        assert ask(replica, "closed", headers=ward).status_code == 403

        others = ask(replica, "closed", headers=slow).json()["id"]
        limited = ask(replica, "closed", headers=slow)
        assert (limited.status_code, limited.headers["retry-after"]) == (429, "1")
        outcome = replica.http.post(f"/api/v1/diagnoses/{others}/outcome", json={"label": "normal"}, headers=ward)
        assert outcome.status_code == 404

        call, request = diagnosis_pb2_grpc.DiagnosisStub(channel).Diagnose, diagnosis_pb2.DiagnoseRequest(file=ILL)
        request.model = "open"
        assert call(request, metadata=tuple(ward.items())).status == "ok"
        registry.revoke_key("ward")
        eventually(lambda: ask(replica, "open", headers=ward).status_code == 401, 10)
        with pytest.raises(grpc.RpcError) as caught:
            call(request, metadata=tuple(ward.items()))
        assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
    stored = b"".join(path.read_bytes() for path in (home / "inference").glob("*.json"))
    assert b"slow" in stored
    assert secrets["slow"].encode() not in stored


def test_a_replica_restarts_without_its_registry_and_refuses_one_that_went_back_in_time(tmp_path):
    hub, earlier, site, credentials = (tmp_path / name for name in ("hub", "earlier", "site", "inference.json"))
    with local.registry(hub) as registry:
        publish(registry, "pneumonia", image_bundle(), image_bundle())
        registry.issue(Role.INFERENCE, "ward").save(credentials)
        address = registry.address
    shutil.copytree(hub, earlier)
    remote = {"WARDROUND_CREDENTIALS": str(credentials)}
    with local.hosted(hub, listen=address), local.registry(hub) as registry:
        registry.promote("pneumonia", 2)
        with serve(site, env=remote) as replica:
            assert eventually(lambda: answering(replica, "pneumonia")) == 2
            eventually(lambda: '"running": {"models"' in (site / "inference" / "deployments.json").read_text())

    with serve(site, env=remote) as replica:
        answer = ask(replica, "pneumonia").json()
        assert answer["version"] == 2
        eventually(lambda: list((site / "inference" / "spool").iterdir()))
        with local.hosted(earlier, listen=address), local.registry(earlier) as registry:
            assert "older" in eventually(lambda: running(registry, "pneumonia").fault)
            assert answering(replica, "pneumonia") == 2
            # What was diagnosed while the registry was away has reached it.
            outcome = f"/api/v1/diagnoses/{answer['id']}/outcome"
            eventually(lambda: replica.http.post(outcome, json={"label": "normal"}).is_success)

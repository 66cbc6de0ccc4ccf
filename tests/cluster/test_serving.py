"""A site with no hub, under load. Each test starts from where the one before left it."""

import base64
import json

import pytest

from tests import bundles
from tests.cluster.kube import eventually
from tests.intake.forms import lossless_forms
from wardround.bundle.archive import pack
from wardround.rpc.registry import Registry
from wardround.rpc.tokens import enrol
from wardround.study.phantom import draw_phantom

GOOD, BAD = 2, 3
PLAN = {"steps": [50], "cases": 30, "seconds": 1, "maxSlowdown": 1000, "maxDisagreement": 30}


@pytest.fixture(scope="module")
def site(release, prometheus):
    site = release("site", "alone")
    load = {"model": "pneumonia", "seconds": 900, "feedRollouts": True, "callers": 2, "rate": 15}
    site.install(loadTest=load, inference={"grpcConnectionSeconds": 5}, models={"pneumonia": {"version": 1}})
    token = site.wardround("registry", "registry", "invite", "tester", "--role", "operator")["token"]
    with site.forwarded("service/site-registry", 7450, 7451), Registry(enrol(token, "127.0.0.1:7450")) as registry:
        first = bundles.image_bundle()
        # The bad one claims the first one's evaluation, so only traffic can show it up.
        bad = bundles.changed(bundles.image_bundle(swapped=True), evaluation=first.manifest.evaluation)
        for bundle in (first, bundles.image_bundle(seed=1), bad):
            registry.publish(pack(bundle))
    eventually(lambda: site.served() == [{"pneumonia": 1}])
    return site


def gauge(site, name):
    return site.metrics("site-registry-0", 9090).get(f'wardround_registry_{name}{{model="pneumonia"}}')


def rollouts(site):
    return [each for each in site.wardround("registry", "audit", "show") if each["action"] in ("declare", "rollback")]


def test_defaults_pass_helm_test(site):
    said = site.helm("test", "--logs")
    assert "readyz answers 200" in said
    assert "models answers 401" in said


def test_values_roll_a_version_out_and_no_request_fails(site):
    with site.under_load() as figures:
        site.install(models={"pneumonia": {"version": GOOD, **PLAN}})
        eventually(lambda: site.served() == [{"pneumonia": GOOD}])
    assert all(each["versions"].keys() == {"1", str(GOOD)} for each in figures.values())


def test_a_bad_version_is_rolled_back_and_its_alert_fires(site, prometheus):
    assert not prometheus.firing("WardroundRolledBack", site.namespace)
    with site.under_load() as figures:
        site.install(models={"pneumonia": {"version": BAD, **PLAN}})
        eventually(lambda: gauge(site, "rolled_back"))
    assert all(each["versions"].keys() == {str(GOOD)} for each in figures.values())
    eventually(lambda: prometheus.firing("WardroundRolledBack", site.namespace))


def test_no_request_fails_as_replicas_come_and_go_and_grpc_reaches_the_new_ones(site):
    def answered_grpc(pod):
        series = site.metrics(pod["metadata"]["name"], 8501, "https")
        return any(name.startswith("wardround_requests_total") and '"grpc"' in name for name in series)

    with site.under_load():
        site.kubectl("scale", "deployment/site-inference", "--replicas=3")
        pods = site.settled("inference", 3)
        eventually(lambda: all(map(answered_grpc, pods)))
        site.kubectl("delete", "pod", pods[0]["metadata"]["name"])
        site.settled("inference", 3)
        site.kubectl("scale", "deployment/site-inference", "--replicas=1")
        site.settled("inference")


@pytest.mark.full
def test_no_request_fails_in_an_upgrade_which_brings_no_bad_version_back(site):
    def pods():
        return {pod["metadata"]["uid"] for part in ("registry", "inference") for pod in site.settled(part)}

    before, done = pods(), rollouts(site)
    with site.under_load() as figures:
        site.install(podAnnotations={"upgrade": "1"})
        assert not pods() & before
        applied = 'wardround_values_unapplied{what="model pneumonia"}'
        eventually(lambda: site.metrics("site-registry-0", 9091).get(applied) == 0)
    assert all(each["versions"].keys() == {str(GOOD)} for each in figures.values())
    assert [each["action"] for each in done].count("rollback") == 1
    assert rollouts(site) == done


def test_the_images_that_serve_hold_no_tensorflow_and_cannot_be_written(site):
    script = """
import importlib.util, os
print(bool(importlib.util.find_spec("tensorflow")), os.getuid(), bool(os.statvfs("/").f_flag & os.ST_RDONLY))"""
    for target in ("deployment/site-inference", "site-registry-0"):
        assert site.kubectl("exec", target, "--", "python", "-c", script).split() == ["False", "10001", "True"]
    megabytes = int(site.kubectl("exec", "deployment/site-inference", "--", "du", "-sb", "/opt").split()[0]) / 1e6
    print("inference adds", round(megabytes), "MB")
    assert megabytes < 280  # which leaves 20 for the standard library's bytecode, where the base has none


@pytest.mark.full
def test_the_trimmed_image_reads_every_form_of_image(site):
    script = """
import base64, json, sys
from wardround.intake.image import read_image
from wardround.intake.settings import ImageIntake
for form, data in json.load(sys.stdin).items():
    print(read_image(base64.b64decode(data), ImageIntake(size=32)).pixels.shape[0])"""
    forms = {name: base64.b64encode(data).decode() for name, data in lossless_forms(draw_phantom(0, False, 64)).items()}
    command = ("exec", "-i", "deployment/site-inference", "--", "python", "-c", script)
    assert site.kubectl(*command, feed=json.dumps(forms).encode()).split() == ["32"] * len(forms)


@pytest.mark.full
def test_a_backup_restores_onto_a_new_claim(site):
    def authority():
        return eventually(lambda: site.get("secret", "site-authority").get("data"))

    before = authority()
    site.wardround("registry", "hub", "backup", "/tmp/registry.backup")
    backup = site.exec("registry", "cat", "/tmp/registry.backup", feed=b"").encode(errors="surrogateescape")
    site.uninstall()
    site.kubectl("delete", "pvc", "--all")
    site.install(wait=False, maintenance=True)
    site.settled("registry")
    site.exec("registry", "sh", "-c", "cat >/tmp/registry.backup", feed=backup)
    site.wardround("registry", "hub", "restore", "/tmp/registry.backup")
    site.install(maintenance=False)
    eventually(lambda: site.served() == [{"pneumonia": GOOD}])
    assert authority() == before

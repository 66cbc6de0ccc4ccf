"""These tests change a real cluster, so they run only under WARDROUND_TEST_CLUSTER, which `make test-cluster` sets."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.cluster.kube import PREFIX, Release, apply, run
from tests.cluster.prometheus import prometheus_on

if not os.environ.get("WARDROUND_TEST_CLUSTER"):
    collect_ignore_glob = ["test_*.py"]

OURS = {"wardround/test": "true"}
RELEASES = []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if call.excinfo and report.failed:
        report.sections += [(release.namespace, release.describe()) for release in RELEASES]
    return report


@pytest.fixture(scope="session")
def node():
    return json.loads(run("kubectl", "get", "nodes", "-l", "!wardround/test", "-o", "json"))["items"][-1]["metadata"][
        "name"
    ]


@pytest.fixture(scope="session")
def volumes(node):
    """A cluster with no storage class is taken to be on this machine, and gets folders of it as volumes."""
    if "is-default-class" in run("kubectl", "get", "storageclass", "-o", "json"):
        yield
        return
    root = Path(tempfile.mkdtemp(prefix=PREFIX, dir="/var/tmp"))
    here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    made = []
    for number in range(30):
        (folder := root / str(number)).mkdir()
        spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": str(folder)}}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [here]}}
        metadata = {"name": f"{root.name.replace('_', '0')}-{number}", "labels": OURS}
        made.append({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})
    apply(*made)
    yield
    run("kubectl", "delete", "persistentvolumes", "-l", "wardround/test", "--wait=false")
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def release(volumes):
    """Makes a namespace that admits only pods of the restricted Pod Security level."""

    def make(chart, name):
        labels = OURS | {"pod-security.kubernetes.io/enforce": "restricted"}
        run("kubectl", "delete", "namespace", PREFIX + name, "--ignore-not-found")
        apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": PREFIX + name, "labels": labels}})
        RELEASES.append(Release(chart, PREFIX + name))
        return RELEASES[-1]

    yield make
    run("kubectl", "delete", "namespace", *(each.namespace for each in RELEASES), "--wait=false")
    RELEASES.clear()


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with prometheus_on(tmp_path_factory.mktemp("prometheus")) as running:
        yield running


def pytest_configure(config):
    config.addinivalue_line("markers", "full: left out of the short cluster run")

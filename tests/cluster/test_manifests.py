"""What cannot run on one node with no controllers is at least put to the real API server."""

import json

import pytest

from tests.charts.rendering import CASES, render
from tests.cluster.kube import run


@pytest.fixture(scope="module")
def namespace(release):
    return release("site", "manifests").namespace


@pytest.mark.parametrize("case", CASES)
def test_the_api_server_takes_it_at_the_restricted_level(case, namespace):
    served = run("kubectl", "api-versions").split()
    items = [each for each in render(*CASES[case], "-n", namespace) if each["apiVersion"] in served]
    run("kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}).encode()
    said = run("kubectl", "create", "--dry-run=server", "--warnings-as-errors", "-f", "-", feed=listed)
    assert said.count("created") == len(items)

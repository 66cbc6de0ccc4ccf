"""The site chart's training Job before the real scheduler, on Node objects that have no kubelet."""

import json

import pytest
import yaml
from kubernetes import config

from tests.cluster.kube import ROOT, apply, eventually, run
from wardround.kubernetes import Namespace
from wardround_trainer.placement import Placer, Placing

LABELS = {"wardround/test": "true", "wardround/placement-test": "true"}
# name: site, distance, cores, whether the dataset can be mounted. The farther, the emptier, to tempt the scheduler.
NODES = {
    "test-tiny": ("ward", 0, 1, True),
    "test-no-data": ("ward", 0, 64, False),
    "test-near": ("ward", 1, 2, True),
    "test-far": ("ward", 2, 64, True),
    "test-beyond": ("ward", 9, 256, True),
    "test-other-site": ("elsewhere", 0, 256, True),
}
TOLERATIONS = [{"operator": "Exists"}]


def node_named(name, site, distance, cores, _data):
    labels = {"wardround/site": site, "wardround/distance": str(distance), "kubernetes.io/hostname": name}
    room = {"cpu": str(cores), "memory": "512Gi", "pods": "100"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": LABELS | labels},
        "spec": {"taints": [{"key": "wardround/test", "effect": "NoSchedule"}]},
        "status": {"capacity": room, "allocatable": room},
    }


def claimed_volume(name, namespace, nodes):
    both = {"accessModes": ["ReadWriteMany"], "storageClassName": "wardround-test"}
    there = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes}]}
    volume = both | {"capacity": {"storage": "1Gi"}, "local": {"path": "/nowhere"}}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [there]}}
    claim = both | {"volumeName": f"{namespace}-{name}", "resources": {"requests": {"storage": "1Gi"}}}
    outside, inside = {"name": f"{namespace}-{name}", "labels": LABELS}, {"name": name, "namespace": namespace}
    return [
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": outside, "spec": volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": inside, "spec": claim},
    ]


@pytest.fixture(scope="module")
def site(release):
    site = release("site", "placement")
    apply(
        *(node_named(name, *facts) for name, facts in NODES.items()),
        *claimed_volume("state", site.namespace, list(NODES)),
        *claimed_volume("images", site.namespace, [name for name, facts in NODES.items() if facts[3]]),
    )
    eventually(lambda: all(claim["status"]["phase"] == "Bound" for claim in site.get("pvc")))
    yield site
    site.kubectl("delete", "jobs,pods", "--all", "--force", "--grace-period=0")
    run("kubectl", "delete", "nodes,persistentvolumes", "-l", "wardround/placement-test", "--wait=false")


@pytest.fixture(scope="module")
def placer(site):
    """As the trainer's own service account, so that the chart's Role is tested too."""
    trainer = {
        "placement": {"enabled": True, "site": "ward"},
        "persistence": {"existingClaim": "state", "accessMode": "ReadWriteMany"},
        "datasets": {"chest-xray": {"existingClaim": "images"}},
        "tolerations": TOLERATIONS,
    }
    values = json.dumps({"hub": {"address": "hub.example:7443"}, "trainer": trainer}).encode()
    rendered = yaml.safe_load_all(site.helm("template", ROOT / "charts/site", "-f", "-", feed=values))
    parts = {(each["kind"], each["metadata"]["name"]): each for each in rendered if each}
    apply(parts["PodTemplate", "site-training"], *(parts[kind, "site-trainer"] for kind in ("Role", "RoleBinding")))
    api = config.new_client_from_config()
    api.set_default_header("Impersonate-User", f"system:serviceaccount:{site.namespace}:site-trainer")
    placing = json.loads(parts["ConfigMap", "site-trainer"]["data"]["values.json"])["placement"]
    return Placer(Namespace(site.namespace, api), Placing(**placing))


def placed(site, placer):
    def node():
        placer.step(wanted=True)
        return next((pod["spec"]["nodeName"] for pod in site.pods("training") if "nodeName" in pod["spec"]), None)

    return eventually(node, 60)


def withdraw(site, placer):
    placer.step(wanted=False)
    site.kubectl("delete", "pods", "-l", "app.kubernetes.io/component=training", "--force", "--grace-period=0")
    assert not site.get("jobs")


def fill(site, node):
    spec = site.get("podtemplate", "site-training")["template"]["spec"] | {"nodeName": node}
    spec["containers"][0]["resources"] = {"requests": {"cpu": str(NODES[node][2] - 1)}}
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": node, "namespace": site.namespace}, "spec": spec})


def test_the_job_goes_to_the_nearest_node_that_has_room_and_the_data(site, placer):
    assert placed(site, placer) == "test-near"
    withdraw(site, placer)


def test_it_goes_to_the_next_when_that_is_full(site, placer):
    fill(site, "test-near")
    assert placed(site, placer) == "test-far"
    withdraw(site, placer)


def test_it_says_when_no_node_fits_and_takes_the_first_that_does(site, placer):
    fill(site, "test-far")
    standing = eventually(lambda: (now := placer.step(wanted=True)).state == "no room" and now, 60)
    assert "no node fits: it needs one with wardround/site=ward" in standing.detail
    assert "Insufficient cpu" in standing.detail
    site.kubectl("delete", "pod", "test-near", "--force", "--grace-period=0")
    assert placed(site, placer) == "test-near"

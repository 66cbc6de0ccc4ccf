"""A hub and three sites, set up by the commands in docs/kubernetes.md. Each test goes on from the one before."""

import hashlib
import io
import json
import os
import re
import shlex
import shutil
import tarfile
import zlib
from datetime import datetime
from pathlib import Path

import onnx
import pytest

from tests.cluster.kube import IMAGES, PREFIX, ROOT, apply, eventually, run, small
from wardround.study.phantom import phantom_file

pytestmark = pytest.mark.full
SITES = ("north", "south", "east")
ROUNDS = 24
PHANTOMS = ("pneumonia-synthetic", "--set", f"training.rounds={ROUNDS}", "--set", "training.epochs=1")


def phantoms(folder, site):
    seeds = range(1000 * site, 1000 * site + 120)
    classes = ("normal", "pneumonia")
    return {f"{folder}/{classes[seed % 2]}/{seed}.jpeg": phantom_file(seed, seed % 2 == 1, 96) for seed in seeds}


def xrays(site):
    """A twelfth of Kermany's patients each or, without the data, phantoms."""
    if not (data := os.environ.get("WARDROUND_TEST_DATA")):
        return phantoms("chest", site)
    files = sorted(Path(data, "pneumonia/chest_xray/train").glob("*/*.jpeg"))
    patients = {file: re.match(r"person\d+|.*?-\d+", file.name)[0] for file in files}
    own = [file for file in files if zlib.crc32(patients[file].encode()) % 12 == site]
    return {f"chest/{file.parent.name}/{file.name}": file.read_bytes() for file in own}


def claim(site, name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": name, "namespace": site.namespace}
    apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec})


def stock(site, files):
    """Fills the claim `radiology` through a pod."""
    claim(site, "radiology")
    container = {
        "name": "copy",
        "image": "{registry}/wardround-registry:{tag}".format(**IMAGES),
        "command": ["sleep", "600"],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "images", "mountPath": "/images"}],
    }
    spec = {
        "containers": [container],
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsNonRoot": True, "fsGroup": 10001, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": [{"name": "images", "persistentVolumeClaim": {"claimName": "radiology"}}],
    }
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "copy", "namespace": site.namespace}, "spec": spec})
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    site.kubectl("wait", "--for=condition=Ready", "pod/copy", "--timeout=120s")
    site.kubectl("exec", "-i", "copy", "--", "tar", "-xC", "/images", feed=archive.getvalue())
    site.kubectl("delete", "pod", "copy", "--wait=false")


@pytest.fixture(scope="module")
def hub(release, prometheus):
    return release("hub", "hub")


@pytest.fixture(scope="module")
def sites(release):
    made = [release("site", name) for name in SITES]
    for number, site in enumerate(made):
        stock(site, xrays(number) | phantoms("phantoms", number))
    return made


@pytest.fixture(scope="module")
def distant_node(node):
    run("kubectl", "label", "node", node, "wardround/site=east", "wardround/distance=9", "--overwrite")
    yield node
    run("kubectl", "label", "node", node, "wardround/site-", "wardround/distance-")


@pytest.fixture(scope="module")
def guide(tmp_path_factory):
    """Runs some of the guide's blocks. Only the namespaces differ, and helm gets the values for a small machine."""
    from huggingface_hub import hf_hub_download

    folder = tmp_path_factory.mktemp("guide")
    shutil.copy(hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors"), folder / "model.safetensors")
    (folder / "xray.jpeg").write_bytes(next(data for name, data in xrays(3).items() if "/pneumonia/" in name.lower()))
    (folder / "charts").symlink_to(ROOT / "charts")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL)
    assert len(blocks) == 4
    cases = "".join(f'{chart}) command helm "$@" {shlex.join(map(str, small(chart)))};; ' for chart in ("hub", "site"))
    start = f"cd {folder}\nhelm() {{ case $2 in {cases} esac; }}\n" + re.search(r"hub\(\).*\n", blocks[0])[0]

    def follow(*numbers):
        script = start + "".join(blocks[number] for number in numbers)
        return run("bash", "-euo", "pipefail", "-c", script.replace(" wardround-", f" {PREFIX}"))

    return follow


def status(hub, study):
    """It waits out the moment for which a Service has yet to notice a new pod."""
    command = ("wardround", "study", "status", study, "--json")
    found = json.loads(eventually(lambda: hub.exec("registry", *command, feed=b"", check=False), 60))
    assert found["state"] not in ("failed", "cancelled"), found
    return found


def start(hub, sites):
    study = hub.wardround("registry", "study", "submit", *PHANTOMS)["id"]
    for site in sites:
        eventually(lambda site=site: study in site.exec("trainer", "wardround", "site", "studies", feed=b""))
        site.wardround("trainer", "site", "approve", study)
    return study


def finished(hub, study):
    return eventually(lambda: (now := status(hub, study))["version"] and now, 600, 3)


def network(hub, version):
    """A digest of its weights. The file itself differs from one export to the next, in the names of its nodes."""
    export = f"wardround model export pneumonia-synthetic --version {version} --format onnx --out /tmp/{version}.onnx"
    file = hub.exec("registry", "sh", "-c", f"{export} >&2 && cat /tmp/{version}.onnx", feed=b"")
    tensors = onnx.load_from_string(file.encode(errors="surrogateescape")).graph.initializer
    assert tensors
    return hashlib.sha256(b"".join(sorted(onnx.numpy_helper.to_array(each).tobytes() for each in tensors))).hexdigest()


def test_the_guide_installs_a_hub_and_enrols_three_sites(guide, hub, sites):
    guide(0, 1)
    assert {each["site"]: each["state"] for each in hub.wardround("registry", "hub", "members")} == dict.fromkeys(
        SITES, "active"
    )
    assert "aggregator.wardround answers" in hub.helm("test", "--logs")


def test_the_guide_trains_publishes_and_serves(guide, hub, sites):
    answer = json.loads(guide(2, 3).splitlines()[-1])
    assert (answer["model"], answer["version"], answer["label"]) == ("pneumonia", 1, "pneumonia")
    [version] = hub.wardround("registry", "model", "list", "pneumonia")
    print("published:", version)
    assert version["auc"] > 0.9
    for site in sites:
        eventually(lambda site=site: site.served() == [{"pneumonia": 1}])


def test_a_new_inference_pod_is_ready_with_that_model_within_five_seconds(sites):
    """By Kubernetes' own stamps, which are whole seconds. The median of three, since other work shares the cores."""
    took = []
    for _ in range(3):
        sites[0].kubectl("delete", "pods", "-l", "app.kubernetes.io/component=inference")
        [pod] = sites[0].settled("inference")
        [became] = [each["lastTransitionTime"] for each in pod["status"]["conditions"] if each["type"] == "Ready"]
        began, became = map(datetime.fromisoformat, (pod["metadata"]["creationTimestamp"], became))
        took.append((became - began).seconds)
        assert sites[0].served() == [{"pneumonia": 1}]
    print("seconds until ready:", took)
    assert sorted(took)[1] <= 5


def test_a_site_trains_in_a_job_once_a_node_fits(hub, sites, distant_node):
    datasets = {"chest-phantoms": {"existingClaim": "radiology", "path": "phantoms"}}
    # One node can share any claim between pods, so this one passes for ReadWriteMany.
    shared = {"existingClaim": "site-trainer", "accessMode": "ReadWriteMany"}
    east, placement = sites[-1], {"enabled": True, "site": "east"}
    for site in sites[:-1]:
        site.install(wait=False, trainer={"datasets": datasets})
    east.install(trainer={"datasets": datasets, "persistence": shared, "placement": placement})
    for site in sites:
        site.kubectl("rollout", "status", "statefulset/site-trainer", "--timeout=240s")
    study = start(hub, sites)
    eventually(lambda: "no node fits" in (east.wardround("trainer", "site", "studies", study)["problem"] or ""))
    assert east.metrics("site-trainer-0", 9090)["wardround_training_unplaced"] == 1
    run("kubectl", "label", "node", distant_node, "wardround/distance=2", "--overwrite")
    east.settled("training")
    assert finished(hub, study)["version"] == 1
    eventually(lambda: not east.get("jobs"))
    assert f"train/{ROUNDS - 1}" in east.exec("trainer", "wardround", "site", "log", study, feed=b"")
    assert not any(name.startswith("wardround_compute") for name in east.metrics("site-trainer-0", 9090))


def under_way(hub, study, rounds=0):
    """Waits for a round past `rounds`, and gives how many there have been."""
    now = eventually(
        lambda: (len((found := status(hub, study))["history"]) > rounds or found["version"]) and found, 240, 0
    )
    assert now["state"] == "running", "the study ended before it could be disturbed"
    return len(now["history"])


def delete(party, component):
    party.kubectl(
        "delete", "pods", "-l", f"app.kubernetes.io/component={component}", "--grace-period=1", "--wait=false"
    )


def test_deleting_the_hubs_pods_in_mid_study_changes_nothing(hub, sites):
    study = start(hub, sites)
    rounds = under_way(hub, study)
    delete(hub, "aggregator")
    hub.settled("aggregator")
    under_way(hub, study, rounds)
    delete(hub, "registry")
    hub.settled("registry")
    assert network(hub, finished(hub, study)["version"]) == network(hub, 1)


def test_deleting_a_trainer_and_a_training_job_in_mid_study_changes_nothing(hub, sites):
    study = start(hub, sites)
    rounds = under_way(hub, study)
    delete(sites[0], "trainer")
    delete(sites[-1], "training")
    under_way(hub, study, rounds)
    assert network(hub, finished(hub, study)["version"]) == network(hub, 1)


def test_the_clinic_starts_and_reaches_inference(sites):
    north = sites[0]
    north.install(
        clinic={"enabled": True, "fineTuning": True},
        loadTest={"model": "pneumonia", "existingClaim": "radiology", "path": "chest", "rate": 5, "seconds": 900},
    )
    assert north.wardround("clinic", "clinic", "token")["setup_token"]
    assert "site-clinic:8080/readyz answers 200" in north.helm("test", "--logs")
    script = """
import os, pathlib
from wardround.client import Client
key, authority = os.environ["WARDROUND_CLINIC_INFERENCE_KEY"], pathlib.Path("/secret/authority.pem")
print(Client("https://site-inference:8501", key, authority=authority).model("pneumonia").version)"""
    assert north.exec("clinic", "python", "-c", script, feed=b"").strip() == "1"
    assert len(north.wardround("clinic", "site", "studies")) >= 3


def test_the_clinic_fine_tunes_with_credentials_that_cannot_promote(sites):
    """Through the object that the Learning page calls."""
    script = """
import pathlib, time
from wardround.study.reading import Reading
from wardround.study.phantom import write_phantoms
from wardround_cli.clinic_site import HomeSite
(cases := pathlib.Path("/tmp/cases")).mkdir()
write_phantoms(cases, 90, size=64)
with HomeSite(pathlib.Path("/data"), pathlib.Path("/fine-tuning/credentials.json")) as site:
    site.fine_tune("pneumonia", 1, cases, Reading())
    while (run := next(study for study in site.studies() if study.local)).running:
        time.sleep(1)
print(run.state)"""
    north = sites[0]
    assert "published here as version 1" in north.exec("clinic", "python", "-c", script, feed=b"")
    promote = "WARDROUND_CREDENTIALS=/fine-tuning/credentials.json wardround model promote pneumonia-local 1"
    assert "trainer" in north.exec("clinic", "sh", "-c", f"! {promote} 2>&1", feed=b"")


def test_every_dashboard_query_has_an_answer(sites, prometheus):
    dashboard = json.loads((ROOT / "charts/shared/files/dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", ())]
    north = sites[0]

    def unanswered():
        filled = (query.replace("$namespace", f"{PREFIX}.*").replace("$__rate_interval", "1m") for query in queries)
        return [query for query in filled if not any(each["value"][1] != "NaN" for each in prometheus.query(query))]

    with north.under_load():
        eventually(lambda: not unanswered(), 120, 5)
    assert prometheus.query("wardround_registry_calls_total")


def test_uninstalling_and_installing_again_loses_nothing(hub, sites):
    north = sites[0]

    def kept():
        return hub.wardround("registry", "hub", "members"), north.wardround("registry", "key", "list")[-1]

    before, values = kept(), [json.loads(each.helm("get values", "-o", "json")) or {} for each in (north, hub)]
    under_way(hub, study := start(hub, sites))
    for each in (north, hub):
        each.uninstall()
    hub.install(**values[1])
    north.install(**values[0])
    assert kept() == before
    eventually(lambda: north.served() == [{"pneumonia": 1}])
    assert network(hub, finished(hub, study)["version"]) == network(hub, 1)

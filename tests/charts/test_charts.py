import json
from functools import cache

import pytest

from charts.schemas import schema_text
from tests.charts.rendering import CASES, CHARTS, helm, render
from wardround_cli.main import build
from wardround_cli.pods.site import Values
from wardround_cli.pods.steward import Wishes

every_case = pytest.mark.parametrize("case", CASES)


@cache
def rendered(case):
    return {(each["kind"], each["metadata"]["name"]): each for each in render(*CASES[case])}


def pod_specs(value):
    if isinstance(value, dict):
        yield from [value] if "containers" in value else (spec for inner in value.values() for spec in pod_specs(inner))


@pytest.mark.parametrize("chart", ["hub", "site"])
def test_the_chart_lints_and_its_schema_is_current(chart):
    assert not (done := helm(chart, {}, "--strict", verb=["lint"])).returncode, done.stdout
    assert (CHARTS / chart / "values.schema.json").read_text() == schema_text(chart), "run: python charts/schemas.py"


@every_case
def test_rendering_is_the_same_every_time(case):
    assert render(*CASES[case]) == list(rendered(case).values())


@every_case
def test_every_container_is_confined_and_sized(case):
    for spec in pod_specs(rendered(case)):
        assert spec["securityContext"]["runAsNonRoot"]
        assert spec["automountServiceAccountToken"] is False
        volumes = [volume["name"] for volume in spec.get("volumes", ())]
        assert len(volumes) == len(set(volumes))
        for container in spec["containers"]:
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
            assert container["resources"]["requests"]["cpu"]
            assert container["resources"]["limits"]["memory"]
            for mount in container.get("volumeMounts", ()):
                assert mount["name"] in volumes
                assert mount.get("readOnly") or not mount["mountPath"].startswith("/datasets")


@every_case
def test_every_argument_is_one_that_its_command_takes(case):
    from typer.main import get_command

    for arguments in (each.get("args") for spec in pod_specs(rendered(case)) for each in spec["containers"]):
        if arguments:
            command = get_command(build(arguments[0]))
            for word in (each for each in arguments if not each.startswith("--")):
                command = command.commands[word]
            known = {name for option in command.params for name in option.opts}
            assert {each.partition("=")[0] for each in arguments if each.startswith("--")} <= known


@every_case
def test_roles_name_what_they_may_touch_and_claims_outlive_the_release(case):
    for (kind, _), each in rendered(case).items():
        assert not kind.startswith("Cluster")
        for rule in each["rules"] if kind == "Role" else ():
            # Kubernetes cannot narrow these two by name.
            assert "resourceNames" in rule or (*rule["resources"], *rule["verbs"]) in (
                ("pods", "list"),
                ("jobs", "create"),
            )
        if kind == "PersistentVolumeClaim":
            assert each["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"


def test_default_values_hold_no_secret_and_ask_for_tls_and_a_key():
    for case in ("hub", "inference alone"):
        assert not any("data" in each for (kind, _), each in rendered(case).items() if kind == "Secret")
    [spec] = pod_specs(rendered("inference alone")["Deployment", "ward-inference"])
    assert not {"--no-tls", "--no-auth"} & set(spec["containers"][0]["args"])
    assert ("StatefulSet", "ward-trainer") not in rendered("inference alone")


def test_the_pods_can_read_what_the_values_become(tmp_path):
    parts = rendered("site with everything")
    wishes = Wishes.model_validate_json(parts["ConfigMap", "ward-registry"]["data"]["wishes.json"])
    plan = wishes.models["pneumonia"].plan
    assert (list(plan.steps), plan.cases) == ([0.05, 0.5], 1_000_000)
    (file := tmp_path / "values.json").write_text(parts["ConfigMap", "ward-trainer"]["data"]["values.json"])
    values = Values.read(file)
    assert (values.policy.model_dump(exclude_unset=True), values.placement.site) == ({"min_sites": 4}, "north")
    assert str(values.datasets["heart"].path) == "/datasets/heart/heart.csv"
    assert values.datasets["chest-xray"].budget.delta == 1e-4


def test_a_placed_job_gets_the_gpus_and_the_resident_none():
    parts = rendered("site with everything")
    [job], [resident] = (
        pod_specs(parts[key]) for key in (("PodTemplate", "ward-training"), ("StatefulSet", "ward-trainer"))
    )
    assert job["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 2
    assert "gpu" not in json.dumps(resident)


@pytest.mark.parametrize(("tuning", "image", "memory"), [(False, "clinic", "2Gi"), (True, "trainer", "8Gi")])
def test_a_clinic_that_fine_tunes_gets_the_trainers_image_and_memory(tuning, image, memory):
    parts = render("site", {"clinic": {"enabled": True, "fineTuning": tuning}})
    [clinic] = [each for each in parts if (each["kind"], each["metadata"]["name"]) == ("StatefulSet", "ward-clinic")]
    [container] = clinic["spec"]["template"]["spec"]["containers"]
    assert f"wardround-{image}:" in container["image"]
    assert container["resources"]["limits"] == {"memory": memory}


def test_a_new_model_version_restarts_no_pod():
    before, after = (render("site", {"models": {"pneumonia": {"version": version}}}) for version in (1, 2))
    assert [old["kind"] for old, new in zip(before, after, strict=True) if old != new] == ["ConfigMap"]


@pytest.mark.parametrize(
    ("chart", "setting", "key"),
    [
        ("hub", "adress=hub:7443", "adress"),
        ("hub", "address=https://hub.example.org", "address"),
        ("hub", "gateway.service.type=Public", "gateway.service.type"),
        ("hub", "registry.replicas=2", "registry.replicas"),
        ("hub", "aggregator.resources.limits.memory=4GB", "aggregator.resources.limits.memory"),
        ("hub", "gateway.route.parentRefs[0].name=edge", "address"),
        ("site", "inference.replica=2", "replica"),
        ("site", "inference.replicas=none", "inference.replicas"),
        ("site", "hub.invitation=wardround site join", "hub.invitation"),
        ("site", "models.pneumonia.version=latest", "models.pneumonia.version"),
        ("site", "models.pneumonia.cases=5", "version"),
        ("site", "models.pneumonia.version=2,models.pneumonia.steps={50,10}", "models.pneumonia.steps"),
        ("site", "trainer.policy.minSite=2", "minSite"),
        ("site", "trainer.datasets.a.existingClaim=b", "trainer.datasets"),
        ("site", "hub.address=a:1,trainer.datasets.a.path=b", "trainer.datasets.a"),
        (
            "site",
            "hub.address=a:1,trainer.datasets.a.existingClaim=b,trainer.datasets.a.path=../c",
            "trainer.datasets.a.path",
        ),
        (
            "site",
            "hub.address=a:1,trainer.placement.enabled=true,trainer.placement.site=a",
            "trainer.persistence.accessMode",
        ),
        ("site", "inference.tls.mode=existing", "inference.tls.existingSecret"),
        ("site", "inference.ingress.enabled=true", "inference.hosts"),
        (
            "site",
            "inference.autoscaling.enabled=true,inference.autoscaling.minReplicas=11",
            "inference.autoscaling.minReplicas",
        ),
    ],
)
def test_a_wrong_value_fails_the_install_by_name(chart, setting, key):
    done = helm(chart, {}, "--set", setting, verb=("install", "ward", "--dry-run=client"))
    assert done.returncode
    assert key in done.stderr.partition("Error:")[2].replace("/", ".")

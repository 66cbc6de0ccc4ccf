import pytest

from tests import bundles
from tests.registry.hubs import command, deployed, publish, running
from wardround.bundle.archive import unpack
from wardround.bundle.manifest import FP32, Evaluation
from wardround.errors import DatasetError, ForbiddenError, InputError, NotFoundError, RefusedError
from wardround.rpc.identity import Role
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_cli import local
from wardround_cli.durations import seconds


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with running(tmp_path_factory.mktemp("hub")) as hub:
        yield hub


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    for case in range(100):
        (place := folder / ("normal", "pneumonia")[case % 2]).mkdir(exist_ok=True)
        (place / f"{case}.jpeg").write_bytes(bundles.xray(case % 2 == 1, case, 96))
    return folder


def test_a_card_says_what_a_version_is_for_and_which_guards_it_lacks(hub):
    publish(hub.admin, "bare", bundles.image_bundle(), familiarity=None, evaluation=Evaluation())
    shown = command(hub.home, "model", "show", "bare")
    assert all(part in shown for part in ("SYNTHETIC", "CHEST", "familiarity (", "evaluation (", "model promote bare"))
    [listed] = command(hub.home, "model", "list", "bare", "--json")
    assert (listed["version"], listed["accuracy"]) == (1, None)


def test_show_and_wait_tell_whether_a_change_has_reached_every_replica(hub):
    model, replica = hub.model(), hub.replica()

    def report(**running):
        now = deployed(hub.admin, model)
        running = {"model": model, "generation": now.generation, "stable": now.stable, **running}
        replica.report(pb.Replica(name="pod", models=[running]))
        return now.stable

    old = report()
    assert command(hub.home, "model", "show", model, "--json")["reached_all"]
    new = hub.admin.promote(model, 2).stable
    assert "0 of 1 up to date" in command(hub.home, "model", "show", model)
    report(stable=old, refused=new, fault="it is damaged")
    with pytest.raises(RefusedError, match=r"pod could not load it.*damaged"):
        command(hub.home, "model", "promote", model, 2, "--wait")
    replica.report(pb.Replica(name="pod", leaving=True))
    assert command(hub.home, "model", "rollback", model, "--wait", "--json")["version"] == 1


def test_compare_shows_only_what_differs(hub):
    model = hub.model(versions=1)
    publish(hub.admin, model, thresholds=(0.3,))
    differences = command(hub.home, "model", "compare", model, 1, 2, "--json")["differences"]
    assert differences["Thresholds"] == ["disease 0.5", "disease 0.3"]
    assert "Labels" not in differences


def test_export_writes_the_stable_bundle_or_its_network(hub, tmp_path):
    model, out = hub.model(), tmp_path / "out"
    command(hub.home, "model", "export", model, "--out", out)
    assert unpack(out).seal.version == 1
    command(hub.home, "model", "export", model, 2, "--format", "onnx", "--out", out)
    with pytest.raises(NotFoundError, match="no tflite"):
        command(hub.home, "model", "export", model, "--format", "tflite", "--out", out)
    assert out.read_bytes() == bundles.table_bundle().files[FP32]


@pytest.mark.parametrize(
    ("made", "code", "verdict"), [({"swapped": True}, 3, "rolled back"), ({"seed": 1}, 0, "promoted")]
)
def test_a_replay_decides_a_rollout_with_no_traffic(hub, labelled, made, code, verdict):
    model = f"replay-{code}"
    hub.admin.promote(model, publish(hub.admin, model, bundles.image_bundle()).version)
    publish(hub.admin, model, bundles.image_bundle(**made))
    rollout = ("model", "rollout", model, 2, "--steps", "none", "--hold", 0, "--wait", "--json", "--replay")
    with pytest.raises(DatasetError):
        command(hub.home, *rollout, labelled / "absent")
    assert not deployed(hub.admin, model).HasField("rollout")
    result = command(hub.home, *rollout, labelled, code=code)
    assert result["verdict"] == verdict
    assert "100 cases with a known label" in result["reason"]


def test_waiting_ends_at_the_deadline_and_the_rollout_goes_on(hub):
    model = hub.model()
    result = command(
        hub.home, "model", "rollout", model, 2, "--steps", "5%, 20", "--wait", "--deadline", 0.2, "--json", code=4
    )
    assert result["deployment"]["rollout"]["plan"]["steps"] == [0.05, 0.2]
    assert "a canary for 5%" in command(hub.home, "model", "rollout", model, "--advance")
    assert "was aborted" in command(hub.home, "model", "rollout", model, "--abort")
    with pytest.raises(InputError, match="percentages"):
        command(hub.home, "model", "rollout", model, 2, "--steps", "0.1,0.5")


def test_after_login_a_home_uses_the_remote_registry_with_its_role(hub, tmp_path):
    model = hub.model()
    token = command(hub.home, "registry", "invite", "ann@example.org", "--role", "Study lead")
    assert command(tmp_path, "login", "-", "--json", input=token)["role"] == Role.LEAD
    assert len(command(tmp_path, "model", "list", model, "--json")) == 2
    assert local.trusted(tmp_path) == local.trusted(hub.home)
    with pytest.raises(ForbiddenError, match="needs operator or admin"):
        command(tmp_path, "model", "promote", model, 2)
    command(tmp_path, "login", "--logout")
    assert command(tmp_path, "model", "list", "--json") == []


def test_a_keys_secret_is_printed_alone_and_once(hub):
    secret = command(hub.home, "key", "create", "pacs", "--model", "a,b", "--expires", "90d").strip()
    assert secret.startswith("wrk_")
    command(hub.home, "key", "revoke", "pacs")
    [key] = command(hub.home, "key", "list", "--json")
    assert (key["models"], key["state"]) == (["a", "b"], "revoked")
    assert secret not in str(key) + command(hub.home, "audit", "show")


def test_lengths_of_time_need_a_unit_where_it_could_be_either():
    assert [seconds(text, "--x") for text in ("90s", "1.5h", "2 days", "15 Min", "1w")] == [
        90,
        5400,
        172800,
        900,
        604800,
    ]
    for text in ("30", "-1d", "1 month", "", "nan", "5ms"):
        with pytest.raises(InputError, match="--x takes"):
            seconds(text, "--x")

"""Whole rollouts, with a real replica, on synthetic data. Only the least time for each stage is shortened."""

import secrets

import numpy as np
import pytest
from onnx import helper

from tests import bundles
from tests.inference.replica import eventually, serve
from tests.registry.hubs import deployed, publish, running
from tests.registry.trials import phantoms, repeats, traffic, trial
from wardround.bundle.manifest import LOGITS, Evaluation
from wardround.intake.settings import Column, ImageIntake, Scaling, TableIntake
from wardround.rpc.v1 import registry_pb2 as pb
from wardround.study.labels import Labels

pytestmark = trial
PLAN = pb.Plan(steps=[0.1, 0.5], seconds=0.001)
COLUMNS = "abcdef"
EFFECTS = np.array([2.4, 1.8, 1.8, 1.5, 1.2, 1.2])
CLASSES = ("healthy", "disease")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with running(tmp_path_factory.mktemp("hub")) as hub, serve(hub.home, "--no-access-log") as replica:
        yield hub.admin, replica


def roll_out(served, stable, candidate, case, **calling):
    """The finished rollout, and how many callers each version answered."""
    (admin, replica), model = served, f"m-{secrets.token_hex(3)}"
    admin.promote(model, publish(admin, model, stable).version)
    eventually(lambda: replica.http.get(f"/api/v1/models/{model}").is_success)
    with traffic(replica.url, model, case, **calling) as seen:
        admin.start_rollout(model, publish(admin, model, candidate).version, PLAN)
        states = admin.watch()
        next(s for s in states if any(d.model == model and d.rollout.verdict != "waiting" for d in s.deployments))
        states.close()
    assert not seen.failures
    return deployed(admin, model).rollout, seen.versions


def patients(seed, cases):
    """Rows, and a truth that even the best model gets right only about 88 times in 100."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(cases, len(COLUMNS)))
    return rows, rows @ EFFECTS + random.logistic(size=cases) > 0


def trained(seed, columns=6):
    """Least squares on 300 patients of its own, using the first few columns. It is scored on 600 others."""
    intake = TableIntake(columns=tuple(Column(name=name) for name in COLUMNS))
    rows, truth = patients(seed, 300)
    tensors = bundles.encode((rows * (np.arange(6) < columns)).astype(np.float32), intake)
    weights = np.linalg.lstsq(tensors, truth * 2.0 - 1)[0][:, None] * 4
    node = helper.make_node("MatMul", ["input", "weights"], [LOGITS])
    graph = bundles._graph([node], {"weights": weights}, [len(weights)], {LOGITS: [1]})
    rows, truth = patients(0, 600)
    test = bundles.encode(rows.astype(np.float32), intake)
    return bundles._bundle(graph, test, truth, {}, model="table", intake=intake, labels=Labels(classes=CLASSES))


def callers(seed):
    rows, truth = patients(seed, 20_000)

    def case(number):
        features = dict(zip(COLUMNS, rows[number % len(rows)].tolist(), strict=True))
        return {"json": {"features": features}}, CLASSES[int(truth[number % len(rows)])]

    return case


def misnormalised(**fields):
    return bundles.changed(bundles.image_bundle(), intake=ImageIntake(size=32, normalise=Scaling()), **fields)


@pytest.mark.parametrize(
    ("slow", "candidate", "cause"),
    [
        pytest.param(0, lambda: bundles.image_bundle(swapped=True), "disagreement", id="swapped labels"),
        pytest.param(0, misnormalised, "abstentions", id="wrong normalisation"),
        pytest.param(0, lambda: misnormalised(familiarity=None), "disagreement", id="wrong normalisation, no guard"),
        pytest.param(1, lambda: bundles.image_bundle(slow=5), "latency", id="five times the latency"),
    ],
)
def test_a_bad_version_is_rolled_back_before_any_caller_sees_it(served, slow, candidate, cause):
    rollout, answered = roll_out(served, bundles.image_bundle(slow=slow), candidate(), phantoms())
    print(f"after {answered.total()} requests: {rollout.reason}")
    assert (rollout.verdict, rollout.cause, rollout.stage, list(answered)) == ("rolled back", cause, 0, [1])


@pytest.mark.parametrize(
    ("columns", "evaluated", "outcomes"),
    [
        pytest.param(6, True, 0, id="as good"),
        pytest.param(2, True, 0, id="better, by its evaluation"),
        pytest.param(2, False, 4, id="better, by outcomes"),
    ],
)
def test_a_good_version_is_promoted_19_times_in_20(served, columns, evaluated, outcomes):
    ends = []
    for seed in range(1, repeats(20) + 1):
        pair = trained(seed, columns), trained(1000 + seed)
        pair = pair if evaluated else [bundles.changed(each, evaluation=Evaluation()) for each in pair]
        ends.append(roll_out(served, *pair, callers(2000 + seed), outcomes=outcomes, pause=0.0005)[0])
    promoted = sum(end.verdict == "promoted" for end in ends)
    print(f"{promoted} of {len(ends)} promoted; in the last, {ends[-1].reason}")
    assert promoted >= len(ends) * 0.95, [end.reason for end in ends]

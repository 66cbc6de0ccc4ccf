import time

import pytest

from tests import bundles
from tests.inference.replica import eventually
from tests.registry.hubs import deployed, observe, publish
from wardround.bundle.manifest import Comparison, Evaluation
from wardround.errors import InputError, NotFoundError, RefusedError
from wardround.rpc import tls
from wardround.rpc.v1 import registry_pb2 as pb
from wardround.rpc.v1.registry_pb2_grpc import RegistryStub
from wardround.study.labels import Labels
from wardround_registry.tidying import tidy

QUICK = pb.Plan(steps=[0.25], cases=60, seconds=0.001)


def scored(against, gained, lost):
    scores = bundles.table_bundle().manifest.evaluation.test.model_copy(update={"n": 500})
    beside = Comparison(
        version=against.version, digest=against.digest, scores=scores, only_this_right=gained, only_other_right=lost
    )
    return Evaluation(test=scores, against=beside)


def ended(hub, model):
    eventually(lambda: not deployed(hub.admin, model).HasField("candidate"))
    return deployed(hub.admin, model).rollout


def test_each_rollback_goes_further_back_and_the_generation_only_rises(hub):
    model = hub.model(versions=3)
    changes = [hub.admin.promote(model, 2), hub.admin.promote(model, 3), *map(hub.admin.rollback, [model] * 2)]
    assert [each.stable.version for each in changes] == [2, 3, 2, 1]
    assert [each.generation for each in changes] == sorted({each.generation for each in changes})
    with pytest.raises(RefusedError, match="no earlier"):
        hub.admin.rollback(model)


def test_a_rollback_that_is_sent_again_goes_back_once(hub):
    model = hub.model(versions=3)
    hub.admin.promote(model, 2)
    hub.admin.promote(model, 3)
    with tls.channel(hub.server.address, "registry", hub.admin.credentials) as channel:
        for _ in range(2):
            answer = RegistryStub(channel).Rollback(pb.Named(name=model), metadata=[("request-id", "one")])
    assert answer.stable.version == deployed(hub.admin, model).stable.version == 2


def test_promote_refuses_a_clearly_worse_score_but_not_noise(hub):
    model = hub.model(versions=1)
    first = hub.admin.version(model)
    worse, noisy = (publish(hub.admin, model, evaluation=scored(first, 10, lost)).version for lost in (30, 15))
    with pytest.raises(RefusedError, match=r"clearly worse on the same 500.*--force"):
        hub.admin.promote(model, worse)
    with pytest.raises(RefusedError, match="clearly worse"):
        hub.admin.start_rollout(model, worse)
    assert hub.admin.promote(model, noisy).stable.version == noisy


def test_versions_never_scored_side_by_side_are_compared_only_on_test_sets_of_one_size(hub):
    def version(**scores):
        test = bundles.table_bundle().manifest.evaluation.test.model_copy(update=scores)
        return publish(hub.admin, "unpaired", evaluation=Evaluation(test=test)).version

    hub.admin.promote("unpaired", version(n=600, accuracy=0.93))
    with pytest.raises(RefusedError, match="clearly worse on 600"):
        hub.admin.promote("unpaired", version(n=600, accuracy=0.85))
    hub.admin.promote("unpaired", version(n=600, accuracy=0.91))
    hub.admin.promote("unpaired", version(n=900, accuracy=0.80))


def test_promote_refuses_the_version_that_the_stable_one_clearly_beat_but_rollback_does_not(hub):
    model = hub.model(versions=1)
    hub.admin.promote(model, publish(hub.admin, model, evaluation=scored(hub.admin.version(model), 40, 5)).version)
    with pytest.raises(RefusedError, match="clearly worse"):
        hub.admin.promote(model, 1)
    assert hub.admin.rollback(model).stable.version == 1


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"labels": Labels(classes=("disease", "healthy"))}, "its labels are disease, healthy"),
        ({"intake": bundles.IMAGE}, "takes an image"),
        ({"intake": bundles.TABLE.model_copy(update={"columns": bundles.TABLE.columns[1:]})}, "version takes age"),
    ],
)
def test_other_labels_or_inputs_need_force_and_the_log_says_so(hub, change, why):
    model = hub.model(versions=1)
    publish(hub.admin, model, **change)
    with pytest.raises(RefusedError, match=why):
        hub.admin.promote(model, 2)
    hub.admin.promote(model, 2, force=True)
    assert why in hub.admin.audit(1, model)[0].detail


def test_a_pin_holds_against_every_change_until_it_is_released(hub):
    model = hub.model(versions=3)
    hub.admin.start_rollout(model, 3)
    pinned = hub.admin.pin(model, 2)
    assert (pinned.stable.version, pinned.HasField("candidate")) == (2, False)
    for change in (hub.admin.promote, hub.admin.start_rollout, lambda model, _: hub.admin.rollback(model)):
        with pytest.raises(RefusedError, match="pinned to version 2"):
            change(model, 3)
    hub.admin.unpin(model)
    assert hub.admin.promote(model, 3).stable.version == 3


def test_an_operator_can_advance_abort_or_roll_back_a_rollout(hub):
    model = hub.model(versions=3)
    hub.admin.start_rollout(model, 2)
    with pytest.raises(RefusedError, match=r"version 2 .* is being rolled out"):
        hub.admin.start_rollout(model, 3)
    assert [hub.admin.advance_rollout(model).share for _ in range(3)] == [0.1, 0.5, 0]
    for stop, verdict in ((hub.admin.abort_rollout, "aborted"), (hub.admin.rollback, "rolled back")):
        hub.admin.start_rollout(model, 3)
        after = stop(model)
        assert (after.stable.version, after.rollout.verdict, after.HasField("candidate")) == (2, verdict, False)


def test_a_declaration_acts_once_and_never_undoes_a_rollback(hub):
    model = hub.model(versions=3, stable=0)
    first = hub.admin.declare(model, 1)
    assert (first.stable.version, hub.admin.declare(model, 1)) == (1, first)
    assert hub.admin.declare(model, 2).candidate.version == 2
    undone = hub.admin.rollback(model)
    assert hub.admin.declare(model, 2) == undone
    assert hub.admin.declare(model, 3).candidate.version == 3
    with pytest.raises(RefusedError, match="raise the attempt"):
        hub.admin.declare(model, 2)
    assert hub.admin.declare(model, 2, attempt=1).candidate.version == 2
    hub.admin.promote(model, 2)
    reverted = hub.admin.declare(model, 1)
    assert (reverted.stable.version, reverted.HasField("candidate")) == (1, False)
    assert not hub.admin.declare(model, 0).HasField("declared")


@pytest.mark.parametrize(
    "plan", [{"steps": [0.5, 0.1]}, {"steps": [2]}, {"steps": [float("nan")]}, {"max_slowdown": 0.5}]
)
def test_a_plan_that_makes_no_sense_is_refused(hub, plan):
    with pytest.raises(InputError):
        hub.admin.start_rollout(hub.model(), 2, pb.Plan(**plan))


def test_a_rollout_waits_for_traffic_and_then_passes_each_stage(hub):
    model, replica = hub.model(), hub.replica()
    hub.admin.start_rollout(model, 2, QUICK)
    replica.record(observations=observe(replica, model, 59))
    assert "59 of the 60" in deployed(hub.admin, model).rollout.reason
    observe(replica, model, 1)
    eventually(lambda: deployed(hub.admin, model).share == 0.25)
    observe(replica, model, 100)
    assert "0 of the 60 callers" in deployed(hub.admin, model).rollout.reason
    observe(replica, model, 60, canary=True)
    assert ended(hub, model).verdict == "promoted"
    assert deployed(hub.admin, model).stable.version == 2


def test_outcomes_reported_by_id_decide_between_versions_that_disagree(hub):
    model, replica = hub.model(), hub.replica()
    stable = hub.admin.start_rollout(model, 2, pb.Plan(cases=60, seconds=0.001)).stable
    truth = ("healthy", "disease", "disease")
    seen = observe(replica, model, 60, stable=("healthy", "disease", "healthy"), candidate=truth)
    replica.record([pb.Diagnosis(id=each.id, version=stable, answer=each.stable) for each in seen])
    assert "disagreed" in deployed(hub.admin, model).rollout.reason
    for case, each in enumerate(seen[:30]):
        replica.record_outcome(each.id, [truth[case % 3].upper()])
    assert ended(hub, model).verdict == "promoted"


def test_an_outcome_needs_a_known_id_in_scope_and_one_of_the_labels(hub):
    model, replica = hub.model(), hub.replica()
    made = {"version": deployed(hub.admin, model).stable, "answer": pb.Answer(labels=["disease"])}
    replica.record([pb.Diagnosis(id="new", **made), pb.Diagnosis(id="old", at=time.time() - 91 * 86400, **made)])
    tidy(hub.server.store, keep_days=90)
    for arguments in (("old", ["disease"]), ("new", ["disease"], ["another-model"])):
        with pytest.raises(NotFoundError):
            replica.record_outcome(*arguments)
    for labels in (["ill"], [], ["healthy", "disease"]):
        with pytest.raises(InputError, match="healthy, disease"):
            replica.record_outcome("new", labels)
    replica.record_outcome("new", ["healthy"])
    replica.record_outcome("new", ["disease"])
    status = hub.admin.status(model)
    assert (status.outcomes, status.outcomes_right) == (1, 1)


def test_a_candidate_that_a_replica_cannot_load_is_rolled_back(hub):
    model = hub.model()
    started = hub.admin.start_rollout(model, 2)
    running = pb.Running(model=model, generation=started.generation, refused=started.candidate, fault="it is damaged")
    hub.replica().report(pb.Replica(name="pod-1", models=[running]))
    assert ended(hub, model).reason == "pod-1 could not load it: it is damaged"

"""Applies each rollout's verdict. Any number of registries may do so at once: a verdict applies to one generation."""

from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import models, replicas, traffic, transitions
from wardround_registry.store import Store, Transaction
from wardround_registry.verdict import Verdict


def steer(store: Store) -> None:
    with store.read() as tx:
        verdicts = [(each, _verdict(tx, each)) for each in models.deployments(tx, rolling=True)]
    for deployment, (action, cause, reason) in verdicts:
        if action == "wait":
            continue
        with store.write() as tx:
            if models.deployment_of(tx, deployment.model).generation != deployment.generation:
                continue
            if action == "advance":
                models.deploy(tx, deployment, "advance rollout", transitions.advance(deployment, tx.now, cause, reason))
            else:
                detail = f"version {deployment.candidate.version}, during its rollout: {reason}"
                transitions.end_rollout(deployment, transitions.ROLLED_BACK, cause, reason)
                models.deploy(tx, deployment, "rollback", detail)


def _verdict(tx: Transaction, deployment: pb.Deployment) -> Verdict:
    for replica in replicas.running(tx, deployment.model):
        for running in () if replica.site else replica.models:
            # An older report could be of an earlier try at this version, since mended.
            if running.refused.digest == deployment.candidate.digest and running.generation >= deployment.generation:
                return Verdict("roll back", "loading", f"{replica.name} could not load it: {running.fault}")
    return traffic.judge(tx, deployment.rollout)

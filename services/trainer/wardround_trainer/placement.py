"""Puts a site's training Job on the nearest node that fits. Kubernetes' scheduler judges what fits.

A preference would only be one score among several, and an emptier node farther away could win. So the Job requires
the nearest ring of nodes, and each time that the scheduler finds no room, the next ring as well.
"""

from copy import deepcopy
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from wardround.document import Document
from wardround.kubernetes import Namespace, Object

RING = "wardround/ring"
_STARTING = ("ContainerCreating", "PodInitializing")


class Placing(Document):
    name: str
    """Of the PodTemplate that the chart made, and of the Job. One name means at most one Job."""
    site_label: str
    site: str = Field(min_length=1)
    distance_label: str
    distances: tuple[int, ...] = Field(min_length=1)
    """The outer edge of each ring."""


@dataclass(frozen=True)
class Standing:
    state: Literal["idle", "starting", "no room", "stuck", "running", "over"]
    detail: str = ""


def job_for(template: Object, placing: Placing, ring: int) -> Object:
    """Owned by the template, so that it goes when the chart is uninstalled."""
    pod, owner = deepcopy(template["template"]), template["metadata"]
    edges = sorted(set(placing.distances))

    def within(edge: int) -> Object:
        return {"key": placing.distance_label, "operator": "Lt", "values": [str(edge + 1)]}

    here = {"key": placing.site_label, "operator": "In", "values": [placing.site]}
    pod["spec"].setdefault("affinity", {})["nodeAffinity"] = {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [here, within(edges[ring])]}]
        },
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 100, "preference": {"matchExpressions": [within(edge)]}} for edge in edges[:ring]
        ],
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": placing.name,
            "labels": pod["metadata"]["labels"],
            "annotations": {RING: str(ring), "wardround/template": owner["resourceVersion"]},
            "ownerReferences": [
                {"apiVersion": "v1", "kind": "PodTemplate", "name": owner["name"], "uid": owner["uid"]}
            ],
        },
        "spec": {"template": pod},
    }


def standing_of(job: Object, pods: list[Object]) -> Standing:
    holding = {each["type"] for each in job["status"].get("conditions", ()) if each["status"] == "True"}
    if holding & {"Complete", "Failed"}:
        return Standing("over")
    live = [pod for pod in pods if pod["status"]["phase"] in ("Pending", "Running")]
    if not live:
        return Standing("starting", "it has no pod")
    pod = max(
        live, key=lambda each: ("deletionTimestamp" not in each["metadata"], each["metadata"]["creationTimestamp"])
    )
    node, status = pod["spec"].get("nodeName"), pod["status"]
    if not node:
        refusals = [each["message"] for each in status.get("conditions", ()) if each.get("reason") == "Unschedulable"]
        # A nominated node is one that the scheduler is clearing of lesser pods.
        return (
            Standing("no room", refusals[0]) if refusals and "nominatedNodeName" not in status else Standing("starting")
        )
    for container in status.get("containerStatuses", ()):
        if "running" in container["state"]:
            return Standing("running", node)
        if (reason := container["state"].get("waiting", {}).get("reason", _STARTING[0])) not in _STARTING:
            last = container.get("lastState", {}).get("terminated", {}).get("reason")
            return Standing("stuck", f"it cannot run on {node}: {reason}" + (f", after {last}" if last else ""))
    return Standing("starting", f"it has not started on {node}")


class Placer:
    """All that it knows is in the Job, so a trainer that restarts carries on."""

    def __init__(self, namespace: Namespace, placing: Placing) -> None:
        self._namespace, self.placing = namespace, placing

    def step(self, wanted: bool) -> Standing:
        namespace, placing = self._namespace, self.placing
        job, template = namespace.job(placing.name), namespace.pod_template(placing.name)
        if job is None:
            if wanted:
                namespace.create_job(job_for(template, placing, 0))
            return Standing("starting" if wanted else "idle")
        standing, notes = standing_of(job, namespace.pods_of(job)), job["metadata"]["annotations"]
        outdated = notes["wardround/template"] != template["metadata"]["resourceVersion"]
        if standing.state == "over" or outdated or not (wanted or standing.state == "running"):
            namespace.delete_job(placing.name)
            return Standing("starting" if wanted else "idle")
        if standing.state != "no room":
            return standing
        if (ring := int(notes[RING]) + 1) < len(set(placing.distances)):
            namespace.delete_job(placing.name)
            namespace.create_job(job_for(template, placing, ring))
            return Standing("starting")
        # The widest Job stays, and the scheduler places it as soon as there is room.
        where = f"{placing.site_label}={placing.site} and {placing.distance_label} up to {max(placing.distances)}"
        return Standing("no room", f"no node fits: it needs one with {where}. The scheduler says: {standing.detail}")

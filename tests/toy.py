"""A study without TensorFlow whose result depends on every site, every round, and the state that sites keep."""

import hashlib
import json
import zlib

import numpy as np

from loadtests.federation import consortium
from wardround.federation.task import Contribution, Progress, Slot, Task
from wardround_aggregator.run import Outcome


def study(rounds=3, floats=50, federation=(), **more):
    return consortium.study(rounds, str(floats), federation=dict(federation), **more)


async def conduct(charter, sites, _folder):
    study = charter.study
    counted = await sites.sum(Task("describe", "describe", {"patients": Slot(())}))
    state = await sites.load() or {"weights": np.zeros(int(study.description), np.float32), "sites": np.zeros(0)}
    slots = {"change": Slot(state["weights"].shape, 32, 20), "turns": Slot(())}
    while (index := len(state["sites"])) < study.training.rounds:
        sites.report(Progress(f"round {index}", index / study.training.rounds, {"size": abs(state["weights"]).mean()}))
        task = Task(f"train/{index}", "train", slots, inputs={"weights": state["weights"]}, round=True, sampled=True)
        total = await sites.sum(task)
        state = {
            "weights": state["weights"] + total.arrays["change"] / len(total.sites),
            "sites": np.append(state["sites"], len(total.sites)),
        }
        if index % 3 != 1:  # so that some rounds are replayed from their stored totals
            await sites.save(state)
    turns = {"turns": Slot(())}
    result = {
        "weights": hashlib.sha256(state["weights"]).hexdigest(),
        "sites": state["sites"].tolist(),
        "patients": float(counted.arrays["patients"]),
        "turns": float((await sites.sum(Task("evaluate", "evaluate", turns))).arrays["turns"]),
    }
    if study.per_site:
        own = await sites.each(Task("evaluate/sites", "evaluate", turns))
        result["each"] = {site: float(arrays["turns"]) for site, arrays in own.items()}
    return Outcome(result=json.dumps(result))


class Work:
    def __init__(self, _charter, site, dataset, _folder):
        self.site, self.dataset = site, dataset

    def compute(self, task, state, advance):
        turns = state.get("turns", np.zeros(()))
        if task.kind == "describe":
            return Contribution({"patients": np.array(len(self.dataset.cases))})
        if task.kind == "evaluate":
            return Contribution({"turns": turns})
        weights = task.inputs["weights"]
        target = np.random.default_rng(zlib.crc32(self.site.encode())).random(len(weights), np.float32)
        return Contribution(
            {"change": (target - weights) / np.float32(2) + turns / 64, "turns": turns}, {"turns": turns + 1}
        )


if __name__ == "__main__":
    consortium.main(conduct, Work)

"""Wardround's side of the benchmark: sites send back the weights, and the hub averages and checkpoints them."""

import json
import time

from loadtests.federation import model
from loadtests.federation.consortium import main
from wardround.federation.task import Contribution, Progress, Slot, Task
from wardround_aggregator.run import Outcome


async def conduct(charter, sites, _folder):
    size, rounds = int(charter.study.description), charter.study.training.rounds
    weights, times = model.weights(size), [time.perf_counter()]
    slots = {name: Slot(array.shape, 32, 20) for name, array in weights.items()}
    for index in range(rounds):
        sites.report(Progress(f"round {index + 1}", index / rounds))
        total = await sites.sum(Task(f"train/{index}", "train", slots, inputs=weights, round=True))
        weights = {name: array / len(total.sites) for name, array in total.arrays.items()}
        del total
        await sites.save(weights)
        times.append(time.perf_counter())
    return Outcome(result=json.dumps({"times": times, "drift": model.drift(weights.values(), size)}))


class Echo:
    def compute(self, task, state, advance):
        return Contribution(task.inputs)


if __name__ == "__main__":
    main(conduct, lambda *_: Echo())

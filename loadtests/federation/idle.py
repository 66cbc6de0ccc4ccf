"""Wardround's side of the benchmark: sites send back the weights, and the hub averages and checkpoints them."""

from loadtests.federation import model
from loadtests.federation.consortium import main
from wardround.federation.task import Contribution, Progress, Slot, Task
from wardround_aggregator.run import Outcome


async def conduct(charter, sites, _folder):
    size, rounds = int(charter.study.description), charter.study.training.rounds
    weights, clock = model.weights(size), model.Clock(size)
    slots = {name: Slot(array.shape, 32, 20) for name, array in weights.items()}
    clock.tick()
    for index in range(rounds):
        sites.report(Progress(f"round {index + 1}", index / rounds))
        total = await sites.sum(Task(f"train/{index}", "train", slots, inputs=weights, round=True))
        weights = {name: array / len(total.sites) for name, array in total.arrays.items()}
        del total
        await sites.save(weights)
        clock.tick()
    return Outcome(result=clock.report(weights.values()))


class Echo:
    def compute(self, task, state, advance):
        return Contribution(task.inputs)


if __name__ == "__main__":
    main(conduct, lambda *_: Echo())

"""A table study whose steps run without a child process."""

import asyncio

from tests.studies import works
from wardround.learning.blueprint import Blueprint
from wardround.learning.network import Built
from wardround.study.bipolar import write_hospitals
from wardround.study.loading import load_study
from wardround.study.steps.describe import describe
from wardround.study.steps.rounds import Rounds

QUICK = ("model.dense=[8]", "model.dropout=[0, 0.1]", "training.rounds=6", "training.epochs=0.5")
QUICK += ("training.learning_rate=0.02", "per_site=false", "subgroups=false")


def table_study(*overrides, preset="bipolar-mlp"):
    return load_study(preset, [*QUICK, *overrides])


def sites_of(study, folder, sites=5):
    return works(study, write_hospitals(folder / "hospitals.csv", 0), folder, sites)


def train(study, cohort):
    async def run():
        start = await cohort.load() or Built(Blueprint.of(study)).flat()
        return await Rounds(study, await describe(study, cohort), cohort).run(start)

    return asyncio.run(run())

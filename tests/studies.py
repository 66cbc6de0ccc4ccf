"""Runs a whole study in this process, for tests of what it computes rather than of how that travels."""

import asyncio

from wardround.intake.dataset import Dataset, load_dataset
from wardround.study.in_process import InProcess
from wardround.study.run import run
from wardround.study.splits import draw
from wardround.study.work import StudyWork


class Shelf:
    def __init__(self, *bundles):
        self.bundles, self.stored = bundles, {}

    async def weights(self, name):
        return self.stored.get(name)

    async def add_weights(self, name, weights):
        self.stored[name] = weights

    async def bundle(self, model, version=None):
        return next((b for b in self.bundles if b.manifest.model == model and version in (None, b.seal.version)), None)


def works(study, path, folder, sites=3):
    cases = list(load_dataset(path, study.input, study.labels, study.reading, study.population).cases)
    shares = {f"site-{i + 1}": [c for c in cases if int(draw(b"sites", c.patient) * sites) == i] for i in range(sites)}
    return {site: StudyWork(study, Dataset(share), b"salt", folder / site, site) for site, share in shares.items()}


def run_here(study, path, folder, sites=3, shelf=None, watch=lambda _: None):
    return asyncio.run(run(study, InProcess(works(study, path, folder, sites), watch), shelf or Shelf()))

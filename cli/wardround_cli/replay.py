"""Runs a labelled dataset through both versions of a rollout, here, and tells the registry only how each answered."""

import hashlib
import json
import sys
import time
from pathlib import Path

import numpy as np

from wardround.bundle.archive import unpack
from wardround.bundle.model import Model
from wardround.bundle.signing import verify
from wardround.errors import InputError, WardroundError
from wardround.intake.dataset import Case
from wardround.intake.image import outside, read_image, to_tensor
from wardround.intake.row import encode
from wardround.intake.settings import ImageIntake
from wardround.rpc.registry import Registry
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_cli.unseen import unseen

MOST_CASES = 2000


class Replay:
    """Made before the rollout starts, so that a dataset that cannot be read starts nothing."""

    def __init__(
        self, home: Path, registry: Registry, model: str, version: int, data: Path, label_column: str | None
    ) -> None:
        self._registry = registry
        signers = next(registry.watch()).signers
        bundles = [unpack(registry.fetch(model, number)) for number in (0, version)]
        seals = [verify(bundle, signers) for bundle in bundles]
        self._digests = [seal.digest for seal in seals]
        self._models = [Model(bundle) for bundle in bundles]
        cases, reading = [], [f"reading.label_column={json.dumps(label_column)}"] if label_column else []
        for bundle, seal in zip(bundles, seals, strict=True):
            with unseen(home, registry, bundle.manifest, seal.version, data, reading) as (_, dataset):
                cases.append(list(dataset.cases))
        # Tables are read for each version, whose columns could differ. A case's key is from its content.
        theirs = {case.key: case for case in cases[1]}
        pairs = [(case, theirs[case.key]) for case in cases[0] if case.key in theirs]
        # A version does best on what it was trained on, so a dataset's own test split is used where it has one.
        pairs = [pair for pair in pairs if pair[0].split == "test"] or pairs
        if not pairs:
            raise InputError(f"{data} has no case that both versions can read")
        # Folders are sorted by class, and the verdict can come at any moment, so the order must be mixed.
        self._pairs = sorted(pairs, key=lambda pair: _id(pair[0]))[:MOST_CASES]

    def run(self, deployment: pb.Deployment) -> int:
        """Returns how many cases were replayed. They count together, so that no verdict rests on the first few."""
        if self._digests != [deployment.stable.digest, deployment.candidate.digest]:
            raise InputError("the deployment changed while the dataset was being read; run this again")
        print(f"Replaying {len(self._pairs):,} cases through both versions.", file=sys.stderr)
        classes, seen = self._models[0].manifest.labels.classes, []
        for pair in self._pairs:
            try:
                stable, candidate = map(_answer, self._models, pair)
            except WardroundError:  # an unreadable file is neither version's fault
                continue
            seen.append(
                pb.Observation(
                    id=_id(pair[0]),
                    model=deployment.model,
                    rollout=deployment.rollout.id,
                    stable=stable,
                    candidate=candidate,
                    truth=pb.Labels(labels=[classes[index] for index in pair[0].labels]),
                )
            )
        self._registry.record(observations=seen)
        return len(seen)


def _id(case: Case) -> str:
    """The same for the same case, so that replaying a dataset twice does not count it twice."""
    return hashlib.sha256(f"replay {case.key}".encode()).hexdigest()[:24]


def _answer(model: Model, case: Case) -> pb.Answer:
    intake, labels = model.manifest.intake, model.manifest.labels
    if isinstance(intake, ImageIntake):
        assert case.file is not None
        picture = read_image(case.file.read_bytes(), intake)
        if outside(picture, model.manifest.population):
            return pb.Answer(kind=pb.Answer.ABSTAINED)
        tensors = to_tensor(picture.pixels[None], intake)
    else:
        assert case.values is not None
        tensors = encode(case.values[None], intake)
    start = time.perf_counter()
    seen = model.predict(tensors)
    seconds = time.perf_counter() - start
    if seen.unfamiliar[0]:
        return pb.Answer(kind=pb.Answer.ABSTAINED, seconds=seconds)
    found = [labels.findings[index] for index in np.flatnonzero(seen.positive[0])]
    return pb.Answer(labels=found if found or labels.multi else labels.classes[:1], seconds=seconds)

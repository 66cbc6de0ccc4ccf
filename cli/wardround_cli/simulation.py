"""A study on one dataset, dealt out to real sites on this machine."""

import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wardround.bundle.manifest import Evaluation, Manifest
from wardround.federation.status import Status
from wardround.home import Home
from wardround.intake.dataset import Dataset
from wardround.learning.child import require_tensorflow
from wardround.study.schema import Study
from wardround_cli import local
from wardround_cli.cohort import run_cohort
from wardround_cli.progress import showing


@dataclass(frozen=True)
class Simulated:
    model: str
    version: int
    stable: bool
    seconds: float
    sites: tuple[str, ...]
    manifest: Manifest
    evaluation: Evaluation

    def as_json(self) -> dict[str, Any]:
        lineage = self.manifest.lineage
        return {
            "model": self.model,
            "version": self.version,
            "seconds": round(self.seconds, 1),
            **self.evaluation.model_dump(mode="json"),
            "stable": self.stable,
            "synthetic": self.manifest.synthetic,
            "precision": self.manifest.precision,
            "cohort": list(self.sites),
            **lineage.model_dump(include={"patients", "left_out", "epsilon", "delta"}),
        }


@contextmanager
def apart() -> Iterator[None]:
    """Hides this shell's settings, so that a throwaway home cannot write to a real database or registry."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("WARDROUND_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


def salt_of(study: Study) -> bytes:
    return hashlib.sha256(b"simulated salt %d" % study.seed).digest()


def simulate(home: Path, study: Study, shares: Mapping[str, Dataset], dropouts: int = 0) -> Simulated:
    """Publishes into the home, where a model's first version becomes stable."""
    require_tensorflow()
    began, salt = time.monotonic(), salt_of(study)
    with local.registry(home) as registry, showing() as show:

        def follow(status: Status) -> None:
            show(status.stage, status.done, status.scores)

        status = run_cohort(Home(home), study, shares, salt, follow, dropouts)
        model, version = (study.name, status.version) if status.version else study.parent or ("", 0)
        manifest = Manifest.model_validate_json(registry.version(model, version).manifest)
        stable = registry.status(model).deployment.stable.version
        if status.version and not stable:
            stable = registry.promote(model, version).stable.version
    evaluation = Evaluation.model_validate_json(status.result) if status.result else manifest.evaluation
    return Simulated(model, version, stable == version, time.monotonic() - began, tuple(shares), manifest, evaluation)

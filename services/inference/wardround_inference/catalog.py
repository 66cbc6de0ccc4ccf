"""The versions that this replica can answer with, and which of them a request gets."""

import hashlib
import random
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from wardround.bundle.archive import Bundle, Seal
from wardround.bundle.manifest import MAPS, Manifest
from wardround.errors import NotFoundError, UnavailableError
from wardround.intake.settings import ImageIntake
from wardround_inference import limits
from wardround_inference.drift import Drift
from wardround_inference.pool import Pool


@dataclass(frozen=True, eq=False)
class Version:
    model: str
    number: int
    digest: str
    manifest: Manifest
    network: str
    shapes: dict[str, list[int]]
    """Of each of the network's outputs, for one case."""
    drift: Drift

    @property
    def has_maps(self) -> bool:
        return MAPS in self.shapes

    @property
    def takes_images(self) -> bool:
        return isinstance(self.manifest.intake, ImageIntake)

    @property
    def together(self) -> int:
        """How many waiting files may share a run. Small pictures gain most, since fetching weights is then much of it.

        An imported network may have been saved with a batch of one.
        """
        intake = self.manifest.intake
        if self.manifest.signature or not isinstance(intake, ImageIntake):
            return 1
        return max(1, min(limits.TOGETHER, limits.TOGETHER_PIXELS // (intake.shape[0] * intake.shape[1])))

    @property
    def batch_limit(self) -> int:
        return limits.IMAGES if self.takes_images else limits.ROWS


@dataclass(frozen=True)
class Route:
    """A model's deployment, as far as it has loaded. It is replaced whole, so a request never sees half a change."""

    stable: Version
    previous: Version | None = None
    candidate: Version | None = None
    share: float = 0
    rollout: str = ""
    stage: int = 0

    @property
    def offered(self) -> list[Version]:
        """No caller can reach a version that is still in shadow."""
        return [one for one in (self.stable, self.candidate if self.share else None, self.previous) if one]

    def pick(self, routing_key: str) -> Version:
        """A key has one place between 0 and 1 for the whole rollout, so it moves to the candidate once, and stays."""
        if self.candidate is None or not self.share:
            return self.stable
        place = random.random()
        if routing_key:
            place = int.from_bytes(hashlib.sha256(f"{self.rollout} {routing_key}".encode()).digest()[:6]) / 2**48
        return self.candidate if place < self.share else self.stable

    def named(self, wanted: str) -> Version:
        """By number or by label. The label `canary` outlives a rollout, so that a client that uses it keeps working."""
        canary = self.candidate if self.share else None
        labels = {"stable": self.stable, "canary": canary or self.stable, "previous": self.previous}
        numbers = {str(version.number): version for version in reversed(self.offered)}
        if found := labels.get(wanted) or numbers.get(wanted.lstrip("0")):
            return found
        served = ", ".join(sorted(numbers, key=int))
        raise NotFoundError(f"version {wanted[:40]} of {self.stable.model} is not served here; these are: {served}")


@dataclass
class Catalog:
    routes: dict[str, Route] = field(default_factory=dict)
    pending: dict[str, str] = field(default_factory=dict)
    """Models that are deployed, but have no version loaded, and why."""
    ready: bool = False

    def route(self, model: str, visible: frozenset[str] = frozenset()) -> Route:
        """`visible` limits the names that an error may mention."""
        if route := self.routes.get(model):
            return route
        if model in self.pending or not self.ready:
            raise UnavailableError(f"{model[:80]} cannot answer yet: {self.pending.get(model, 'models are loading')}")
        names = [name for name in self.routes if not visible or name in visible]
        known = ", ".join(get_close_matches(model[:80], names, n=10, cutoff=0))
        hint = f"these are: {known}" if known else "none is deployed yet"
        raise NotFoundError(f"no model named {model[:80]!r} is served here; {hint}")


async def load(pool: Pool, path: Path, bundle: Bundle, seal: Seal) -> Version:
    """`seal` is what verifying `bundle`, the contents of `path`, gave."""
    loaded = await pool.load(seal.digest, path)
    manifest = bundle.manifest
    return Version(
        seal.model, seal.version, seal.digest, manifest, loaded["network"], loaded["shapes"], Drift(manifest)
    )


def describe(route: Route, version: Version) -> dict[str, Any]:
    """A `ServedModel`, as JSON values."""
    manifest = version.manifest
    scores = manifest.evaluation.test or manifest.evaluation.validation
    return {
        "name": version.model,
        "version": version.number,
        "versions": sorted({one.number for one in route.offered}),
        "description": manifest.description,
        "synthetic": manifest.synthetic,
        "inputs": manifest.intake.model_dump(mode="json"),
        "labels": manifest.labels.model_dump(mode="json"),
        "thresholds": list(manifest.thresholds),
        "population": manifest.population.model_dump(mode="json"),
        "performance": scores and scores.model_dump(mode="json"),
        "measured_on": scores and ("test" if manifest.evaluation.test else "validation"),
        "abstains": manifest.familiarity is not None,
        "explains": version.has_maps or not version.takes_images,
        "runtime": version.network,
    }

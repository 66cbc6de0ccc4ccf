"""A site's cases as a study uses them: split by patient, and read as tensors in a given view."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np

from wardround.arrays import Array, Pixels, Tensor
from wardround.bundle.manifest import FEATURES, LOGITS
from wardround.bundle.model import Network
from wardround.cores import compute_threads
from wardround.errors import DatasetError, InputError
from wardround.intake.cases import Cases, Dataset
from wardround.intake.image import read_image, to_tensor
from wardround.intake.row import encode
from wardround.intake.settings import ImageIntake, Intake
from wardround.learning.blueprint import TRUNK, Blueprint
from wardround.study.augment import augment, for_validation, source_intake
from wardround.study.probes import probes
from wardround.study.recipe import Augmentation
from wardround.study.schema import Study
from wardround.study.splits import PARTS, Part, assign, draw

View = int | Literal["clean", "validation"]
"""A number is one of the endless training views. The study's seed, the case and the view alone decide the pixels."""
Advance = Callable[[float], None]
CACHE_BYTES = 1 << 30


class Holdings:
    """Cases are named by their index. Those of each part are in a keyed order, so the first few are a fair sample."""

    def __init__(self, study: Study, dataset: Dataset, salt: bytes, folder: Path, site: str) -> None:
        self.study, self.folder, self.site = study, folder, site
        self.cases = dataset.cases if isinstance(dataset.cases, Cases) else Cases(dataset.cases)
        self.keys, self.patients = self.cases.columns["key"], self.cases.columns["patient"]
        placed = assign(self.cases, salt, study.split)
        self.left_out = len(dataset.left_out) + placed.count(None)
        order = np.argsort([draw(salt, key) for key in self.keys], kind="stable")
        parts = np.array([part or "" for part in placed])[order]
        self.own: dict[Part, Array] = {part: order[parts == part] for part in PARTS}
        self.parts = {part: cases[:0] if site == study.hold_out else cases for part, cases in self.own.items()}
        self._cache: dict[Hashable, Array] = {}
        self._cached_bytes = 0
        self.usage = np.zeros(4)
        """Seconds of work, seconds of CPU, the process's peak memory, and bytes sent."""

    @cached_property
    def classes(self) -> Array:
        """(cases, classes): which labels each case has."""
        classes = np.zeros((len(self.cases), len(self.study.labels.classes)), bool)
        for row, labels in zip(classes, self.cases.columns["labels"], strict=True):
            row[list(labels)] = True
        return classes

    @property
    def truth(self) -> Array:
        """(cases, findings)"""
        return self.classes[:, 1:] if self.study.labels.two_class else self.classes

    @cached_property
    def weights(self) -> Array:
        """How much each case counts in a sum. Under privacy, a patient's cases together count once."""
        if not self.study.privacy:
            return np.ones(len(self.cases))
        counts = Counter(self.patients)
        return np.array([1 / counts[patient] for patient in self.patients])

    def count_patients(self, cases: Array) -> int:
        return len({self.patients[case] for case in cases})

    @cached_property
    def augments(self) -> bool:
        return self.study.input.kind == "image" and self.study.training.augmentation != Augmentation()

    def file(self, case: int) -> bytes:
        return Path(self.cases.columns["file"][case]).read_bytes()

    def tensors(self, cases: Array, intake: Intake, view: View = "clean") -> Tensor:
        if intake.kind == "table":
            return encode(self.cases.values[cases], intake)
        return to_tensor(np.stack([self._pixels(int(case), intake, view) for case in cases]), intake)

    def chunks(self, cases: Array, advance: Advance = lambda _: None) -> Iterator[Array]:
        size = 4096 if self.study.input.kind == "table" else 32
        for start in range(0, len(cases), size):
            yield cases[start : start + size]
            advance(min(start + size, len(cases)) / len(cases))

    def pieces(self, tensors: Tensor) -> int:
        """How many calls a batch takes. Pictures gain nothing from batches, which an imported network may not take;
        and under privacy the hub's graph must see one case at a time, so that no patient can sway another's answer.
        """
        return len(tensors) if self.study.privacy or self.study.input.kind == "image" else 1

    def run(self, network: Network, tensors: Tensor, outputs: Sequence[str]) -> Array:
        """Those outputs side by side, a row for each case."""
        results = map(network.run, np.split(tensors, self.pieces(tensors)))
        rows = [np.concatenate([result[name] for name in outputs if name in result], axis=-1) for result in results]
        finite: Array = np.nan_to_num(np.concatenate(rows), posinf=0, neginf=0)
        return finite

    def outputs(self, graph: Array, part: Part, intake: Intake, view: View, advance: Advance) -> tuple[Array, Array]:
        """The logits and the features of every case of a part. Several steps in a row ask for the same."""

        def compute() -> Array:
            network, cases = Network(graph.tobytes(), compute_threads()), self.parts[part]
            batches = (self.tensors(chunk, intake, view) for chunk in self.chunks(cases, advance))
            rows = [self.run(network, batch, (LOGITS, FEATURES)) for batch in batches]
            # A part with no case still has to give arrays of the right width.
            return np.concatenate(rows) if rows else self.run(network, probes(intake)[:1], (LOGITS, FEATURES))[:0]

        both = self.cached((hashlib.sha256(graph.data).digest(), part, intake, view), compute)
        return both[:, : self.truth.shape[1]], both[:, self.truth.shape[1] :]

    def top_inputs(self, cases: Array, intake: Intake, view: View) -> Tensor:
        """What the top takes: the trunk's output if there is a trunk, which has a fixed number of training views."""
        if not self.trunk:
            return self.tensors(cases, intake, view)
        trunk = self.trunk

        def features(case: int) -> Array:
            fixed = (view + case) % self.study.training.views if isinstance(view, int) else view
            seen: View = fixed if self.augments else "clean"
            tensor = partial(self.tensors, np.array([case]), intake, seen)
            return self.cached((TRUNK, case, seen), lambda: self.run(trunk, tensor(), (FEATURES,)))

        return np.concatenate([features(int(case)) for case in cases])

    @cached_property
    def trunk(self) -> Network | None:
        has_trunk = Blueprint.of(self.study).has_trunk
        return Network((self.folder / TRUNK).read_bytes(), compute_threads()) if has_trunk else None

    def cached(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        """Every epoch visits every case, so once the cache is full, evicting would only swap one miss for another."""
        if (value := self._cache.get(key)) is None:
            value = compute()
            if self._cached_bytes + value.nbytes <= CACHE_BYTES:
                self._cache[key] = value
                self._cached_bytes += value.nbytes
        return value

    def _pixels(self, case: int, intake: ImageIntake, view: View) -> Pixels:
        if view == "clean" or not self.augments:
            return self._decoded(case, intake)
        limits = self.study.training.augmentation
        source = self._decoded(case, source_intake(intake, limits))
        seed = hashlib.sha256(f"{self.study.seed} {self.keys[case]} {view}".encode()).digest()[:8]
        random = np.random.default_rng(int.from_bytes(seed))
        return augment(source, intake, for_validation(limits) if view == "validation" else limits, random)

    def _decoded(self, case: int, intake: ImageIntake) -> Pixels:
        try:
            return self.cached((case, intake), lambda: read_image(self.file(case), intake).pixels)
        except (InputError, OSError) as error:
            name = self.cases.columns["file"][case]
            raise DatasetError(f"{name} has changed since the study began: {error}") from error

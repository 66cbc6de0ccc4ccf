"""The cases on which a version can fairly be scored: where this home trained it on the data, only its test patients."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from wardround.bundle.manifest import Manifest
from wardround.document import Document
from wardround.federation.journal import Journal
from wardround.home import Home
from wardround.intake.dataset import Dataset
from wardround.rpc.registry import Registry
from wardround.study.schema import Study
from wardround.study.splits import assign
from wardround.study.typed import overridden
from wardround_cli import datasets
from wardround_trainer.folder import SiteFolder


class Trained(Document):
    """A path that `simulate` or `model fine-tune` has trained on, as a study's dataset."""

    dataset: str
    path: Path


def remember(home: Path, study: Study, data: Path) -> None:
    Home(home).folder("client")
    if (entry := Trained(dataset=study.dataset, path=data.resolve())) not in _journal(home).read():
        _journal(home).append(entry)


@contextmanager
def unseen(
    home: Path, registry: Registry, manifest: Manifest, version: int, data: Path, overrides: Sequence[str] | None
) -> Iterator[tuple[Study, Dataset]]:
    """A study that only evaluates the version, and its cases."""
    model, met = manifest.model, False
    fields: dict[str, Any] = {"name": model, "dataset": model, "input": manifest.intake, "labels": manifest.labels}
    fields |= {"population": manifest.population, "training": {"method": "none", "start_from": f"{model}:{version}"}}
    if manifest.lineage.study:
        trained = json.loads(manifest.lineage.study)
        fields |= {key: trained[key] for key in ("dataset", "input", "reading", "split")}
        met = Trained(dataset=trained["dataset"], path=data.resolve()) in _journal(home).read()
        source = SiteFolder(home / "site").settings().datasets.get(trained["dataset"])
        if source and Path(source.path) == data.resolve():
            met, fields["reading"] = True, trained["reading"] | source.reading
    study = overridden(Study.model_validate(fields), model, overrides)
    with datasets.reading(study, data) as dataset:
        if met:
            parts = assign(dataset.cases, registry.salt(model), study.split)
            kept = [
                case._replace(split="test") for case, part in zip(dataset.cases, parts, strict=True) if part == "test"
            ]
            print(f"{model} was trained on this data, so only its {len(kept):,} test cases count.", file=sys.stderr)
            dataset = replace(dataset, cases=kept)
        yield study, dataset


def _journal(home: Path) -> Journal[Trained]:
    return Journal(home / "client" / "trained-on.v1.jsonl", Trained)

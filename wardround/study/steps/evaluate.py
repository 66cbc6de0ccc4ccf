"""Evaluate: the hub's side. Validation gives the reference for drift, and test gives the figures that are reported."""

import asyncio
from dataclasses import dataclass, replace

import numpy as np

from wardround.arrays import Array, Arrays, as_array
from wardround.bundle.archive import Bundle, pack
from wardround.bundle.manifest import ARRAYS, FP32, INT8, Comparison, Evaluation, Reference, Scores
from wardround.evaluation.details import Details, Usage, curves, reported
from wardround.evaluation.histograms import mean_auc
from wardround.evaluation.scores import scores
from wardround.federation.task import Cohort, Slot, Task
from wardround.study.schema import Study
from wardround.study.steps.prepare import same_rows
from wardround.study.steps.scoring import AGE_BANDS, BUNDLE, DECILES, SEXES, STABLE, SUBGROUPS, Evaluate
from wardround.study.steps.step import add_up, histogram_slot, statistic


@dataclass(frozen=True)
class Evaluator:
    study: Study
    bundle: Bundle
    sites: Cohort

    async def validate(self) -> tuple[Scores | None, Reference]:
        slots = self._slots() | {"deciles": self._deciles(), "unfamiliarity": statistic(DECILES)}
        total = await add_up(self.sites, "evaluate/val", slots, Evaluate(part="val"), await _packed(bundle=self.bundle))
        figures = scores(total, self.study.labels)
        return figures, Reference(
            probabilities=tuple(_shares(counts.sum(axis=0)) for counts in total["deciles"]),
            unfamiliarity=_shares(total["unfamiliarity"]) if self.bundle.manifest.familiarity else (),
            abstained=figures.abstained / figures.n if figures and figures.n else 0,
        )

    async def test(self, stable: Bundle | None) -> tuple[Evaluation, Details]:
        study, manifest, findings = self.study, self.bundle.manifest, len(self.study.labels.findings)
        slots = self._slots()
        if stable and stable.manifest.labels == study.labels and same_rows(stable.manifest.intake, study.input):
            slots |= self._slots("stable/") | {"pairs": statistic(2)}
        else:
            stable = None
        if study.subgroups:
            slots |= self._slots("subgroups/", len(SUBGROUPS))
        if not study.privacy:
            slots |= {"deciles": self._deciles()}
            slots |= {"confusion": statistic(findings, findings)} if study.labels.exclusive else {}
            if manifest.intake.kind == "table":
                slots["shuffled"] = histogram_slot(study, len(manifest.intake.columns) + 1)
        inputs = await _packed(bundle=self.bundle, stable=stable)
        total = await add_up(self.sites, "evaluate/test", slots, Evaluate(part="test"), inputs)
        each = await self._each_site(inputs) if study.per_site else {}
        details = Details(
            findings=curves(total, study.labels),
            confusion=np.round(total["confusion"]).tolist() if "confusion" in total else (),
            sites=reported(each, study.labels),
            usage={
                site: Usage(**dict(zip(Usage.model_fields, own["usage"], strict=True))) for site, own in each.items()
            },
            subgroups=self._subgroups(total) if study.subgroups else {},
            importance=self._importance(total),
        )
        return Evaluation(test=scores(total, study.labels), against=self._against(stable, total)), details

    def _slots(self, prefix: str = "", *leading: int) -> dict[str, Slot]:
        outcomes = statistic(*leading, len(self.study.labels.findings), 2, 3)
        return {f"{prefix}outcomes": outcomes, f"{prefix}histogram": histogram_slot(self.study, *leading)}

    def _deciles(self) -> Slot:
        return statistic(len(self.study.labels.findings), 2, DECILES)

    def _against(self, stable: Bundle | None, total: Arrays) -> Comparison | None:
        if not (stable and stable.seal and (figures := scores(_under("stable/", total), self.study.labels))):
            return None
        ours, theirs = (max(round(count), 0) for count in total["pairs"])
        version, digest = stable.seal.version, stable.digest
        return Comparison(version=version, digest=digest, scores=figures, only_this_right=ours, only_other_right=theirs)

    async def _each_site(self, inputs: Arrays) -> dict[str, Arrays]:
        slots = self._slots() | {"usage": Slot((len(Usage.model_fields),), scale=8)}
        settings = Evaluate(part="test").model_dump_json()
        task = Task("evaluate/sites", "evaluate", slots, settings, {BUNDLE: inputs[BUNDLE]})
        return dict(sorted((await self.sites.each(task)).items()))

    def _subgroups(self, total: Arrays) -> dict[str, Scores | None]:
        groups = _under("subgroups/", total)
        each = {name: {key: counts[i] for key, counts in groups.items()} for i, name in enumerate(SUBGROUPS)}
        kinds = ({name: each[name] for name in names if each[name]["outcomes"].any()} for names in (SEXES, AGE_BANDS))
        return {name: figures for kind in kinds for name, figures in reported(kind, self.study.labels).items()}

    def _importance(self, total: Arrays) -> dict[str, float]:
        intake = self.bundle.manifest.intake
        if intake.kind != "table" or "shuffled" not in total:
            return {}
        whole, *shuffled = (mean_auc(counts) or 0 for counts in total["shuffled"])
        return {column.name: whole - area for column, area in zip(intake.columns, shuffled, strict=True)}


async def _packed(bundle: Bundle, stable: Bundle | None = None) -> Arrays:
    """Each with only the files that serving reads."""

    def serving(whole: Bundle) -> Array:
        files = {name: whole.files[name] for name in (FP32, INT8, ARRAYS) if name in whole.files}
        return as_array(pack(replace(whole, files=files, seal=None)))

    bundles = {BUNDLE: bundle, STABLE: stable}
    return {name: await asyncio.to_thread(serving, whole) for name, whole in bundles.items() if whole}


def _under(prefix: str, total: Arrays) -> Arrays:
    return {name.removeprefix(prefix): counts for name, counts in total.items() if name.startswith(prefix)}


def _shares(counts: Array) -> tuple[float, ...]:
    counts = np.maximum(counts, 0)
    return tuple(counts / max(counts.sum(), 1e-9))

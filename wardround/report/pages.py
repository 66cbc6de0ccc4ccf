"""Writes a bundle's report in its three forms."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import jinja2
import yaml

from wardround.bundle.archive import Bundle
from wardround.bundle.manifest import REPORT
from wardround.errors import NotFoundError
from wardround.evaluation.details import SMALLEST_CELL, Details
from wardround.report.plots import plots
from wardround.spreadsheet import csv_lines


def report_files(bundle: Bundle) -> dict[str, str]:
    """By suffix."""
    manifest, number = bundle.manifest, bundle.seal.version if bundle.seal else None
    if REPORT not in bundle.files:
        raise NotFoundError(
            f"{manifest.model} version {number} was imported without labelled data, so it has no report"
        )
    details, study = Details.model_validate_json(bundle.files[REPORT]), json.loads(manifest.lineage.study or "null")
    figures = {
        "model": manifest.model,
        "version": number,
        "digest": bundle.digest,
        "synthetic": manifest.synthetic,
        "lineage": manifest.lineage.model_dump(mode="json", exclude={"study"}),
        "thresholds": dict(zip(manifest.labels.findings, manifest.thresholds, strict=True)),
        **manifest.evaluation.model_dump(mode="json"),
        **details.model_dump(mode="json", exclude={"format"}),
    }
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["figure"] = lambda value: "n/a" if value is None else f"{value:.3f}"
    page = pages.get_template("report.html").render(
        manifest=manifest,
        details=details,
        number=number,
        digest=bundle.digest,
        plots=plots(details),
        always_no=_always_no(details) if manifest.labels.multi else None,
        smallest_cell=SMALLEST_CELL,
        study=study
        and yaml.safe_dump(_stated(study), sort_keys=False, allow_unicode=True, default_flow_style=None, width=100),
        release=version("wardround"),
    )
    table = "".join(csv_lines([("figure", "value"), *_leaves(figures)]))
    return {".html": page, ".json": json.dumps(figures | {"study": study}, indent=1), ".csv": table}


def _stated(value: Any) -> Any:
    """Without the keys that hold nothing. Defaults stay, since a later release may have others."""
    if isinstance(value, dict):
        return {key: _stated(inner) for key, inner in value.items() if inner not in (None, [], {})}
    return list(map(_stated, value)) if isinstance(value, list) else value


def _always_no(details: Details) -> float:
    well, ill = (sum(sum(finding.outcomes[truth]) for finding in details.findings) for truth in (0, 1))
    return well / max(well + ill, 1)


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, f"{path}.{key}".lstrip("."))
    elif value is not None:
        yield path, value

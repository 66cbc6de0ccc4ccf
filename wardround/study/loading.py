"""Finds a study by a preset's name or a file's path."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from wardround.errors import StudyError
from wardround.study.schema import Study
from wardround.study.typed import read_document

PRESETS = Path(__file__).with_name("presets")


def presets() -> dict[str, Path]:
    return dict(sorted((file.stem, file) for file in PRESETS.glob("*.yaml")))


def study_file(study: str | Path) -> Path:
    known = presets()
    if str(study) in known:
        return known[str(study)]
    if Path(study).exists() and not Path(study).is_dir():
        return Path(study)
    nearest = difflib.get_close_matches(str(study), known, 1)
    advice = f"did you mean {nearest[0]!r}?" if nearest else f"the presets are {', '.join(known)}"
    raise StudyError(f"{str(study)!r} is neither a study file nor a preset; {advice}")


def load_study(study: str | Path, overrides: Sequence[str] = ()) -> Study:
    """Each override is `a.b=value`."""
    return read_document(Study, study_file(study), overrides)

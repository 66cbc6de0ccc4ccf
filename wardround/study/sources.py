"""Where a simulation's data comes from: the path given, or, for some presets, a generator or a published split."""

from pathlib import Path

from wardround.errors import DatasetError
from wardround.study import bipolar, heart
from wardround.study.phantom import write_phantoms
from wardround.study.reading import Reading
from wardround.study.schema import Study


def locate(study: Study, data: Path | None, scratch: Path) -> tuple[Path, Reading]:
    """What to read, and how. Anything that has to be made is written in `scratch`."""
    if data and study.dataset == "uci-heart" and (files := heart.published_files(data)):
        table = heart.write_flamby_split(files, study.reading.columns, scratch / "heart.csv")
        return table, study.reading.model_copy(update=heart.READING)
    if data:
        return data, study.reading
    if study.dataset == "chest-phantoms":
        write_phantoms(scratch, seed=study.seed)
        return scratch, study.reading
    if study.dataset == "bipolar-synthetic":
        return bipolar.write_hospitals(scratch / "bipolar.csv", study.seed), study.reading
    raise DatasetError(f"{study.name} has no data of its own: give its folder or table with --data")

"""Keeps a dataset of each model's confirmed cases. A label comes from a clinician's review, never from the model."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import orjson
from sqlalchemy import Connection, func, select

from wardround.files import write_atomically
from wardround.spreadsheet import csv_lines
from wardround.study.reading import Reading
from wardround_clinic.clinic import Clinic
from wardround_clinic.patients import age
from wardround_clinic.reports.report import report_file, whole_reports
from wardround_clinic.tables import AnyRow, reports

LABEL, PATIENT, IMAGE = "confirmed_label", "record_number", "image"
REVIEWED = reports.c.reviewed.is_not(None)


def dataset_name(model: str) -> str:
    return f"{model[:53]}-confirmed"


def confirmed_cases(db: Connection) -> dict[str, int]:
    counts = select(reports.c.model, func.count()).where(REVIEWED).group_by(reports.c.model)
    return dict(db.execute(counts).all())


def write_dataset(clinic: Clinic, model: str) -> tuple[Path, Reading]:
    """Brings the dataset up to date, and returns where it is and how to read it."""
    folder = clinic.settings.folder / "datasets" / model
    with clinic.datasets:
        with clinic.reading() as db:
            found = db.execute(whole_reports().where(reports.c.model == model, REVIEWED).order_by(reports.c.id))
            cases = [(row, orjson.loads(row.document)["features"]) for row in found]
        rows, pictures = [], {}
        for row, features in cases:
            if features is None:
                pictures[row.uuid] = row
                features = {IMAGE: row.uuid, "age": age(row.born, row.created), "sex": row.sex}
            rows.append({PATIENT: row.number, LABEL: "|".join(row.truth), **features})
        columns = list(dict.fromkeys([PATIENT, LABEL, *(name for row in rows for name in row)]))
        _link(clinic, folder / "images", pictures)
        table: list[Sequence[object]] = [columns, *([row.get(name) for name in columns] for row in rows)]
        write_atomically(folder / "labels.csv", "".join(csv_lines(table)).encode())
    # Every key is set, so that nothing is left over from the way in which a study reads its original data.
    named = {"label_column": LABEL, "patient_column": PATIENT, "image_column": IMAGE if pictures else None}
    reading = Reading.model_validate(Reading(decimal="point").model_dump() | named)
    return (folder if pictures else folder / "labels.csv"), reading


def refresh_datasets(clinic: Clinic) -> None:
    for model in list(clinic.stale_datasets):
        clinic.stale_datasets.discard(model)
        try:
            path, reading = write_dataset(clinic, model)
            if clinic.site:
                clinic.site.offer(dataset_name(model), path, reading)
        except BaseException:
            clinic.stale_datasets.add(model)
            raise


def _link(clinic: Clinic, folder: Path, pictures: dict[str, AnyRow]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    present = {path.name for path in folder.iterdir()}
    for name in present - pictures.keys():
        (folder / name).unlink()
    for name in pictures.keys() - present:
        original = report_file(clinic, pictures[name], "original")
        try:
            (folder / name).hardlink_to(original)
        except FileNotFoundError:
            continue  # Reading the dataset lists it as left out.
        except OSError:
            shutil.copyfile(original, folder / name)

"""Erases everything that the clinic holds about a patient, but the record that somebody did."""

import shutil

from sqlalchemy import delete, select

from wardround.errors import InputError
from wardround_clinic import access
from wardround_clinic.clinic import Clinic
from wardround_clinic.patients import get_patient
from wardround_clinic.reports.dataset import write_dataset
from wardround_clinic.tables import patients, reports


def erase_patient(clinic: Clinic, user_id: int, patient_id: int, typed_number: str) -> None:
    with clinic.files:
        with clinic.reading() as db:
            if typed_number.strip().casefold() != get_patient(db, patient_id).folded_number:
                raise InputError("That is not this patient's record number. Nothing was erased")
            models = db.scalars(select(reports.c.model).where(reports.c.patient_id == patient_id).distinct()).all()
        # Files go first: after a crash the patient is still listed, and can be erased again.
        if clinic.patient_folder(patient_id).exists():
            shutil.rmtree(clinic.patient_folder(patient_id))
        with clinic.writing() as db:
            db.execute(delete(patients).where(patients.c.id == patient_id))
            access.record(db, user_id, "erased patient", [patient_id], clinic.now())
    with clinic.datasets:
        written = [model for model in models if (clinic.settings.folder / "datasets" / model).exists()]
    clinic.stale_datasets.update(written)  # tried again if the next lines fail
    for model in written:
        write_dataset(clinic, model)
    clinic.forget_history()

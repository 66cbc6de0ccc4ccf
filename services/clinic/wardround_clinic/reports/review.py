"""A clinician's word on a report, and its way back to inference, where it judges rollouts."""

from collections.abc import Sequence
from typing import Any

import structlog
from sqlalchemy import select, update

from wardround.errors import InputError, NotFoundError, RefusedError, UnavailableError
from wardround_clinic import access
from wardround_clinic.alerts.worklist import report_changed
from wardround_clinic.clinic import Clinic
from wardround_clinic.reports.fhir import diagnostic_report
from wardround_clinic.reports.report import ANSWERED, as_report, get_report, whole_reports
from wardround_clinic.tables import reports

PATIENCE = 600
"""Seconds for which a diagnosis may be too new for inference to know it."""

log = structlog.get_logger()


def review(clinic: Clinic, user_id: int, report_id: int, chosen: Sequence[str]) -> None:
    with clinic.reading() as db:
        report = get_report(db, report_id)
    if report.row.state not in ANSWERED or report.content.card is None:
        raise RefusedError("Only a report that the model has answered can be reviewed")
    labels = report.content.card.labels
    truth = [label for label in labels.classes if label in chosen]
    if set(chosen) - set(truth) or not (labels.multi or len(truth) == 1):
        raise InputError(f"Choose {'among' if labels.multi else 'one of'} {', '.join(labels.classes)}")
    values = {"truth": truth, "reviewed": clinic.now(), "reviewer_id": user_id, "outcome_due": True}
    _change(clinic, user_id, report_id, "reviewed a report", values)


def withdraw(clinic: Clinic, user_id: int, report_id: int) -> None:
    """For a report made in error, such as on the wrong patient. It stays on record, and leaves the dataset."""
    values = {"state": "withdrawn", "truth": None, "reviewed": None, "reviewer_id": user_id, "outcome_due": False}
    _change(clinic, user_id, report_id, "withdrew a report", values)


def send_outcomes(clinic: Clinic) -> None:
    due = select(reports.c.id).where(reports.c.outcome_due.is_(True))
    with clinic.reading() as db:
        rows = db.execute(whole_reports().where(reports.c.id.in_(due)).order_by(reports.c.reviewed).limit(200)).all()
    for report in map(as_report, rows):
        row, content = report.row, report.content
        assert content.diagnosis
        assert content.card
        try:
            with clinic.inference(deadline=5) as client:
                client.record_outcome(content.diagnosis.id, row.truth if content.card.labels.multi else row.truth[0])
        except UnavailableError:
            return
        except (InputError, NotFoundError, RefusedError) as error:
            if isinstance(error, NotFoundError) and clinic.now() - row.reviewed < PATIENCE:
                continue
            log.warning("inference did not take an outcome", cause=str(error))
        with clinic.writing() as db:
            unchanged = update(reports).where(reports.c.id == row.id, reports.c.reviewed == row.reviewed)
            db.execute(unchanged.values(outcome_due=False))


def _change(clinic: Clinic, user_id: int, report_id: int, action: str, values: dict[str, Any]) -> None:
    with clinic.writing() as db:
        if get_report(db, report_id).row.state == "withdrawn":
            raise RefusedError("This report has been withdrawn")
        db.execute(update(reports).where(reports.c.id == report_id).values(values))
        report = get_report(db, report_id)
        access.record(db, user_id, action, [report.row.patient_id], clinic.now())
        resource = diagnostic_report(report)
        report_changed(clinic, db, report_id, resource["conclusion"], resource)
    clinic.stale_datasets.add(report.row.model)

"""What leaves the clinic as a file: tables of reports and of accesses, and everything about one patient."""

import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

import orjson
from sqlalchemy import Connection, select

from wardround.spreadsheet import csv_lines
from wardround_clinic import access
from wardround_clinic.clinic import Clinic, instant
from wardround_clinic.patients import get_patient
from wardround_clinic.reports.fhir import diagnostic_report
from wardround_clinic.reports.report import Report, as_report, report_file, whole_reports
from wardround_clinic.tables import AnyRow, alerts, devices, readings, reports
from wardround_clinic.vitals.signs import SIGNS

Rows = Iterator[Iterable[object]]


def write_csv(file: IO[bytes], rows: Rows) -> None:
    # Without this mark, Excel reads UTF-8 as the local code page.
    file.write("\N{BYTE ORDER MARK}".encode())
    file.writelines(line.encode() for line in csv_lines(rows))


def access_rows(entries: Iterable[AnyRow]) -> Rows:
    yield "time", "user", "action", "patient_id", "record_number", "patient"
    for entry in entries:
        yield instant(entry.at), entry.user, entry.action, entry.patient_id, entry.number, entry.name


def export_patient(clinic: Clinic, patient_id: int, file: IO[bytes]) -> None:
    """Writes a ZIP archive. No name inside it comes from anything that was typed."""
    with clinic.reading() as db, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        patient = get_patient(db, patient_id)
        theirs = [as_report(row) for row in db.execute(whole_reports().where(reports.c.patient_id == patient_id))]
        person = {
            "resourceType": "Patient",
            "id": patient.pseudonym,
            "identifier": [{"value": patient.number}],
            "name": [{"text": patient.name}],
            "gender": patient.sex,
            "birthDate": patient.born,
        }
        entries = [
            {"fullUrl": f"urn:uuid:{resource['id']}", "resource": resource}
            for resource in (person, *map(diagnostic_report, theirs))
        ]
        bundle = {"resourceType": "Bundle", "type": "collection", "entry": entries}
        archive.writestr("fhir.json", orjson.dumps(bundle, option=orjson.OPT_INDENT_2))
        for name, rows in {
            "reports": _report_rows(theirs),
            "vitals": _vital_rows(db, patient_id),
            "alerts": _alert_rows(db, patient_id),
            "access": access_rows(db.execute(access.entries(patient_id))),
        }.items():
            with archive.open(f"{name}.csv", "w", force_zip64=True) as member:
                write_csv(member, rows)
        for report in theirs:
            archive.writestr(f"reports/{report.row.id}.json", report.content.model_dump_json(indent=2))
            for kind in ("original", "jpg"):
                if (path := report_file(clinic, report.row, kind)).exists():
                    archive.write(path, f"reports/{report.row.id}.{kind}", zipfile.ZIP_STORED)


def _report_rows(theirs: list[Report]) -> Rows:
    yield "report", "time", "record_number", "patient", "model", "state", "answer", "review", "body_site", "notes"
    for report in theirs:
        row, review = report.row, "|".join(report.row.truth or ())
        who = (row.id, instant(row.created), row.number, row.name)
        yield *who, row.model, row.state, row.summary, review, row.body_site, report.content.notes


def _vital_rows(db: Connection, patient_id: int) -> Rows:
    yield "time", "sign", "value", "unit", "device"
    query = select(readings, devices.c.name).join(devices, devices.c.id == readings.c.device_id)
    query = query.where(readings.c.patient_id == patient_id).order_by(readings.c.at, readings.c.sign)
    for row in db.execute(query.execution_options(yield_per=5000)):
        sign = SIGNS[row.sign]
        yield instant(row.at), row.sign, sign.shown(row.value) if sign.words else row.value, sign.unit, row.name


def _alert_rows(db: Connection, patient_id: int) -> Rows:
    yield "raised", "closed", "rule", "title", "detail"
    for row in db.execute(select(alerts).where(alerts.c.patient_id == patient_id).order_by(alerts.c.id)):
        yield instant(row.raised), row.closed and instant(row.closed), row.rule, row.title, row.detail

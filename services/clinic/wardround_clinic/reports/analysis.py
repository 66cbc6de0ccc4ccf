"""Keeps an upload, and then asks the model about it: at once if inference is there, or else when it is back."""

import math
import uuid
from collections.abc import Mapping
from functools import partial

from pydantic import Field
from sqlalchemy import insert, select, update

from wardround.diagnosis import Diagnosis
from wardround.document import Name
from wardround.errors import InputError, NotFoundError, RefusedError, WardroundError
from wardround.files import write_atomically
from wardround.intake.row import read_row
from wardround.intake.settings import TableIntake
from wardround_clinic import access
from wardround_clinic.alerts.rules import finding
from wardround_clinic.alerts.worklist import raise_alert
from wardround_clinic.clinic import Clinic
from wardround_clinic.forms import MAX_ID, Form, Line, Paragraphs, fold
from wardround_clinic.patients import get_patient
from wardround_clinic.preferences import Exposure, load_preferences
from wardround_clinic.reports.catalogue import known_models
from wardround_clinic.reports.fhir import diagnostic_report
from wardround_clinic.reports.pictures import viewable
from wardround_clinic.reports.report import Card, Content, Report, get_report, report_file
from wardround_clinic.tables import contents, reports

RETRY = 15
AT_ONCE = 5
"""Seconds for which a clinician is kept waiting. After that, the report fills itself in."""


class ReportForm(Form):
    patient: int = Field(ge=1, le=MAX_ID)
    model: Name = Field(description=". _ -")
    body_site: Line = Field("", max_length=100)
    exposure: Exposure | None = Field(None, title="Sun exposure")
    notes: Paragraphs = Field("", max_length=10_000)


def create_report(clinic: Clinic, user_id: int, form: ReportForm, file: bytes, fields: Mapping[str, str]) -> int:
    """`fields` holds a table model's values, as column-0, column-1 and so on."""
    with clinic.reading() as db:
        card = known_models(db, served=False).get(form.model)
        content = Content(notes=form.notes, exposure=form.exposure)
        content.multiplier = load_preferences(db).multiplier(form.exposure)
    name, files = str(uuid.uuid4()), {}
    if card and isinstance(card.inputs, TableIntake):
        content.features = _features(card.inputs, fields)
    elif file:
        picture, content.size = viewable(file)
        files = {"original": file, "jpg": picture}
    else:
        raise InputError("Choose an image that is not empty")
    with clinic.files:
        with clinic.reading() as db:
            folder = clinic.patient_folder(get_patient(db, form.patient).id)
        folder.mkdir(parents=True, exist_ok=True)
        for kind, data in files.items():
            write_atomically(folder / f"{name}.{kind}", data)
        with clinic.writing() as db:
            values = {"patient_id": form.patient, "uuid": name, "created": clinic.now(), "author_id": user_id}
            values |= {"model": form.model, "state": "waiting", "summary": "", "body_site": form.body_site}
            values |= {"search": fold(form.model, form.body_site, form.notes), "outcome_due": False}
            report_id: int = db.execute(insert(reports).values(values).returning(reports.c.id)).scalar_one()
            db.execute(insert(contents).values(report_id=report_id, document=content.model_dump_json()))
            access.record(db, user_id, "made a report", [form.patient], clinic.now())
    if not clinic.inference_fault:
        analyse(clinic, report_id, AT_ONCE)
    return report_id


def analyse_waiting(clinic: Clinic, tried: dict[int, float]) -> None:
    """`tried` holds when each report was last sent, so that one which keeps failing is not sent every second."""
    now = clinic.now()
    # The newest are left to the request that made them.
    due = select(reports.c.id).where(reports.c.state == "waiting", ~reports.c.created.between(now - 2, now + 2))
    with clinic.reading() as db:
        waiting = db.scalars(due.order_by(reports.c.id)).all()
    for report_id in waiting:
        if clinic.stopping.is_set():
            return
        if abs(clinic.now() - tried.get(report_id, 0)) > RETRY:
            analyse(clinic, report_id, deadline=60)
            tried[report_id] = clinic.now()


def analyse(clinic: Clinic, report_id: int, deadline: float) -> None:
    try:
        with clinic.reading() as db:
            report = get_report(db, report_id)
            card = known_models(db, served=False).get(report.row.model)
    except NotFoundError:
        return
    try:
        case = report.content.features or report_file(clinic, report.row, "original").read_bytes()
        with clinic.inference(deadline) as client:
            ask = partial(client.diagnose, report.row.model, case, routing_key=report.row.pseudonym)
            try:
                diagnosis = ask(explain=True)
            except RefusedError:  # the version that answers has no heat maps
                diagnosis = ask()
            if card is None or card.version != diagnosis.version:
                card = Card.model_validate(client.model(diagnosis.model, version=diagnosis.version).model_dump())
    except FileNotFoundError:
        _settle(clinic, report, "failed", problem="the uploaded file is missing from the clinic's folder")
    except WardroundError as error:
        _settle(
            clinic, report, "failed" if isinstance(error, InputError | NotFoundError) else "waiting", problem=str(error)
        )
    else:
        _settle(clinic, report, "abstained", diagnosis, card)


def _settle(
    clinic: Clinic,
    report: Report,
    state: str,
    diagnosis: Diagnosis | None = None,
    card: Card | None = None,
    problem: str | None = None,
) -> None:
    row = report.row
    report = Report(row, report.content.model_copy(update={"diagnosis": diagnosis, "card": card, "problem": problem}))
    summary = "" if report.suggested is None else ", ".join(report.suggested) or "no finding"
    with clinic.writing() as db:
        alarms = load_preferences(db).alarms
        alarming = sorted(one.label for one in report.findings if one.positive and alarms(one.label))
        state = "positive" if alarming else "negative" if summary else state
        unanswered = update(reports).where(reports.c.id == row.id, reports.c.state.in_(("waiting", "failed")))
        if not db.execute(
            unanswered.values(state=state, summary=summary, search=f"{row.search} {fold(summary)}".strip())
        ).rowcount:
            return
        db.execute(
            update(contents).where(contents.c.report_id == row.id).values(document=report.content.model_dump_json())
        )
        if alarming and card:
            concern = finding(row.model, alarming, row.body_site, card.synthetic)
            raise_alert(clinic, db, row.patient_id, concern, report=(row.id, diagnostic_report(get_report(db, row.id))))


def _features(intake: TableIntake, fields: Mapping[str, str]) -> dict[str, float | str | None]:
    typed = {
        column.name: fields.get(f"column-{index}", "").strip() or None for index, column in enumerate(intake.columns)
    }
    features: dict[str, float | str | None] = {}
    for column, value in zip(intake.columns, read_row(typed, intake).values, strict=True):
        if math.isnan(value) and column.categories and typed[column.name]:
            raise InputError(f"{column.name} must be one of {', '.join(column.categories)}")
        # As text, so that 36.6 is not kept as the nearest 32-bit number.
        features[column.name] = (
            None if math.isnan(value) else typed[column.name] if column.categories else float(str(value))
        )
    if all(value is None for value in features.values()):
        raise InputError("Fill in at least one of the model's values")
    return features

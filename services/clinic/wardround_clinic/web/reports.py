"""The pages about reports: making, finding, reading, comparing and reviewing them."""

import orjson
from sqlalchemy import select
from starlette.datastructures import UploadFile
from starlette.responses import Response

from wardround.errors import InputError, NotFoundError
from wardround_clinic.accounts import CARERS, list_accounts
from wardround_clinic.patients import get_patient
from wardround_clinic.reports import analysis, review
from wardround_clinic.reports.catalogue import known_models
from wardround_clinic.reports.fhir import diagnostic_report
from wardround_clinic.reports.pictures import heat_map
from wardround_clinic.reports.report import Report, as_report, get_report, report_file, search_reports, whole_reports
from wardround_clinic.tables import alerts, reports
from wardround_clinic.web.routes import MAX_UPLOAD, Pages
from wardround_clinic.web.visit import Visit

pages = Pages()


@pages.get("/reports", CARERS)
def find(visit: Visit) -> Response:
    with visit.clinic.reading() as db:
        ids = [row.id for row in visit.listed(db, search_reports(visit.text("q"), visit.text("state")))]
        listed = [
            as_report(row)
            for row in db.execute(whole_reports().where(reports.c.id.in_(ids)).order_by(reports.c.id.desc()))
        ]
    visit.saw("saw in a list", (report.row.patient_id for report in listed))
    return visit.render("reports.html", reports=listed)


@pages.get("/reports/new", CARERS)
def new(visit: Visit) -> Response:
    if (patient_id := visit.number("patient")) is None:
        return visit.go("/patients?for=report")
    with visit.clinic.reading() as db:
        patient, cards = get_patient(db, patient_id), known_models(db)
    visit.saw("opened patient", [patient.id])
    site = visit.text("body_site").upper()
    fitting = [card for card in cards.values() if site in card.population.body_parts]
    only = list(cards.values()) if len(cards) == 1 else []
    card = cards.get(visit.text("model")) or next(iter(fitting if len(fitting) == 1 else only), None)
    return visit.render("report_form.html", patient=patient, cards=cards, card=card)


@pages.post("/reports/new", CARERS, new, limit=MAX_UPLOAD)
def create(visit: Visit) -> Response:
    form, upload = visit.read(analysis.ReportForm), visit.form.get("file")
    data = upload.file.read() if isinstance(upload, UploadFile) else b""
    return visit.go(f"/reports/{analysis.create_report(visit.clinic, visit.user.id, form, data, visit.fields)}")


@pages.get("/reports/{id:id}", CARERS)
def read(visit: Visit) -> Response:
    report = _opened(visit, visit.id)
    if visit.polling:
        return Response(status_code=204) if report.row.state == "waiting" else visit.go(f"/reports/{visit.id}")
    with visit.clinic.reading() as db:
        earlier = select(reports.c.id).where(reports.c.patient_id == report.row.patient_id, reports.c.id < visit.id)
        earlier = earlier.where(reports.c.model == report.row.model, reports.c.state != "withdrawn")
        values = {
            "previous": db.scalar(earlier.order_by(reports.c.id.desc()).limit(1)),
            "alert": db.execute(select(alerts).where(alerts.c.report_id == visit.id)).first(),
            "people": list_accounts(db),
        }
    return visit.render("report.html", report=report, **values)


@pages.get("/reports/compare", CARERS)
def compare(visit: Visit) -> Response:
    chosen = {int(text) for text in visit.request.query_params.getlist("report") if text.isdecimal() and len(text) < 10}
    if not 2 <= len(chosen) <= 4:
        raise InputError("Tick two to four reports on a patient's timeline to compare them")
    compared = [_opened(visit, report_id) for report_id in sorted(chosen)]
    if len({report.row.patient_id for report in compared}) > 1:
        raise InputError("Only reports of one patient can be compared")
    return visit.render("compare.html", reports=compared)


@pages.get("/reports/{id:id}/picture", CARERS)
def picture(visit: Visit) -> Response:
    path = report_file(visit.clinic, _opened(visit, visit.id).row, "jpg")
    if not path.exists():
        raise NotFoundError("This report has no picture")
    return Response(path.read_bytes(), media_type="image/jpeg")


@pages.get("/reports/{id:id}/heat-map", CARERS)
def heat(visit: Visit) -> Response:
    diagnosis = _opened(visit, visit.id).content.diagnosis
    if not (diagnosis and diagnosis.explanation and diagnosis.explanation.heat_map):
        raise NotFoundError("This report has no heat map")
    return Response(heat_map(diagnosis.explanation.heat_map), media_type="image/png")


@pages.get("/reports/{id:id}/fhir", CARERS)
def fhir(visit: Visit) -> Response:
    text = orjson.dumps(diagnostic_report(_opened(visit, visit.id)), option=orjson.OPT_INDENT_2)
    headers = {"content-disposition": f'attachment; filename="report-{visit.id}.json"'}
    return Response(text, headers=headers, media_type="application/fhir+json")


@pages.post("/reports/{id:id}/review", CARERS, read)
def confirm(visit: Visit) -> Response:
    review.review(visit.clinic, visit.user.id, visit.id, [str(label) for label in visit.form.getlist("truth")])
    return visit.go(f"/reports/{visit.id}?done=reviewed")


@pages.post("/reports/{id:id}/withdraw", CARERS, read)
def withdraw(visit: Visit) -> Response:
    review.withdraw(visit.clinic, visit.user.id, visit.id)
    return visit.go(f"/reports/{visit.id}")


@pages.post("/reports/{id:id}/retry", CARERS, read)
def retry(visit: Visit) -> Response:
    if _opened(visit, visit.id).row.state == "failed":
        analysis.analyse(visit.clinic, visit.id, analysis.AT_ONCE)
    return visit.go(f"/reports/{visit.id}")


def _opened(visit: Visit, report_id: int) -> Report:
    with visit.clinic.reading() as db:
        report = get_report(db, report_id)
    visit.saw(f"opened report {report_id}", [report.row.patient_id])
    return report

"""The pages about patients: search, details, timeline, vital signs, export and erasure."""

from functools import partial

from sqlalchemy import literal, select, union_all
from starlette.responses import Response

from wardround_clinic.accounts import CARERS, list_accounts
from wardround_clinic.alerts.baseline import MARGINS
from wardround_clinic.alerts.rules import CURRENT, early_warning
from wardround_clinic.alerts.worklist import open_alerts
from wardround_clinic.erasure import erase_patient
from wardround_clinic.export import export_patient
from wardround_clinic.patients import PatientForm, get_patient, news2_scale, save_patient, search_patients
from wardround_clinic.tables import alerts, reports
from wardround_clinic.vitals import devices
from wardround_clinic.vitals.history import load_trends, summarise
from wardround_clinic.vitals.signs import SIGNS
from wardround_clinic.web.charts import chart
from wardround_clinic.web.routes import ADMINISTRATORS, Pages
from wardround_clinic.web.visit import Visit

HOURS = (1, 6, 24, 168)

pages = Pages()


@pages.get("/patients", CARERS)
def find(visit: Visit) -> Response:
    with visit.clinic.reading() as db:
        listed, people = visit.listed(db, search_patients(visit.text("q"))), list_accounts(db)
    visit.saw("saw in a list", (patient.id for patient in listed))
    return visit.render("patients.html", patients=listed, people=people)


@pages.get("/patients/new", CARERS)
@pages.get("/patients/{id:id}/edit", CARERS)
def details(visit: Visit) -> Response:
    with visit.clinic.reading() as db:
        patient = get_patient(db, visit.id) if visit.request.path_params else None
        people = list_accounts(db)
    visit.saw("opened patient", [patient.id] if patient else [])
    return visit.render("patient_form.html", patient=patient, people=people)


@pages.post("/patients/new", CARERS, details)
@pages.post("/patients/{id:id}/edit", CARERS, details)
def save(visit: Visit) -> Response:
    saved = save_patient(visit.clinic, visit.user.id, visit.read(PatientForm), visit.request.path_params.get("id"))
    return visit.go(f"/reports/new?patient={saved}" if visit.text("for") == "report" else f"/patients/{saved}")


@pages.get("/patients/{id:id}", CARERS)
def timeline(visit: Visit) -> Response:
    made = select(literal("report").label("kind"), reports.c.id, reports.c.created.label("at"))
    raised = select(literal("alert"), alerts.c.id, alerts.c.raised)
    both = union_all(
        made.where(reports.c.patient_id == visit.id), raised.where(alerts.c.patient_id == visit.id)
    ).subquery()
    with visit.clinic.reading() as db:
        patient, events = get_patient(db, visit.id), visit.listed(db, select(both).order_by(both.c.at.desc()))
        rows = {
            (kind, row.id): row
            for kind, table in (("report", reports), ("alert", alerts))
            for row in db.execute(select(table).where(table.c.id.in_([one.id for one in events if one.kind == kind])))
        }
        values = {
            "events": [(event.kind, rows[event.kind, event.id]) for event in events if (event.kind, event.id) in rows],
            "alerts": db.execute(open_alerts().where(alerts.c.patient_id == visit.id)).all(),
            "devices": db.execute(devices.with_wearers()).all(),
            "people": list_accounts(db),
        }
    visit.saw("opened patient", [patient.id])
    return visit.render("patient.html", patient=patient, **values)


@pages.get("/patients/{id:id}/vitals", CARERS)
def vitals(visit: Visit) -> Response:
    now, hours = visit.clinic.now(), next((one for one in HOURS if one == visit.number("hours")), 6)
    start, charts = now - hours * 3600, {}
    with visit.clinic.reading() as db:
        patient, trends = get_patient(db, visit.id), load_trends(db, visit.id)
        for name, points in summarise(db, visit.id, start, hours).items():
            if not SIGNS[name].words:
                charts[name] = chart(points, start, now, (now - start) / 6, 2 * abs(MARGINS.get(name, 10)))
    visit.saw("opened patient", [patient.id])
    scale = news2_scale(patient, now)
    values = {"scale": scale, "score": early_warning(trends, scale, now), "hours": hours, "current": now - CURRENT}
    return visit.render("vitals.html", patient=patient, trends=trends, charts=charts, periods=HOURS, **values)


@pages.post("/patients/{id:id}/attach", CARERS, timeline)
def attach(visit: Visit) -> Response:
    devices.attach(visit.clinic, visit.user.id, visit.id, visit.read(devices.Attaching))
    return visit.go(f"/patients/{visit.id}")


@pages.post("/patients/{id:id}/detach", CARERS, timeline)
def detach(visit: Visit) -> Response:
    devices.detach(visit.clinic, visit.user.id, visit.id, visit.read(devices.Attaching).device_id)
    return visit.go(f"/patients/{visit.id}")


@pages.get("/patients/{id:id}/export", ADMINISTRATORS)
def export(visit: Visit) -> Response:
    with visit.clinic.reading() as db:
        get_patient(db, visit.id)
    visit.saw("exported patient", [visit.id])
    return visit.download(f"patient-{visit.id}.zip", "application/zip", partial(export_patient, visit.clinic, visit.id))


@pages.get("/patients/{id:id}/erase", ADMINISTRATORS)
def erasure(visit: Visit) -> Response:
    with visit.clinic.reading() as db:
        patient = get_patient(db, visit.id)
    visit.saw("opened patient", [patient.id])
    return visit.render("erase.html", patient=patient)


@pages.post("/patients/{id:id}/erase", ADMINISTRATORS, erasure)
def erase(visit: Visit) -> Response:
    erase_patient(visit.clinic, visit.user.id, visit.id, visit.text("number"))
    return visit.go("/patients?done=erased")

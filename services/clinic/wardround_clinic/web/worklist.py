"""The live list of open alerts."""

from sqlalchemy import func, select
from starlette.responses import Response

from wardround_clinic.accounts import CARERS, list_accounts
from wardround_clinic.alerts import worklist
from wardround_clinic.tables import alerts, patients
from wardround_clinic.web.routes import Pages
from wardround_clinic.web.visit import Visit

pages = Pages()


@pages.get("/", CARERS)
def open_alerts(visit: Visit) -> Response:
    query = worklist.open_alerts()
    if visit.text("whose") == "mine":
        query = query.where(patients.c.clinician_id == visit.user.id)
    with visit.clinic.reading() as db:
        figures = query.with_only_columns(
            func.count(), func.count(alerts.c.acknowledger_id), func.max(alerts.c.changed)
        )
        total, taken, changed = db.execute(figures.order_by(None)).one()
        stamp = f"{total}-{taken}-{changed}"
        if visit.text("poll") == stamp:
            return Response(status_code=204)
        listed, people = visit.listed(db, query), list_accounts(db)
    visit.saw("saw on the worklist", (alert.patient_id for alert in listed))
    return visit.render("worklist.html", alerts=listed, people=people, total=total, fresh=total - taken, stamp=stamp)


@pages.get("/alerts/count", CARERS)
def count(visit: Visit) -> Response:
    with visit.clinic.reading() as db:
        fresh = db.scalar(select(func.count()).where(worklist.OPEN, alerts.c.acknowledger_id.is_(None)))
    return visit.render("count.html", fresh=fresh)


@pages.post("/alerts/{id:id}/acknowledge", CARERS)
def acknowledge(visit: Visit) -> Response:
    worklist.acknowledge(visit.clinic, visit.user.id, visit.id, visit.number("level") or 0)
    return _back(visit)


@pages.post("/alerts/{id:id}/close", CARERS)
def close(visit: Visit) -> Response:
    # An alert that has escalated since the page was drawn stays open.
    seen = (alerts.c.id == visit.id) & (alerts.c.level <= (visit.number("level") or 0))
    with visit.clinic.writing() as db:
        worklist.close_alerts(visit.clinic, db, seen, visit.user.id)
    return _back(visit)


def _back(visit: Visit) -> Response:
    if patient := visit.number("patient"):
        return visit.go(f"/patients/{patient}")
    return visit.go("/?whose=mine" if visit.text("whose") == "mine" else "/")

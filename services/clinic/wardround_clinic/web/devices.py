"""The page for devices and for the links to other systems. It names no patient, so technicians may see it."""

from starlette.responses import Response

from wardround_clinic.accounts import Role
from wardround_clinic.alerts.outbox import backlog
from wardround_clinic.vitals import devices
from wardround_clinic.web.routes import Pages
from wardround_clinic.web.visit import Visit

KEEPERS: tuple[Role, ...] = ("technician", "administrator")

pages = Pages()


@pages.get("/devices", KEEPERS)
def overview(visit: Visit, issued: tuple[str, str] | None = None) -> Response:
    with visit.clinic.reading() as db:
        listed = visit.listed(db, devices.with_wearers())
        return visit.render("devices.html", devices=listed, backlog=backlog(db), issued=issued)


@pages.post("/devices", KEEPERS, overview)
def add(visit: Visit) -> Response:
    device = visit.read(devices.NewDevice)
    return overview(visit, (device.name, devices.add_device(visit.clinic, device)[1]))


@pages.post("/devices/{id:id}/key", KEEPERS)
def replace_key(visit: Visit) -> Response:
    return overview(visit, devices.replace_key(visit.clinic, visit.id))


@pages.post("/devices/{id:id}/revoke", KEEPERS)
def revoke(visit: Visit) -> Response:
    devices.replace_key(visit.clinic, visit.id, revoke=True)
    return visit.go("/devices?done=saved")

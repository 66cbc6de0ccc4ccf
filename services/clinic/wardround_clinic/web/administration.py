"""An administrator's pages: accounts, the record of access, and settings."""

from typing import IO

from starlette.responses import Response

from wardround_clinic import access, accounts, sessions
from wardround_clinic.export import access_rows, write_csv
from wardround_clinic.preferences import Preferences, load_preferences, save_preferences
from wardround_clinic.web.routes import ADMINISTRATORS, Pages
from wardround_clinic.web.visit import Visit

pages = Pages()


@pages.get("/admin/accounts", ADMINISTRATORS)
def people(visit: Visit, issued: tuple[str, str] | None = None) -> Response:
    with visit.clinic.reading() as db:
        return visit.render("accounts.html", people=accounts.list_accounts(db), issued=issued)


@pages.post("/admin/accounts", ADMINISTRATORS, people)
def add(visit: Visit) -> Response:
    account = visit.read(accounts.NewAccount)
    return people(visit, (account.name, accounts.add_account(visit.clinic, account)))


@pages.post("/admin/accounts/{id:id}", ADMINISTRATORS, people)
def change(visit: Visit) -> Response:
    accounts.change_account(visit.clinic, visit.id, visit.read(accounts.AccountChange))
    return visit.go("/admin/accounts?done=saved")


@pages.post("/admin/accounts/reset", ADMINISTRATORS, people)
def reset(visit: Visit) -> Response:
    name = visit.read(accounts.NewAccount).name
    password = accounts.reset_password(visit.clinic, name)
    sessions.forgive(visit.clinic, name)
    return people(visit, (name, password))


@pages.get("/admin/access", ADMINISTRATORS)
def record(visit: Visit) -> Response:
    with visit.clinic.reading() as db:
        entries = visit.listed(db, access.entries(visit.number("patient"), visit.number("user")))
        return visit.render("access.html", entries=entries, people=accounts.list_accounts(db))


@pages.get("/admin/access.csv", ADMINISTRATORS)
def record_file(visit: Visit) -> Response:
    query = access.entries(visit.number("patient"), visit.number("user")).execution_options(yield_per=5000)

    def write(file: IO[bytes]) -> None:
        with visit.clinic.reading() as db:
            write_csv(file, access_rows(db.execute(query)))

    return visit.download("access.csv", "text/csv", write)


@pages.get("/admin/settings", ADMINISTRATORS)
def settings(visit: Visit) -> Response:
    with visit.clinic.reading() as db:
        return visit.render("settings.html", preferences=load_preferences(db))


@pages.post("/admin/settings", ADMINISTRATORS, settings)
def save(visit: Visit) -> Response:
    with visit.clinic.writing() as db:
        save_preferences(db, visit.read(Preferences))
    return visit.go("/admin/settings?done=saved")

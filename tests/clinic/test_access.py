import csv
import io
import re
import zipfile

import pytest

from tests import bundles
from tests.clinic.ward import ILL, Person, words
from wardround_clinic.web.app import PAGES

# Written out, and not read from the routes, so that a route which changes its roles fails here.
OPEN = ("/sign-in", "/setup")
OWN = ("/account", "/sign-out")
ADMINISTRATION = re.compile(r"/admin|/learning|.*/(export|erase)$")
MARKUP = """=1+1 <img src=x onerror=alert(1)>"'{{7*7}};=2+2"""


@pytest.fixture(scope="module")
def report(clinic):
    patient = clinic.admin.add_patient("SECRET-1", name="Secret name")
    clinic.admin.add_device("monitor", patient)
    return clinic.admin.report(patient, bundles.xray(True))


def allowed(role, path):
    if path in OPEN or (role and path in OWN):
        return True
    if ADMINISTRATION.match(path) or role is None:
        return False
    return path.startswith("/devices") == (role == "technician")


@pytest.mark.parametrize("role", [None, "technician", "clinician"])
def test_every_route_is_open_to_exactly_its_roles(clinic, report, role):
    person = clinic.admin.add_colleague(role, role) if role else Person(clinic.url)
    for page in sorted(PAGES, key=lambda page: page.path == "/sign-out"):
        # A form that is let through names a thing that does not exist, and so changes nothing.
        path = page.path.replace("{id:id}", "999" if page.method == "POST" and allowed(role, page.path) else "1")
        form = {"csrf": person.csrf} if page.method == "POST" else None
        response = person.request(page.method, path, data=form, follow_redirects=False)
        target = response.headers.get("location", "")
        if allowed(role, page.path):
            assert response.status_code < 500, page
            assert "Your role" not in response.text, page
            assert not target.startswith("/sign-in") or page.path == "/sign-out", page
        elif role is None:
            assert target.startswith("/sign-in"), page
        else:
            assert response.status_code == 403 or (page.path, target) == ("/", "/devices"), page
        if role != "clinician":
            assert b"secret" not in response.content.lower(), page
            assert not response.headers.get("content-type", "").startswith("image"), page


def test_a_device_key_opens_no_page_and_a_session_sends_no_reading(clinic, report):
    device = Person(clinic.url, headers={"authorization": f"Bearer {clinic.admin.add_device('spare')}"})
    assert device.get(f"/reports/{report}/picture").url.path == "/sign-in"
    assert clinic.admin.post("/api/v1/vitals", json=ILL).status_code == 401


def test_every_form_needs_the_token_of_its_own_session(clinic, report):
    tokens = ({}, {"csrf": Person(clinic.url).csrf})
    for path in (page.path.replace("{id:id}", "1") for page in PAGES if page.method == "POST"):
        assert [clinic.admin.post(path, data=token).status_code for token in tokens] == [403, 403], path
    foreign = {"sec-fetch-site": "cross-site"}
    assert clinic.admin.post("/sign-out", data={"csrf": clinic.admin.csrf}, headers=foreign).status_code == 403


def test_every_answer_has_a_strict_policy_and_none_about_patients_is_cached(clinic, report):
    for path in ("/", f"/reports/{report}/picture", "/nowhere", "/reports/99999999999999999999", "/static/clinic.css"):
        headers = clinic.admin.get(path).headers
        assert headers["content-security-policy"].startswith("default-src 'none'")
        assert "unsafe-" not in headers["content-security-policy"]
        assert (headers["cache-control"] == "no-store") != path.startswith("/static")
    cookie = Person(clinic.url).get("/sign-in").headers["set-cookie"].lower()
    assert "httponly" in cookie
    assert "samesite=lax" in cookie


def test_who_saw_which_patient_is_recorded(clinic, report):
    reader = clinic.admin.add_colleague("reader")
    for path in ("/patients/1", f"/reports/{report}/picture", f"/reports/{report}/picture", "/reports?q=secret"):
        reader.get(path)
    rows = csv.DictReader(io.StringIO(clinic.admin.get("/admin/access.csv?patient=1").text))
    seen = [(row["action"], row["record_number"]) for row in rows if row["user"] == "reader"]
    actions = ["saw in a list", f"opened report {report}", "opened patient", "saw on the worklist"]
    assert seen == [(action, "SECRET-1") for action in actions]


def test_markup_quotes_and_formulas_stay_text_in_pages_headers_and_csv(clinic, report):
    writer = clinic.admin.add_colleague("-writer", full_name=MARKUP)
    patient = writer.add_patient(f"@{MARKUP}", name=f"{MARKUP}\r\nx-injected: 1")
    made = [writer.report(patient, bundles.xray(True), notes=MARKUP, body_site=MARKUP) for _ in range(2)]
    clinic.admin.vitals(clinic.admin.add_device("markup", patient), ILL)
    paths = ["/", "/patients", "/reports", "/admin/accounts", "/admin/access", f"/reports/new?patient={patient}"]
    paths += [f"/patients/{patient}{rest}" for rest in ("", "/erase")]
    paths += [f"/reports/{made[0]}", f"/reports/compare?report={made[0]}&report={made[1]}"]
    for response in (
        *map(clinic.admin.get, paths),
        writer.submit("/patients/new", name="a", number=f"@{MARKUP}", born="1950-01-01"),
    ):
        assert MARKUP in words(response), response.url
        assert "<img src=x" not in response.text, response.url
    for path in (f"/patients/{patient}/edit", "/patients", "/reports", "/reports/new?patient=1&"):
        assert (
            "<img src=x" not in clinic.admin.get(f"{path}{'?' * ('?' not in path)}q={MARKUP}&body_site={MARKUP}").text
        )
    assert f"Report {made[0]}" in words(clinic.admin.get("/reports", params={"q": MARKUP}))

    export = clinic.admin.get(f"/patients/{patient}/export")
    assert export.headers["content-disposition"] == f'attachment; filename="patient-{patient}.zip"'
    archive = zipfile.ZipFile(io.BytesIO(export.content))
    tables = [archive.read(name) for name in archive.namelist() if name.endswith(".csv")]
    for table in (*tables, clinic.admin.get("/admin/access.csv").content):
        cells = [cell for row in csv.reader(io.StringIO(table.decode("utf-8-sig"))) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert next(csv.DictReader(io.StringIO(archive.read("reports.csv").decode("utf-8-sig"))))["notes"] == f"'{MARKUP}"


def test_forms_name_what_is_wrong_and_keep_what_was_typed(clinic, report):
    for fields, cause in (
        ({"name": " "}, "Name is needed"),
        ({"name": "n" * 201}, "at most 200"),
        ({"born": "01/02/1950"}, "year first"),
        ({"born": "2999-01-01"}, "within the last 130 years"),
        ({"number": "secret-1"}, "already has the record number"),
        ({"clinician_id": 999}, "Treating clinician must be"),
    ):
        response = clinic.admin.submit(
            "/patients/new", **{"name": "a", "number": "KEPT", "born": "1950-01-01"} | fields
        )
        assert 400 <= response.status_code < 500
        assert cause in words(response)
        assert f'value="{fields.get("number", "KEPT")}"' in response.text
    assert clinic.admin.submit("/patients/new", name="n" * 2**21).status_code == 413

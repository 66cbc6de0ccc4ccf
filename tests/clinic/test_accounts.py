import pytest
from sqlalchemy import select

from tests.clinic.ward import PASSWORD, Person, shown_once, ward, words
from wardround_clinic.accounts import setup_token
from wardround_clinic.tables import users


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    with ward(tmp_path_factory.mktemp("home")) as here:
        yield here


def signed_in(person):
    return person.get("/account").url.path == "/account"


def sign_in(clinic, name="admin", password=PASSWORD, **fields):
    person = Person(clinic.url)
    return person, person.submit("/sign-in", name=name, password=password, **fields)


def test_the_first_administrator_needs_the_token_which_works_once(tmp_path):
    with ward(tmp_path, set_up=False) as here:
        visitor, token = here.admin, setup_token(here.clinic)
        assert "Setup token" in visitor.reads("/patients")
        assert visitor.get("/healthz").json() == {"live": True}
        assert visitor.get("/readyz").json() == {"ready": True}
        form = {"name": "admin", "password": PASSWORD, "again": PASSWORD}
        assert visitor.submit("/setup", token="", **form).status_code == 403
        assert "12 to" in words(visitor.submit("/setup", token=token, **form | {"password": "a", "again": "a"}))
        assert "differ" in words(visitor.submit("/setup", token=token, **form | {"again": "another password"}))
        before = visitor.cookies["wardround"]
        assert signed_in(visitor.set_up(token))
        assert visitor.cookies["wardround"] != before

        second = Person(here.url)
        assert "Setup token" not in second.reads("/")
        assert second.submit("/setup", token=token, **form | {"name": "another"}).status_code == 403
        assert [row.password[:10] for row in here.rows(select(users))] == ["$argon2id$"]
        assert not (tmp_path / "clinic" / "setup-token").exists()


@pytest.mark.parametrize("name", ["throttled", "nobody"])
def test_guesses_are_throttled_alike_whether_or_not_the_account_exists(clinic, name):
    if name != "nobody":
        clinic.admin.add_colleague(name)
    assert [sign_in(clinic, name, "wrong")[1].status_code for _ in range(6)] == [401] * 5 + [429]
    assert "Try again in 15 min" in words(sign_in(clinic, name.upper())[1])
    clinic.ahead += 15 * 60
    assert signed_in(sign_in(clinic, name)[0]) == (name != "nobody")
    assert signed_in(clinic.admin)


def test_a_new_account_must_change_its_password_before_anything_else(clinic):
    temporary = shown_once(clinic.admin.do("/admin/accounts", name="New.Nurse"))
    person, _ = sign_in(clinic, "new.nurse", temporary)
    assert person.get("/patients").url.path == "/account"
    elsewhere, _ = sign_in(clinic, "new.nurse", temporary)
    person.do("/account", current=temporary, password=PASSWORD, again=PASSWORD)
    assert person.get("/patients").url.path == "/patients"
    assert not signed_in(elsewhere)


def test_disabling_an_account_ends_its_sessions_but_the_last_administrator_stays(clinic):
    leaver = clinic.admin.add_colleague("leaver")
    ids = {row.name: row.id for row in clinic.rows(select(users))}
    clinic.admin.do(f"/admin/accounts/{ids['leaver']}", role="clinician")
    assert not signed_in(leaver)
    assert sign_in(clinic, "leaver")[1].status_code == 401
    refusal = clinic.admin.submit(f"/admin/accounts/{ids['admin']}", role="clinician", enabled="on")
    assert "must keep one administrator" in words(refusal)
    assert clinic.admin.get("/admin/accounts").status_code == 200


def test_sign_in_returns_to_a_page_of_this_site_only(clinic):
    person = Person(clinic.url)
    for target, location in (("/reports?q=a", "/reports?q=a"), ("//other.invalid", "/"), ("/\\other.invalid", "/")):
        form = {"csrf": person.csrf, "name": "admin", "password": PASSWORD, "next": target}
        assert person.post("/sign-in", data=form, follow_redirects=False).headers["location"] == location


def test_a_cookie_is_worthless_after_signing_out(clinic):
    person, _ = sign_in(clinic)
    copy = Person(clinic.url, cookies={"wardround": person.cookies["wardround"]})
    assert signed_in(copy)
    person.do("/sign-out")
    assert not signed_in(copy)


def test_sessions_end_when_idle_though_the_page_polls_and_after_twelve_hours_in_any_case(tmp_path):
    with ward(tmp_path) as here:
        here.ahead += 20 * 60
        assert here.admin.get("/?poll=0").url.path == "/"
        here.ahead += 20 * 60
        assert here.admin.get("/?poll=0", headers={"hx-request": "true"}).headers["hx-redirect"] == "/sign-in"

        busy, _ = sign_in(here)
        lasted = []
        for _ in range(26):
            here.ahead += 29 * 60
            lasted.append(signed_in(busy))
        assert lasted == [True] * 24 + [False] * 2

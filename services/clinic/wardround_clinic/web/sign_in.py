"""The pages for setting up, signing in and out, and changing one's own password."""

import re

from starlette.responses import Response

from wardround.errors import InputError, UnauthenticatedError
from wardround_clinic import accounts, sessions
from wardround_clinic.accounts import ROLES, NewAccount, User
from wardround_clinic.web.routes import ANYBODY, Pages
from wardround_clinic.web.visit import Visit

pages = Pages()


@pages.get("/sign-in", ANYBODY)
def door(visit: Visit) -> Response:
    if visit.account and not visit.error:
        return visit.go("/")
    return visit.render("sign_in.html" if accounts.is_set_up(visit.clinic) else "setup.html")


@pages.post("/setup", ANYBODY, door)
def set_up(visit: Visit) -> Response:
    return _enter(
        visit, accounts.set_up(visit.clinic, visit.text("token"), visit.read(NewAccount), _new_password(visit))
    )


@pages.post("/sign-in", ANYBODY, door)
def sign_in(visit: Visit) -> Response:
    return _enter(
        visit, sessions.check_password(visit.clinic, visit.text("name"), visit.text("password"), _address(visit))
    )


@pages.post("/sign-out", ROLES)
def sign_out(visit: Visit) -> Response:
    sessions.end_session(visit.clinic, visit.token)
    return visit.go("/sign-in")


@pages.get("/account", ROLES)
def account(visit: Visit) -> Response:
    return visit.render("account.html")


@pages.post("/account", ROLES, account)
def change_password(visit: Visit) -> Response:
    password = _new_password(visit)
    if password == visit.text("current"):
        raise InputError("The new password must differ from the current one")
    try:
        sessions.check_password(visit.clinic, visit.user.name, visit.text("current"), _address(visit))
    except UnauthenticatedError:
        raise InputError("The current password is wrong") from None
    accounts.set_password(visit.clinic, visit.user.name, password)
    visit.token = sessions.begin_session(visit.clinic, visit.user)
    return visit.go("/" if visit.user.temporary else "/account?done=saved")


def _enter(visit: Visit, user: User) -> Response:
    sessions.end_session(visit.clinic, visit.token)
    visit.token = sessions.begin_session(visit.clinic, user)
    # Only a path on this site: browsers take // and /\ for another host.
    return visit.go(visit.text("next") if re.fullmatch(r"/[a-z][!-~]{0,2000}", visit.text("next")) else "/")


def _new_password(visit: Visit) -> str:
    if visit.text("password") != visit.text("again"):
        raise InputError("The two passwords differ")
    return visit.text("password")


def _address(visit: Visit) -> str:
    return visit.request.client.host if visit.request.client else ""

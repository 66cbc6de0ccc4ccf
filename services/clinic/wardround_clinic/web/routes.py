"""The one door to every page: the session, then the role, then the form and its CSRF token, and only then the page."""

import hmac
import secrets
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.convertors import IntegerConvertor, register_url_convertor
from starlette.datastructures import FormData
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import Response

from wardround.errors import ForbiddenError, InputError, WardroundError
from wardround.web.bodies import chunks, too_large
from wardround_clinic.accounts import Role
from wardround_clinic.clinic import Clinic
from wardround_clinic.sessions import session_user
from wardround_clinic.web.visit import Visit, cookie_name

MAX_FORM = 2**20
MAX_UPLOAD = 192 * 2**20
ANYBODY: tuple[Role, ...] = ()
ADMINISTRATORS: tuple[Role, ...] = ("administrator",)

Handler = Callable[[Visit], Response]
H = TypeVar("H", bound=Handler)


class _Id(IntegerConvertor):
    regex = "[1-9][0-9]{0,8}"


register_url_convertor("id", _Id())


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    roles: Sequence[Role]
    handler: Handler
    again: Handler | None
    """The page that holds the form, shown again with the cause if the form is refused."""
    limit: int

    async def answer(self, clinic: Clinic, request: Request) -> Response:
        token = request.cookies.get(cookie_name(clinic, request), "")
        visit = Visit(clinic, request, token or secrets.token_urlsafe(32))
        if token:
            visit.account = await run_in_threadpool(session_user, clinic, token, not visit.polling)
        try:
            response = self._turn_away(visit) or await self._serve(visit)
        except WardroundError as error:
            visit.error = error
            response = await run_in_threadpool(visit.render, "error.html")
        finally:
            await visit.form.close()
        if visit.token != token:
            visit.set_cookie(response)
        return response

    def _turn_away(self, visit: Visit) -> Response | None:
        if not self.roles:
            return None
        if visit.account is None:
            return visit.to_sign_in()
        if visit.account.temporary and self.path not in ("/account", "/sign-out"):
            return visit.go("/account")
        if visit.account.role not in self.roles:
            if self.path == "/":
                return visit.go("/devices")
            raise ForbiddenError("Your role does not allow this")
        return None

    async def _serve(self, visit: Visit) -> Response:
        if self.method == "POST":
            if visit.request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
                raise ForbiddenError("This form came from another site")
            visit.form = await _form(visit.request, self.limit)
            if not hmac.compare_digest(visit.fields.get("csrf", "").encode(), visit.csrf.encode()):
                raise ForbiddenError("This form has expired. Go back, reload the page and try again")
        try:
            return await run_in_threadpool(self.handler, visit)
        except WardroundError as error:
            if self.again is None:
                raise
            visit.error = error
            return await run_in_threadpool(self.again, visit)


class Pages(list[Page]):
    """A module's pages. There is no way to add one without saying who may see it."""

    def get(self, path: str, roles: Sequence[Role]) -> Callable[[H], H]:
        return self._adder("GET", path, roles, None, 0)

    def post(
        self, path: str, roles: Sequence[Role], again: Handler | None = None, limit: int = MAX_FORM
    ) -> Callable[[H], H]:
        return self._adder("POST", path, roles, again, limit)

    def _adder(
        self, method: str, path: str, roles: Sequence[Role], again: Handler | None, limit: int
    ) -> Callable[[H], H]:
        def add(handler: H) -> H:
            self.append(Page(method, path, roles, handler, again, limit))
            return handler

        return add


async def _form(request: Request, limit: int) -> FormData:
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit)

    async def body() -> AsyncGenerator[bytes, None]:
        async for chunk in chunks(request.receive, limit):
            if chunk:
                yield chunk
        yield b""

    try:
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            return await MultiPartParser(request.headers, body(), max_files=1, max_fields=5000).parse()
        return await FormParser(request.headers, body()).parse()
    except (MultiPartException, ValueError) as error:
        raise InputError(f"The form cannot be read: {error}") from None

"""One request for a page: who asks, what they sent, and the ways to answer."""

import hmac
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO
from urllib.parse import urlencode

from sqlalchemy import Connection
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse

from wardround.errors import WardroundError
from wardround_clinic import access
from wardround_clinic.accounts import User
from wardround_clinic.clinic import Clinic
from wardround_clinic.forms import F, read_form
from wardround_clinic.tables import AnyRow, AnySelect
from wardround_clinic.web.rendering import templates

PAGE_SIZE = 25


def cookie_name(clinic: Clinic, request: Request) -> str:
    """Browsers let no other host, and no page without TLS, set a cookie that has the prefix."""
    secure = clinic.settings.secure_cookies or request.scope["scheme"] == "https"
    return "__Host-wardround" if secure else "wardround"


@dataclass
class Visit:
    clinic: Clinic
    request: Request
    token: str
    """The cookie. Before sign-in it is no session, and only anchors the CSRF token."""
    account: User | None = None
    form: FormData = field(default_factory=FormData)
    error: WardroundError | None = None
    more: bool = False
    """The list on this page goes on."""

    @property
    def user(self) -> User:
        assert self.account
        return self.account

    @property
    def csrf(self) -> str:
        return hmac.new(self.token.encode(), b"csrf", "sha256").hexdigest()

    @property
    def polling(self) -> bool:
        return "poll" in self.request.query_params

    @property
    def fields(self) -> dict[str, str]:
        return {name: value for name, value in self.form.items() if isinstance(value, str)}

    @property
    def id(self) -> int:
        return int(self.request.path_params["id"])

    @property
    def page(self) -> int:
        return self.number("page") or 1

    def text(self, name: str) -> str:
        """From the form, or else from the address."""
        value = self.form.get(name, self.request.query_params.get(name, ""))
        return value if isinstance(value, str) else ""

    def number(self, name: str) -> int | None:
        text = self.text(name)
        return int(text) if text.isdecimal() and len(text) < 10 else None

    def read(self, kind: type[F]) -> F:
        return read_form(kind, self.fields)

    def listed(self, db: Connection, query: AnySelect) -> Sequence[AnyRow]:
        rows = db.execute(query.limit(PAGE_SIZE + 1).offset((self.page - 1) * PAGE_SIZE)).all()
        self.more = len(rows) > PAGE_SIZE
        return rows[:PAGE_SIZE]

    def link(self, **changes: object) -> str:
        """This page's address, with some of its parameters changed."""
        kept = {name: value for name, value in self.request.query_params.items() if name not in ("done", "poll")}
        return f"{self.request.scope['path']}?{urlencode(kept | changes)}"

    def saw(self, action: str, patient_ids: Iterable[int]) -> None:
        access.record_look(self.clinic, self.user.id, action, patient_ids)

    def render(self, template: str, **values: object) -> Response:
        text = templates.get_template(template).render(visit=self, now=self.clinic.now(), **values)
        return HTMLResponse(text, self.error.http_status if self.error else 200)

    def go(self, path: str) -> Response:
        if "hx-request" in self.request.headers:
            return Response(status_code=204, headers={"hx-redirect": path})
        return Response(status_code=303, headers={"location": path})

    def to_sign_in(self) -> Response:
        path, query = self.request.scope["path"], self.request.scope["query_string"].decode("latin-1")
        if self.request.method != "GET" or path == "/" or "hx-request" in self.request.headers:
            return self.go("/sign-in")
        return self.go(f"/sign-in?{urlencode({'next': f'{path}?{query}' if query else path})}")

    def set_cookie(self, response: Response) -> None:
        name = cookie_name(self.clinic, self.request)
        response.set_cookie(name, self.token, secure=name.startswith("__Host-"), httponly=True, samesite="lax")

    def download(self, name: str, media_type: str, write: Callable[[IO[bytes]], None]) -> Response:
        """The file is finished before any of it is sent, so a failure never looks like a short file."""
        file = tempfile.TemporaryFile(dir=self.clinic.settings.folder)  # noqa: SIM115 (closed once it is sent)
        write(file)

        def pieces() -> Iterator[bytes]:
            with file:
                file.seek(0)
                yield from iter(lambda: file.read(2**20), b"")

        headers = {"content-disposition": f'attachment; filename="{name}"', "content-length": str(file.tell())}
        return StreamingResponse(pieces(), headers=headers, media_type=media_type)

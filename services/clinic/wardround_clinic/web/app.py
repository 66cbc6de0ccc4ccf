"""The ASGI application: every route, and the headers that every answer carries."""

import asyncio
from functools import partial
from pathlib import Path

import orjson
import structlog
from sqlalchemy import select
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wardround.errors import NotFoundError, UnauthenticatedError, WardroundError
from wardround.web.bodies import chunks
from wardround.web.problems import problem_response
from wardround_clinic.accounts import ROLES
from wardround_clinic.clinic import Clinic, describe
from wardround_clinic.vitals.formats import MAX_BYTES, decode
from wardround_clinic.vitals.inbox import Inbox
from wardround_clinic.web import administration, devices, learning, patients, reports, sign_in, worklist
from wardround_clinic.web.routes import Page
from wardround_clinic.web.visit import Visit

PAGES = [
    page
    for module in (sign_in, worklist, patients, reports, devices, learning, administration)
    for page in module.pages
]
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
}

log = structlog.get_logger()


def application(clinic: Clinic, inbox: Inbox) -> ASGIApp:
    def missing(_: Visit) -> Response:
        raise NotFoundError("There is no such page")

    def ready(_: Request) -> Response:
        with clinic.reading() as db:
            db.execute(select(1))
        return JSONResponse({"ready": True})

    async def live(_: Request) -> Response:
        return JSONResponse({"live": True})

    async def failed(_: Request, error: Exception) -> Response:
        return PlainTextResponse(
            "The clinic could not do that. Try again, and tell an administrator if it goes on.", 500
        )

    pages = [*PAGES, Page("GET", "/{rest:path}", ROLES, missing, None, 0)]
    routes = [
        Route("/api/v1/vitals", partial(_vitals, inbox), methods=["POST"]),
        Route("/healthz", live),
        Route("/readyz", ready),
        Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
        *(Route(page.path, partial(page.answer, clinic), methods=[page.method]) for page in pages),
    ]
    app = Starlette(routes=routes, exception_handlers={Exception: failed})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        await _guarded(app, scope, receive, send)

    return guarded


async def _guarded(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    async def with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
            MutableHeaders(scope=message).update(HEADERS | {"cache-control": caching})
        await send(message)

    try:
        await app(scope, receive, with_headers)
    except ClientDisconnect:
        pass
    except Exception as error:  # noqa: BLE001 (the server would log its message, which can quote a patient's data)
        log.error("a request failed", cause=describe(error))


async def _vitals(inbox: Inbox, request: Request) -> Response:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    try:
        if scheme.lower() != "bearer":
            raise UnauthenticatedError("send the device's key as `Authorization: Bearer KEY`")
        if not inbox.knows(key):
            await run_in_threadpool(inbox.admit, key)
        body = b"".join([chunk async for chunk in chunks(request.receive, MAX_BYTES)])
        if len(body) < 2**14:
            stored = inbox.submit(key, decode(body))
        else:
            stored = await run_in_threadpool(lambda: inbox.submit(key, decode(body)))
        receipt = await asyncio.wrap_future(stored)
    except WardroundError as error:
        return problem_response(error)
    return Response(orjson.dumps(receipt), receipt.status, media_type="application/json")

"""What needs no key: health, metrics and the API's description."""

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import RedirectResponse, Response

from wardround.errors import UnavailableError
from wardround_inference.rest.exchange import Exchange, endpoint, json_response


async def health(_exchange: Exchange) -> Response:
    return json_response({"status": "ok"})


async def readiness(exchange: Exchange) -> Response:
    if not exchange.handler.ready:
        raise UnavailableError("no model can answer yet, or the service is stopping")
    return json_response({"status": "ready"})


async def metrics(exchange: Exchange) -> Response:
    exchange.handler.later.run()
    return Response(exchange.handler.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def openapi(exchange: Exchange) -> Response:
    from wardround_inference.rest.openapi import document

    return json_response(document(exchange.handler.keys.required))


async def docs(_exchange: Exchange) -> Response:
    from fastapi.openapi.docs import get_swagger_ui_html

    return get_swagger_ui_html(openapi_url="openapi.json", title="Wardround", swagger_favicon_url="data:,")


async def root(_exchange: Exchange) -> Response:
    return RedirectResponse("docs")


ENDPOINTS = [
    endpoint("GET", path, answer, public=True)
    for path, answer in {
        "/healthz": health,
        "/readyz": readiness,
        "/metrics": metrics,
        r"/openapi\.json": openapi,
        "/docs": docs,
        "/": root,
    }.items()
]

"""What needs no key: health, metrics and the API's description."""

from importlib.resources import files

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import FileResponse, RedirectResponse, Response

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

    return json_response(document(exchange.handler.keys.needed_by == "everyone"))


async def docs(_exchange: Exchange) -> Response:
    from fastapi.openapi.docs import get_swagger_ui_html

    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="Wardround",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )


async def docs_asset(exchange: Exchange) -> Response:
    """Served from here, since people type keys and choose patients' files on that page."""
    return FileResponse(str(files("fastapi_offline") / "static" / exchange.path["file"]))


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
        r"/docs/(?P<file>swagger-ui(-bundle\.js|\.css))": docs_asset,
        "/": root,
    }.items()
]

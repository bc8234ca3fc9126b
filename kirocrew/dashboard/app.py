"""The aiohttp application: every route behind the same checks, and every error in the same form."""

import functools
from collections.abc import Awaitable, Callable
from types import ModuleType

from aiohttp import hdrs, web

from kirocrew import discovery
from kirocrew.dashboard import pages, routes
from kirocrew.dashboard.pages.errors import error_page
from kirocrew.dashboard.serving import access, idempotency, refusals
from kirocrew.dashboard.serving.answers import json_response
from kirocrew.dashboard.serving.call import Call, dispatch
from kirocrew.dashboard.serving.table import ROUTES, Route
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.log import log
from kirocrew.rates import LIMITED
from kirocrew.store.files import storage_error

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_HTTP_CODES = {404: Code.NOT_FOUND, 405: Code.METHOD_NOT_ALLOWED, 413: Code.BODY_TOO_LARGE}
_SAFE_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


@functools.cache
def modules() -> list[ModuleType]:
    return [idempotency, *discovery.modules_in(routes, pages)]


def all_routes() -> list[Route]:
    return discovery.declared(Route, modules())


def make_app(gateway: Gateway) -> web.Application:
    """Also attaches the features to the gateway, so it comes before `Gateway.recover`."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            access.check_place(gateway, request)
            if request.match_info.http_exception:
                access.identify(gateway, request)  # Which routes exist is nothing for a stranger.
            return await handler(request)
        except Exception as error:  # noqa: BLE001 - each becomes a coded answer
            coded = _coded(gateway, request, error)
            if request.writer.output_size and request.transport:
                request.transport.abort()  # An answer has begun, and must not look whole.
            return _error_response(gateway, request, coded)

    app = web.Application(middlewares=[guard])
    app.on_response_prepare.append(_add_safe_headers)
    for module in modules():
        if attach := getattr(module, "attach", None):
            attach(gateway)
    app[ROUTES] = sorted(all_routes(), key=lambda route: route.path)
    # The router tries a chat's paths one by one, and notes are asked for most.
    for route in sorted(app[ROUTES], key=lambda route: not route.path.endswith("/note")):
        app.router.add_route(route.method, route.path, _handler(gateway, route))
    return app


def _handler(gateway: Gateway, route: Route) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        call = Call(gateway, request)
        if route.who is not None:
            if route.method == hdrs.METH_GET:  # Writes are spread by the commit loop.
                await gateway.reading.go_through()
            call.caller = access.identify(gateway, request)
            if call.caller.kind in LIMITED:
                await gateway.rates.admit_request(call.caller)
            access.authorize(gateway, request, route, call.caller)
        return await dispatch(route, call)

    return handle


async def _add_safe_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _SAFE_HEADERS.items():
        response.headers.setdefault(name, value)


def _coded(gateway: Gateway, request: web.Request, error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, web.HTTPClientError):
        allowed = {"Allow": error.headers[hdrs.ALLOW]} if hdrs.ALLOW in error.headers else {}
        return ApiError(_HTTP_CODES.get(error.status, Code.BAD_REQUEST), headers=allowed)
    if isinstance(error, ConnectionError) and (request.transport is None or request.transport.is_closing()):
        return ApiError(Code.BAD_REQUEST, "the client hung up")
    log().error("request_failed", exc_info=error)
    return storage_error(error, gateway.home.store) or ApiError(Code.INTERNAL_ERROR)


def _error_response(gateway: Gateway, request: web.Request, error: ApiError) -> web.Response:
    wants_page = not request.path.startswith(("/api/", "/v1/")) and "text/html" in request.headers.get(hdrs.ACCEPT, "")
    if wants_page:
        response = error_page(gateway, request, error)
    else:
        response = json_response(refusals.error_body(request.path, error), error.code.status)
    response.headers.update(error.headers)
    if error.code is Code.AUTH_REQUIRED:
        response.headers["X-Auth-Required"] = "true"
    return response

"""The tabs of Settings, except Channels."""

from typing import Any

from aiohttp import web
from msgspec import inspect

from kirocrew import tokens
from kirocrew.agents import catalog, model_key
from kirocrew.apps import grants, registry
from kirocrew.chat import slots, spend, views
from kirocrew.dashboard.pages.shell import Paging, render
from kirocrew.dashboard.routes import audit_log
from kirocrew.dashboard.routes.apps import view as app_view
from kirocrew.dashboard.routes.first_run import offers
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.store import Db
from kirocrew.tokens import TokenKind

TOKENS_A_PAGE = 100
RESUME_WINDOWS = 5, 15, 30, 60, 180, 360, 720, 1440

# Each also names those after it in its User-Agent, so the first that is found is the one.
_BROWSERS = {"Edg": "Edge", "OPR": "Opera", "Firefox": "Firefox", "FxiOS": "Firefox", "CriOS": "Chrome"}
_BROWSERS |= {"Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = {"iPhone": "iPhone", "iPad": "iPad", "Android": "Android", "CrOS": "ChromeOS", "Windows": "Windows"}
_SYSTEMS |= {"Mac OS": "macOS", "Linux": "Linux"}


async def _page(call: Call, name: str, **context: Any) -> web.Response:
    return await render(call, f"settings/{name}.html", settings=call.gateway.settings, bounds=_bounds, **context)


def _bounds(section: object, name: str) -> dict[str, object]:
    """A numeric setting's limits, as the attributes of its field."""
    info: Any = inspect.type_info(type(section))
    kind = next(field.type.type for field in info.fields if field.name == name)
    least = 0.01 if kind.ge is None else kind.ge
    return {"min": least, "max": kind.le, "step": 1 if isinstance(kind, inspect.IntType) else "any"}


@route("GET", "/settings", OWNER)
async def general(call: Call) -> web.Response:
    """Automatic resume, the language and the theme."""
    windows = sorted({*RESUME_WINDOWS, call.gateway.settings.dashboard.resume_retry_window_minutes})
    return await _page(call, "general", windows=windows)


@route("GET", "/settings/agents", OWNER)
async def agents(call: Call) -> web.Response:
    """The default agent, the built-in agent's model, and the limits."""
    gateway = call.gateway
    return await _page(
        call,
        "agents",
        agents=catalog.offers(gateway.settings),
        offers=offers(gateway),
        endpoint=model_key.endpoint(gateway.settings.model),
        has_key=bool(model_key.find(gateway.home, gateway.settings.model)),
    )


@route("GET", "/settings/spend", OWNER)
async def spending(call: Call) -> web.Response:
    """The caps on unattended work, and the last day's use."""
    now = call.gateway.clock.now()
    everything = await call.gateway.store.read(_use_since, now - 86_400)
    return await _page(call, "spend", unattended=spend.unattended_today(call.db, now), everything=everything)


def _use_since(db: Db, since: float) -> tuple[int, float, float]:
    sql = "SELECT count(*), total(input_tokens + output_tokens), total(cost) FROM turns WHERE opened_at > ?"
    turns, used_tokens, cost = db.run(sql, since).fetchone()
    return turns, used_tokens, cost


@route("GET", "/settings/access", OWNER)
async def access(call: Call, query: Paging) -> web.Response:
    """Signed-in browsers and tokens."""
    listed = await call.gateway.store.read(_with_access, call.gateway.clock.now(), query.page)
    return await _page(call, "access", current=call.caller.token_id, **listed)


def _with_access(db: Db, now: float, page: int) -> dict[str, object]:
    scripts = tokens.live(db, now, TokenKind.API, TokenKind.NOTE)[(page - 1) * TOKENS_A_PAGE :]
    chats = f"SELECT name, iif(title = '', name, title) FROM slots WHERE {views.LISTED} ORDER BY active_at DESC"
    return {
        "browsers": [(token, _browser_name(token.label)) for token in tokens.live(db, now, TokenKind.BROWSER)],
        "tokens": [(token, token.slot_id and slots.find(db, token.slot_id)) for token in scripts[:TOKENS_A_PAGE]],
        "page": page,
        "more": len(scripts) > TOKENS_A_PAGE,
        "chats": dict(db.run(chats)),
    }


def _browser_name(user_agent: str) -> str:
    found = [next((name for mark, name in known.items() if mark in user_agent), "") for known in (_BROWSERS, _SYSTEMS)]
    return " · ".join(filter(None, found)) or user_agent


@route("GET", "/settings/apps", OWNER)
async def apps(call: Call) -> web.Response:
    """Each app's permissions and last use."""
    views = [app_view(call.gateway, app) for app in registry.listed(call.db)]
    return await _page(call, "apps", apps=[(app, grants.of(app.permissions, app.crons)) for app in views])


@route("GET", "/settings/data", OWNER)
async def data(call: Call) -> web.Response:
    """Export, and how to back up and import."""
    return await _page(call, "data", folder=str(call.gateway.home.path))


@route("GET", "/settings/audit", OWNER)
async def audit(call: Call, query: audit_log.Filter) -> web.Response:
    """The audit log, with its filters."""
    log = await call.gateway.store.read(audit_log.read, query)
    return await _page(call, "audit", log=log, wanted=query, events=_events(call.db), newest=audit_log.NEWEST)


def _events(db: Db) -> list[str]:
    """From one name to the next along the index, where DISTINCT would read every line."""
    names = [""]
    while name := db.value("SELECT min(event) FROM audit WHERE event > ?", names[-1]):
        names.append(name)
    return names[1:]

"""The door to `rendering`: a template and plain data go to a thread, and HTML comes back."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from aiohttp import hdrs, web

from kirocrew import heap
from kirocrew.dashboard.pages.highlighting import Highlighter
from kirocrew.dashboard.serving.call import Call

if TYPE_CHECKING:
    from kirocrew.dashboard.pages.rendering.markdown import Blocks

T = TypeVar("T")

LOCALE_COOKIE = "kirocrew_locale"
THEME_COOKIE = "kirocrew_theme"

PATIENCE_SECONDS = 1  # Longer than a first drawing, which compiles its templates.

_THREAD = ThreadPoolExecutor(1, "draw")  # More would draw no faster, and each takes time from the event loop.
_SPARE = ThreadPoolExecutor(1, "draw-spare")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src {styles}; img-src 'self' blob:; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def page_headers(styles: str = "'self'") -> dict[str, str]:
    return {
        hdrs.CONTENT_TYPE: "text/html; charset=utf-8",
        "Content-Security-Policy": _POLICY.format(styles=styles),
        "Referrer-Policy": "same-origin",
    }


async def draw(call: Call, template: str, /, **context: Any) -> str:
    """In the language and the theme of the request's browser."""
    request, cookies = call.request, call.request.cookies
    shared = {
        "path": request.path,
        "theme": cookies.get(THEME_COOKIE, ""),
        "chosen_locale": cookies.get(LOCALE_COOKIE, ""),
    }

    def in_thread() -> str:
        from kirocrew.dashboard.pages.rendering import templates

        return templates.draw(_locale(request), template, shared | context)

    return await call.gateway.part(Highlighter).colour(await _run(in_thread))


async def draw_growing(call: Call, text: str) -> "Blocks":
    """Markdown that is still being written."""

    def in_thread() -> "Blocks":
        from kirocrew.dashboard.pages.rendering import markdown, templates

        return markdown.render_growing(text, templates.code_block(_locale(call.request)))

    blocks, colour = await _run(in_thread), call.gateway.part(Highlighter).colour
    return blocks._replace(settled=await colour(blocks.settled), open=await colour(blocks.open))


async def _run(drawing: Callable[[], T]) -> T:
    """One that is kept waiting, as by a huge reply on another page, moves to the spare thread."""

    def loaded() -> T:
        heap.import_for_good("kirocrew.dashboard.pages.rendering.templates")
        return drawing()

    job = _THREAD.submit(heap.uncollected()(loaded))
    result = asyncio.wrap_future(job)
    try:
        await asyncio.wait([result], timeout=PATIENCE_SECONDS)
        return await (asyncio.wrap_future(_SPARE.submit(loaded)) if job.cancel() else result)
    finally:
        result.cancel()


def _locale(request: web.Request) -> str:
    from kirocrew.dashboard.pages.rendering import locales

    return locales.choose(request.cookies.get(LOCALE_COOKIE, ""), request.headers.get(hdrs.ACCEPT_LANGUAGE, ""))

"""The door to `rendering`: a template and plain data go to a thread, and HTML comes back."""

import asyncio
from typing import Any

from aiohttp import hdrs, web

LOCALE_COOKIE = "kirocrew_locale"
THEME_COOKIE = "kirocrew_theme"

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


async def draw(request: web.Request, template: str, /, **context: Any) -> str:
    """In the language and the theme of the request's browser."""
    chosen, accepted = request.cookies.get(LOCALE_COOKIE, ""), request.headers.get(hdrs.ACCEPT_LANGUAGE, "")
    shared = {"path": request.path, "theme": request.cookies.get(THEME_COOKIE, ""), "chosen_locale": chosen}

    def in_thread() -> str:
        from kirocrew.dashboard.pages.rendering import locales, templates

        return templates.draw(locales.choose(chosen, accepted), template, shared | context)

    return await asyncio.to_thread(in_thread)

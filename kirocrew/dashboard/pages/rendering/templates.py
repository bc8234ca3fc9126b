"""One Jinja environment for each language, with the filters that templates share."""

import functools
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import aiohttp_jinja2
import jinja2
from aiohttp import web
from babel import numbers, units
from markupsafe import Markup, escape

from kirocrew.clock import iso
from kirocrew.dashboard.pages import assets
from kirocrew.dashboard.pages.rendering import locales, markdown, reports, tool_text

_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}

locales.available()  # Every page needs Babel's tables, and what an import loads is kept from the garbage collector.


def draw(locale: str, template: str, context: Mapping[str, Any]) -> str:
    return environment(locale).get_template(template).render(context)


def code_block(locale: str) -> markdown.CodeBlock:
    macro: markdown.CodeBlock = vars(environment(locale).get_template("ui.html").module)["code_block"]
    return macro


@functools.cache
def environment(locale: str) -> jinja2.Environment:
    catalog = locales.catalog(locale)
    env = aiohttp_jinja2.setup(
        web.Application(),  # The gateway's own is frozen by the time that the first page is asked for.
        loader=jinja2.FileSystemLoader(assets.WEBSITE / "templates"),
        extensions=["jinja2.ext.i18n"],
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        default_helpers=False,
    )
    env.policies["ext.i18n.trimmed"] = True
    env.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    # Jinja takes a translation for markup. Escaped first, it is text, in an attribute too.
    env.install_gettext_callables(  # type: ignore[attr-defined]
        lambda message: escape(locales.translate(locale, message)),
        lambda one, many, count: escape(catalog.ngettext(one, many, count)),
        newstyle=True,
        pgettext=lambda context, message: escape(catalog.pgettext(context, message)),
    )
    env.filters.update(
        translate=functools.partial(locales.translate, locale),
        error_message=functools.partial(locales.error_message, locale),
        duration=functools.partial(_duration, locale),
        number=lambda value: numbers.format_decimal(value, locale=locale),
        money=lambda dollars: numbers.format_currency(dollars, "USD", locale=locale),
        moment=lambda at: datetime.fromisoformat(at if isinstance(at, str) else iso(at)),
        code_spans=_code_spans,
        markdown=lambda text: markdown.render(text, code_block(locale)),
        gist=markdown.gist,
        reports=reports.reports,
        as_text=tool_text.as_text,
        as_command=tool_text.as_command,
        revealed=tool_text.revealed,
        diff_runs=tool_text.diff_runs,
    )
    env.globals.update(
        locale=locale,
        languages=locales.offered(locale),
        script_strings=lambda: locales.for_scripts(locale),
        asset=assets.url,
        asset_text=lambda path: Markup(assets.by_path()[path].plain.decode()),
        asset_version=assets.version(),
    )
    return env


def _duration(locale: str, seconds: float) -> str:
    """In the largest unit that divides it, so that 90 minutes never read as 2 hours."""
    whole = round(seconds)
    unit, size = next((unit, size) for unit, size in _UNITS.items() if size == 1 or (whole and whole % size == 0))
    return units.format_unit(whole // size, f"duration-{unit}", locale=locale)


def _code_spans(message: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))

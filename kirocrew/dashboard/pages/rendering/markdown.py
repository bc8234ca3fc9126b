"""Markdown as inert HTML: no raw HTML, no image, and links only to the web and to mail."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_core import linkify
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup, escape

from kirocrew.dashboard.pages.highlighting import MARK

MAX_PARSED = 600_000  # More than a model writes at once. Collecting the tokens of more would hold the event loop.
MAX_PARSED_LINE = MAX_PARSED_LINES = 100_000  # The parser takes these in single calls.
MAX_SCANNED = 50_000
MAX_HIGHLIGHTED = 60_000
MAX_HIGHLIGHTED_LINE = 2000

CodeBlock = Callable[[str, Markup], str]
"""Frames highlighted code, given its language."""

_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\n")


class Blocks(NamedTuple):
    """Text that is still growing. What follows can change only `open`, which begins at character `open_at`."""

    settled: str
    open: str
    open_at: int


class _Renderer(RendererHTML):
    def fence(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        language = next(iter(tokens[idx].info.split()), "")[:30]
        return str(env["code_block"](language, _marked(tokens[idx].content, language)))

    code_block = fence

    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        address = str(tokens[idx].attrs["src"])
        return f"{_link(address)}{escape(tokens[idx].content or address)}</a>"

    def link_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return _link(str(tokens[idx].attrs["href"]))

    def heading_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return f'<h2 class="{tokens[idx].tag}">'  # A reply's headings are no part of the page's outline.

    def heading_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return "</h2>"

    def table_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return '<div class="table" tabindex="0"><table>'

    def table_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return "</table></div>"

    def td_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        side = str(tokens[idx].attrs.get("style", "")).removeprefix("text-align:")  # The CSP allows no style attribute.
        return f'<{tokens[idx].tag} class="{side}">'

    th_open = td_open


_PARSER = MarkdownIt("gfm-like", {"html": False, "breaks": True}, renderer_cls=_Renderer)
assert _PARSER.linkify
_PARSER.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # Or `setup.py` would be a site in Paraguay.
# This rule scans a paragraph in one long call. Without it, the inline rule still finds nearly all addresses.
_PARSER.core.ruler.at("linkify", lambda state: linkify(state) if len(state.src) <= MAX_SCANNED else None)
_PARSER.render("Warm *up*")  # It builds its tables on first use, which two threads must not do at once.


def render(text: str, code_block: CodeBlock) -> Markup:
    if _too_large(text):
        return _unparsed(text, code_block)
    env = {"code_block": code_block}
    return Markup(_draw_and_free(_PARSER.parse(text, env), env))


def gist(text: str) -> str:
    """The words without their markup, on one line."""
    inline = (token.children or () for token in _PARSER.parse(text))
    return " ".join("".join(" " if part.tag == "br" else part.content for part in parts) for parts in inline if parts)


def render_growing(text: str, code_block: CodeBlock) -> Blocks:
    if _too_large(text):
        return Blocks("", str(_unparsed(text, code_block)), 0)
    env = {"code_block": code_block}
    tokens = _PARSER.parse(text, env)
    line_starts = [0, *(end.end() for end in _LINE_END.finditer(text))]
    # Until a block's first line is whole, it may yet turn out to belong to the block before.
    starts = [
        (index, token.map[0])
        for index, token in enumerate(tokens)
        if token.level == 0 and token.map and token.map[0] + 1 < len(line_starts)
    ]
    index, line = starts[-1] if starts else (0, 0)
    still_open, tokens[index:] = tokens[index:], []
    return Blocks(_draw_and_free(tokens, env), _draw_and_free(still_open, env), line_starts[line])


def _too_large(text: str) -> bool:
    if len(text) > MAX_PARSED:
        return True
    lines = text.replace("\r", "\n").split("\n")
    return len(lines) > MAX_PARSED_LINES or max(map(len, lines)) > MAX_PARSED_LINE


def _unparsed(text: str, code_block: CodeBlock) -> Markup:
    return Markup(code_block("", escape(text)))


def _draw_and_free(tokens: list[Token], env: EnvType) -> str:
    html: str = _PARSER.renderer.render(tokens, _PARSER.options, env)
    while tokens:  # Freeing them all at once would hold the event loop.
        del tokens[-500:]
    return html


def _link(address: str) -> str:
    if _SAFE_LINK.match(address):
        return f'<a href="{escape(address)}" target="_blank" rel="noopener noreferrer">'
    return f'<a title="{escape(address)}">'


def _marked(code: str, language: str) -> Markup:
    if not language or len(code) > MAX_HIGHLIGHTED or max(map(len, code.split("\n"))) > MAX_HIGHLIGHTED_LINE:
        return escape(code)
    return Markup(f"{MARK}{escape(language)}\n{escape(code)}{MARK}")

"""Markdown to Slack's own markup, and Slack's to plain text."""

import html
import re
from collections.abc import Iterable, Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from kirocrew.channels.splitting import Markup

_MARKDOWN = MarkdownIt("zero").enable(["autolink", "backticks", "emphasis", "escape", "image", "link", "strikethrough"])
_MARKS = {"strong": "*", "em": "_", "s": "~"}
_ADDRESS = re.compile(r"(https?://[^\s<>|]{0,500}[^\s<>|.,;:!?)\]'\"])")


def escape(text: str) -> str:
    """With no `<` left, nothing in the text can be a mention."""
    return html.escape(text, quote=False)


def prose(line: str) -> str:
    if heading := re.match(r"#{1,6} +(?=\S)", line):
        return f"*{_line(line[heading.end() :].replace('**', '').rstrip())}*"
    return _line(line)


def _line(line: str) -> str:
    line = re.sub(r"^( *)[-*+] ", r"\1• ", line)
    return "".join(_inline(_MARKDOWN.parseInline(line)[0].children or ()))


def _inline(tokens: Iterable[Token]) -> Iterator[str]:
    address = ""
    for token in tokens:
        if token.type == "code_inline":
            yield f"`{escape(token.content)}`"
        elif token.type == "image":
            yield _text(f"{token.content} ({token.attrs['src']})")
        elif token.type == "link_open":
            address = "" if token.markup == "autolink" else f" ({token.attrs['href']})"
        elif token.type == "link_close":
            yield _text(address)
        else:
            yield _MARKS.get(token.tag) or _text(token.content)


def _text(text: str) -> str:
    """An edit has no switch for unfurling, but Slack never unfurls a link whose label is its own address."""
    parts = [escape(part) for part in _ADDRESS.split(text)]
    parts[1::2] = [f"<{address}|{address.partition('://')[2]}>" for address in parts[1::2]]
    return "".join(parts)


MARKUP = Markup(3000, prose, escape, names_language=False)  # The most that a section above buttons takes.


def to_plain(text: str, bot_user: str) -> str:
    def reference(found: re.Match[str]) -> str:
        target, _, label = found[1].partition("|")
        if target == f"@{bot_user}":
            return ""
        if target.startswith(("@", "#", "!")):
            return target[0].replace("!", "@") + (label.lstrip("@") or target[1:])
        if label and target.endswith(label):  # Slack made a link of what was typed.
            return label
        return f"[{label}]({target})" if label else target

    text = re.sub("<([^<>]+)>", reference, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()

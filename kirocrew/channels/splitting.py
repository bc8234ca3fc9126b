"""Splits Markdown into messages that fit a platform: at the ends of paragraphs, with every code fence closed."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

FENCE = "```"

_OPENING = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#.-]{0,20})")


class Markup(NamedTuple):
    limit: int
    """In bytes of UTF-8, which are never fewer than a platform's own count of characters."""
    prose: Callable[[str], str]
    code: Callable[[str], str]
    """Like `prose`, it translates one line."""
    names_language: bool


class _Block(NamedTuple):
    language: str | None
    """None for a paragraph."""
    lines: list[str]


def split(markdown: str, markup: Markup) -> list[str]:
    """More text changes only the last messages, so a reply that streams needs few edits."""
    chunks = (chunk for block in _blocks(markdown) for chunk in _chunks(block, markup) if chunk.strip())
    return list(_pack(chunks, "\n\n", markup.limit))


def _blocks(markdown: str) -> Iterator[_Block]:
    lines = iter(re.split(r"\r\n?|\n", markdown))
    paragraph: list[str] = []
    for line in lines:
        opening = _OPENING.match(line)
        if line.strip() and not opening:
            paragraph.append(line)
            continue
        yield _Block(None, paragraph)
        paragraph = []
        if opening:
            yield _Block(opening[3], list(_code(lines, opening[1], opening[2])))
    yield _Block(None, paragraph)


def _code(lines: Iterator[str], indent: str, fence: str) -> Iterator[str]:
    for line in lines:
        if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
            return
        # Neither platform has longer fences, so three backticks inside code would end it.
        yield re.sub("``(?=`)", "``\N{ZERO WIDTH SPACE}", line.removeprefix(indent))


def _chunks(block: _Block, markup: Markup) -> Iterator[str]:
    head, tail, translate = "", "", markup.prose
    if block.language is not None:
        head, tail, translate = f"{FENCE}{block.language if markup.names_language else ''}\n", f"\n{FENCE}", markup.code
    room = markup.limit - _size(head + tail)
    lines = (cut for line in block.lines for cut in _cut(line, translate, room))
    return (head + chunk + tail for chunk in _pack(lines, "\n", room))


def _cut(line: str, translate: Callable[[str], str], room: int) -> Iterator[str]:
    """Cuts before it translates, so that no cut falls inside an escape."""
    start = 0
    while True:
        end = start + room
        while True:
            if end < len(line):
                end = line.rfind(" ", (start + end) // 2, end) + 1 or end
            piece = translate(line[start:end])
            if _size(piece) <= room:
                break
            end = start + (min(end, len(line)) - start) * room // _size(piece)
        yield piece
        if (start := end) >= len(line):
            return


def _pack(units: Iterable[str], glue: str, limit: int) -> Iterator[str]:
    packed: list[str] = []
    size = 0
    for unit in units:
        if packed and size + _size(unit) > limit:
            yield glue.join(packed)
            packed, size = [], 0
        packed.append(unit)
        size += _size(unit) + len(glue)
    if packed:
        yield glue.join(packed)


def _size(text: str) -> int:
    return len(text.encode())

"""The part of a row that shows why it was found."""

import re

from msgspec import Struct

from kirocrew.search import words

LENGTH = 220
LEAD = 50

_WINDOW = 2000
_MARGIN = 200
"""Read on either side of a snippet, so that a pair of marks which it cuts through is still seen as a pair."""

# Markdown, and the frames in a synthesis. A parser would drop the addresses and the code that a search finds.
_MARKUP = (
    r"(?m)^ *(?:#{1,6} |> |```+|[-|: ]{3,}$)"
    r"|^\[(?:Synthesis — .*|Subagent result \d+|End of subagent result)\]$"
    r"|`(?P<code>[^`\n]+)`"
    r"|(?<![A-Za-z0-9*/])(\*{1,3}|~~)(?P<stressed>[^\s*/.](?:[^\n*]*?[^\s*/])?)\2(?![A-Za-z0-9*])"
    r"|\[(?P<label>[^][\n]+)\](?=\((?:https?|mailto):)"
)


class Part(Struct, frozen=True):
    """A run of plain text, which is one of the words searched for or lies between them."""

    text: str
    match: bool


def around_match(text: str, wanted: list[words.Term]) -> list[Part]:
    found = _first_match(text, wanted)
    left, right = max(found - LEAD - _MARGIN, 0), found + LENGTH + _MARGIN
    text = "…" * (left > 0) + _without_markup(text[left:right]) + "…" * (right < len(text))
    start = max(_first_match(text, wanted) - LEAD, 0)
    if start:  # At the start of a word, in a script that has spaces.
        start = max(start, text.find(" ", start, start + LEAD // 2) + 1)
    shown = " ".join(text[start : start + LENGTH].split())
    return marked("…" * (start > 0) + shown + "…" * (start + LENGTH < len(text)), wanted)


def marked(text: str, wanted: list[words.Term]) -> list[Part]:
    parts, done = [], 0
    for start, end in sorted((start, end) for _, start, end in words.matches(text, wanted)):
        if end > done:
            parts += [Part(text[done:start], False), Part(text[max(start, done) : end], True)]
            done = end
    return [part for part in [*parts, Part(text[done:], False)] if part.text]


def _without_markup(text: str) -> str:
    def words_of(found: re.Match[str]) -> str:
        if found["label"]:
            return _without_markup(found["label"]) + " "
        return found["code"] or _without_markup(found["stressed"] or "")

    return re.sub(_MARKUP, words_of, text)


def _first_match(text: str, wanted: list[words.Term]) -> int:
    """A window at a time, since a row can be megabytes long."""
    for offset in range(0, len(text), _WINDOW):
        window = text[offset : offset + _WINDOW + LENGTH]
        folded = words.fold(window)
        likely = [term for term in wanted if all(word in folded for word in term.words)]
        if likely and (found := words.matches(window, likely)):
            return offset + min(start for _, start, _ in found)
    return 0

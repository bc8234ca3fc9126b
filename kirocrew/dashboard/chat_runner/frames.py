"""The bracketed frames that tell the agent whose words it reads, and what keeps those words from forging one."""

import re
from collections.abc import Iterable

from kirocrew.chat.model import Kind, Role, Row

_NAMES = (
    *("background context", "earlier conversation", "original request", "your answer so far", "attached file"),
    *("summary of the conversation", "standing instructions", "skipped notes", "tool calls with unknown outcome"),
    "subagent result",
)
_OPENERS = ("user]", "assistant]", "gateway]", "note from", "continue —", "plan —", "synthesis —")
_PHRASES = [phrase.replace(" ", "") for phrase in (*_NAMES, *(f"end of {name}" for name in _NAMES), *_OPENERS)]

_BRACKET = re.compile(r"[\[［【〔⟦]")
# A model reads past case, spacing and invisible characters, so these do too.
_GAP = re.compile(r"[\s_\-\u00ad\u200b-\u200f\u2060-\u2064\ufeff]++")
_AHEAD = re.compile(rf"(?s)(?:(?:{_GAP.pattern})?+.){{0,{max(map(len, _PHRASES))}}}+")
_FORGERY = "(?i)" + "|".join(map(re.escape, _PHRASES))


def defuse(text: str) -> str:
    """A bracket at a time: one call of `re` holds the event loop for as long as it takes, even from a thread."""

    def harmless(bracket: re.Match[str]) -> str:
        ahead = _AHEAD.match(text, bracket.end())
        return "(" if ahead and re.match(_FORGERY, _GAP.sub("", ahead[0])) else bracket[0]

    return _BRACKET.sub(harmless, text)


def quoted(name: str) -> str:
    return '"' + " ".join(name.translate(str.maketrans('"[]', "'()")).splitlines()) + '"'


def frame(name: str, body: str, about: str = "") -> str:
    """`name` is one of `_NAMES`, and `body` has been defused."""
    return f"[{name.capitalize()}{about}]\n{body}\n[End of {name}]"


def history(rows: list[Row]) -> list[str]:
    """The frames of a replay: the summary that it starts from, if any, and the conversation."""
    parts = [frame("summary of the conversation", defuse(row.content)) for row in rows if row.kind == Kind.SUMMARY]
    said = [row for row in rows if row.kind != Kind.SUMMARY]
    return [*parts, frame("earlier conversation", transcript(said))] if said else parts


def transcript(rows: Iterable[Row]) -> str:
    return "\n\n".join(f"{_label(row)}\n{defuse(row.content)}" for row in rows)


def _label(row: Row) -> str:
    if row.kind == Kind.NOTE:
        return f"[Note from {quoted(str(row.meta.get('source', 'note')))}]"
    return "[Gateway]" if row.role == Role.INJECT else f"[{row.role.capitalize()}]"

"""What a rule of redaction is, and the pieces that rules are written with."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

CREDENTIAL = "[REDACTED: credential]"
REACH = 1200
"""No rule needs more text to tell that a secret begins, and no `opening`, `more` or look behind spans more."""
WINDOW = 2000

# Not inside a word. The letter that ends "\n", "%3D" or a terminal's colour code is no part of one.
WORD_START = r"(?<![A-Za-z0-9](?<!\\[nrt])(?<!%[0-9A-Fa-f]{2})(?<![0-9\[]m))"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII | re.DOTALL)


def one_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, words))})"


def after(*labels: str) -> str:
    return f"(?i:{'|'.join(f'(?<={re.escape(label)})' for label in labels)})"


def beginnings(*words: str) -> str:
    return "|".join(sorted({re.escape(word[:end]) for word in words for end in range(1, len(word) + 1)}))


# Where a rule is worth trying. These run at C speed, so plain text never meets a regular expression.

_Spans = Iterable[tuple[int, int]]
_TOKEN_MASK = bytes(chr(byte).isalnum() or chr(byte) in "_.-" for byte in range(256))


def if_it_holds(*hints: str) -> Callable[[str, int], _Spans]:
    def places(text: str, start: int) -> _Spans:
        lowered = text.lower()
        for hint in hints:
            if hint in lowered:
                return ((start, len(text)),)
        return ()

    return places


def long_words(text: str, start: int) -> _Spans:
    mask = text.encode("ascii", "replace").translate(_TOKEN_MASK) + b"\0"
    while (found := mask.find(b"\1" * 20, start)) >= 0:
        start = mask.find(b"\0", found)
        yield found, start


def _find_all(pattern: re.Pattern[str], text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """`finditer`, a window at a time: one call of `re` holds the event loop for as long as it takes."""
    while end - start > WINDOW + REACH:
        near = pattern.search(text, start, start + WINDOW + REACH)
        if near is None or near.start() >= start + WINDOW:
            start += WINDOW
        elif match := pattern.match(text, near.start(), end):
            yield match
            start = match.end()
        else:
            start = near.start() + 1
    yield from pattern.finditer(text, start, end)


class Rule(NamedTuple):
    places: Callable[[str, int], _Spans]
    secret: str
    opening: str
    """The end of a text that more text could turn into a match."""
    more: str = ""
    """What can lie between a match and the end of the text while more text could still lengthen the match."""
    replace: Callable[[re.Match[str]], str] = lambda match: match.groupdict().get("keep", "") + CREDENTIAL

    def matches(self, text: str, start: int = 0) -> list[re.Match[str]]:
        found: list[re.Match[str]] = []
        for span in self.places(text, start):
            found += _find_all(compiled(self.secret), text, *span)
        return found

    def apply(self, text: str, start: int = 0) -> str:
        pieces: list[str] = []
        for match in self.matches(text, start):
            pieces += text[start : match.start()], self.replace(match)
            start = match.end()
        return "".join((*pieces, text[start:])) if pieces else text[start:]

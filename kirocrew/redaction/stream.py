"""Redacts a text that arrives in pieces, by the same rules as a whole one.

Each rule holds back the end of the text while more of it could change the verdict, so how a text is cut into chunks
never changes the result.
"""

from collections.abc import Iterable

from kirocrew.redaction.rule import CREDENTIAL, REACH, Rule, compiled
from kirocrew.redaction.urls import LONGEST_URL
from kirocrew.redaction.whole import RULES, usable


class _KnownStream:
    def __init__(self, secret: str) -> None:
        self._secret = secret
        self._held = ""

    def feed(self, chunk: str) -> str:
        *before, rest = (self._held + chunk).split(self._secret)
        cut = rest.find(self._secret[0], max(0, len(rest) - len(self._secret)))
        while cut >= 0 and not self._secret.startswith(rest[cut:]):
            cut = rest.find(self._secret[0], cut + 1)
        rest, self._held = (rest, "") if cut < 0 else (rest[:cut], rest[cut:])
        return CREDENTIAL.join((*before, rest))

    def finish(self) -> str:
        held, self._held = self._held, ""
        return held


class _RuleStream:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._behind = ""  # The last of what has gone out, for patterns that look behind.
        self._held = ""
        self._judged = 0  # How long the held text was when it was last judged.

    def feed(self, chunk: str) -> str:
        self._held += chunk
        # Judging a long secret again for each character would make its time quadratic.
        if self._judged > 256 and len(self._held) < self._judged * 1.125 and not compiled(r"\s").search(chunk):
            return ""
        text, start = self._behind + self._held, len(self._behind)
        pieces: list[str] = []
        cut = self._first_opening(text, start)
        for match in self._rule.matches(text, start):
            if match.start() >= cut:
                break
            if compiled(rf"(?:{self._rule.more})\Z").match(text, match.end()):
                cut = match.start()
                break
            pieces += text[start : match.start()], self._rule.replace(match)
            start = match.end()
            if start > cut:
                cut = self._first_opening(text, start)
        self._behind, self._held = text[max(0, cut - 32) : cut], text[cut:]
        if len(self._held) > LONGEST_URL + 2 * REACH:
            # This is one secret whatever follows, so its middle can give way to letters that every format allows.
            self._held = self._held[:LONGEST_URL] + "A" * 16 + self._held[-REACH:]
        self._judged = len(self._held)
        return "".join((*pieces, text[start:cut]))

    def finish(self) -> str:
        rest = self._rule.apply(self._behind + self._held, len(self._behind))
        self._behind, self._held, self._judged = "", "", 0
        return rest

    def _first_opening(self, text: str, start: int) -> int:
        opening = compiled(rf"(?:{self._rule.opening})\Z").search(text, max(start, len(text) - REACH))
        return opening.start() if opening else len(text)


class StreamRedactor:
    """Redacts text that arrives in pieces, holding back only what could be the start of a secret."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._stages: list[_KnownStream | _RuleStream] = [*map(_KnownStream, usable(known)), *map(_RuleStream, RULES)]

    def feed(self, chunk: str) -> str:
        for stage in self._stages:
            chunk = chunk and stage.feed(chunk)
        return chunk

    def finish(self) -> str:
        """Returns what was held back. The next `feed` starts a new text."""
        rest = ""
        for stage in self._stages:
            rest = stage.feed(rest) + stage.finish()
        return rest

"""Tells the model's words from what else agents send as text: their errors, and streams that they begin again."""

import bisect
import enum
import re
from collections.abc import Iterator

from msgspec import Struct

from kirocrew.agents import acp, failures
from kirocrew.agents.failure_kinds import Failure, FailureKind

RETRY_PAUSE_SECONDS = 1
SHORTEST_ECHO = 12
MAX_RESTARTS = 10


class Restarts(enum.Enum):
    """How it shows that an agent has begun a broken stream again."""

    ANNOUNCED = enum.auto()
    """It says so, or never does it."""
    AS_NEW_MESSAGE = enum.auto()
    """A message begins before the last one has had its usage reported."""
    UNMARKED = enum.auto()
    """Only by a pause or a new message, and then the same words again."""


class Say(Struct):
    text: str
    thought: bool = False


class Retract(Struct):
    """Takes back that many of the last characters said."""

    count: int


Edit = Say | Retract


class Speech:
    """One prompt's. The draft is what the model's current request has said, and only a draft is ever taken back."""

    def __init__(self, restarts: Restarts) -> None:
        self.retrying: Failure | None = None
        """What the agent has said that it is retrying, until it gets further."""
        self._restarts = restarts
        self._draft: list[str] = []
        self._message_id: str | None = None
        self._heard_at = 0.0
        self._restart_count = 0
        self._cut = self._maybe_cut = False
        self._echo: _Echo | None = None
        self._error_text: list[str] = []
        self._failed = False
        self._unrecovered: Failure | None = None

    @property
    def loops(self) -> bool:
        """It asks the model again and again without a pause, as opencode does when a stream has no end marker."""
        return self._restart_count > MAX_RESTARTS

    def hear(self, update: acp.Update, now: float) -> Iterator[Edit]:
        if notice := failures.from_retry_notice(update):
            self.retrying, self._cut = notice, True
            # When its last retry fails too, Gemini ends the turn normally. Only the missing usage report shows it.
            self._unrecovered = notice if isinstance(update, acp.ThoughtChunk) else None
        elif failures.announces_failure(update):
            self._failed = True
        elif isinstance(update, acp.TextChunk) and update.content.text:
            yield from self._chunk(update, update.content.text, now)
        elif isinstance(update, acp.ToolCall):
            self.retrying, self._unrecovered, self._restart_count = None, None, 0
            yield from self._release_error_text()
            yield from self._settle()
        elif isinstance(update, acp.UsageUpdate | acp.TextChunk) and not self._cut:
            self._unrecovered = None
            yield from self._settle()

    def finish(self, failure: Failure | None) -> Iterator[Edit]:
        """The prompt is over. Text that was held back is said now, unless it was the failure's own."""
        if failure and self._draft and failures.repeats(failure, self._draft[-1]):
            yield Retract(len(self._draft[-1]))
        if not failure and not self._failed:
            yield from self._release_error_text()
        yield from self._settle()

    def failure(self) -> Failure | None:
        """One that the agent gave as text, in a turn that it then ended normally."""
        if not self._failed:
            return self._unrecovered
        words = "".join(self._error_text) or "The agent reported an error."
        return failures.from_words(words, otherwise=self.retrying.kind if self.retrying else FailureKind.UNKNOWN)

    def _chunk(self, chunk: acp.TextChunk, text: str, now: float) -> Iterator[Edit]:
        meta, thought = chunk.meta or {}, isinstance(chunk, acp.ThoughtChunk)
        if thought and meta.get("retry") and not meta.get("reset"):
            return  # Gemini's second notice of one retry.
        if not thought and (self._failed or self._made_up(chunk)):
            self._error_text.append(text)
            return
        yield from self._release_error_text()
        if "claudeCode" in meta:  # A sub-agent's message, in among the main agent's.
            yield from self._settle()
        new_message = bool(self._draft) and chunk.message_id != self._message_id
        paused = now - self._heard_at >= RETRY_PAUSE_SECONDS
        self._message_id, self._heard_at, self.retrying = chunk.message_id, now, None
        self._cut |= bool(meta.get("reset")) or (new_message and self._restarts is Restarts.AS_NEW_MESSAGE)
        if self._restarts is Restarts.UNMARKED:
            self._maybe_cut |= new_message or paused
            self._restart_count += new_message
        if thought:
            yield Say(text, thought)
        else:
            yield from self._words(text)
        if "claudeCode" in meta:
            yield from self._settle()

    def _made_up(self, chunk: acp.TextChunk) -> bool:
        """Claude gives a bare UUID to a message that no model wrote: an error, or a slash command's output."""
        bare = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", chunk.message_id or "")
        return self._restarts is Restarts.AS_NEW_MESSAGE and bool(bare) and not self._error_text

    def _release_error_text(self) -> Iterator[Edit]:
        if self._error_text and not self._failed:
            yield from self._settle()
            yield Say(self._error_text.pop())

    def _words(self, text: str) -> Iterator[Edit]:
        # A draft stays until there is something in its place, so a retry that never succeeds loses nothing.
        if self._cut:
            yield from self._retract()
        elif self._maybe_cut and not (self._echo and self._echo.goes_on_with(text)):
            yield from self._end_echo()
            self._echo = _Echo.of("".join(self._draft))
        self._cut = self._maybe_cut = False
        if self._echo is None:
            yield from self._say(text)
        elif not self._echo.add(text):
            yield from self._end_echo()

    def _end_echo(self) -> Iterator[Edit]:
        echo, self._echo = self._echo, None
        if echo is None:
            return
        text = "".join(echo.held)
        if SHORTEST_ECHO <= echo.matched < 2 * len(echo.draft):
            if text.startswith(echo.draft) or echo.draft.startswith(text):
                text = text[len(echo.draft) :]
            else:
                yield from self._retract()
        yield from self._say(text)

    def _say(self, text: str) -> Iterator[Edit]:
        if text:
            self._draft.append(text)
            yield Say(text)

    def _retract(self) -> Iterator[Edit]:
        count, self._draft = sum(map(len, self._draft)), []
        if count:
            yield Retract(count)

    def _settle(self) -> Iterator[Edit]:
        yield from self._end_echo()
        self._draft, self._cut, self._maybe_cut = [], False, False


class _Echo:
    """Text that is held back for as long as it says the draft over again. Twice over in one go is the model's own."""

    def __init__(self, draft: str) -> None:
        self.draft = draft
        self.held: list[str] = []
        self.matched = 0

    @classmethod
    def of(cls, draft: str) -> "_Echo | None":
        """None where an echo would prove nothing: the draft is very short, or repeats itself already."""
        start = draft[: max(SHORTEST_ECHO, min(len(draft) // 2, 200))]
        return cls(draft) if len(draft) >= SHORTEST_ECHO and draft.find(start, 1) < 0 else None

    def goes_on_with(self, text: str) -> bool:
        expected = self.draft[self.matched : self.matched + len(text)]
        return bool(expected) and text.startswith(expected)

    def add(self, text: str) -> bool:
        """Whether it still repeats the draft."""
        self.held.append(text)
        start, length = self.matched % len(self.draft), len(text)
        expected = self.draft[start : start + length] + self.draft[:length]
        same = bisect.bisect(range(length), False, key=lambda at: not expected.startswith(text[: at + 1]))
        self.matched += same
        return same == length and self.matched < 2 * len(self.draft)

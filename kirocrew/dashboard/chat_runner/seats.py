"""`agent.max_running`: a turn works only while it has a seat. A person's go first, then the longest waiting."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterator

from kirocrew.config import Config
from kirocrew.ids import TurnId


class Seats:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._seated: set[TurnId] = set()
        self._attended: set[TurnId] = set()
        self._away: Counter[TurnId] = Counter()
        self._line: dict[TurnId, asyncio.Event] = {}

    def ask(self, turn_id: TurnId, attended: bool) -> asyncio.Event:
        """An event that is set once the turn has a seat. Whoever asks must `leave`."""
        seated = self._line[turn_id] = asyncio.Event()
        if attended:
            self._attended.add(turn_id)
        self.fill()
        return seated

    def leave(self, turn_id: TurnId) -> None:
        self._line.pop(turn_id, None)
        self._seated.discard(turn_id)
        self._attended.discard(turn_id)
        self.fill()

    @contextlib.contextmanager
    def lent(self, turn_id: TurnId) -> Iterator[None]:
        """Frees the seat while the turn waits for a person. Their answer then goes ahead, even over the limit."""
        self._away += Counter([turn_id])
        self.fill()
        try:
            yield
        finally:
            self._away -= Counter([turn_id])

    def fill(self) -> None:
        limit = self._config.settings.agent.max_running
        while self._line:
            turn_id = min(self._attended & self._line.keys(), default=next(iter(self._line)))
            working = self._seated - self._away.keys()
            # Background work never shuts a person out: while it holds every seat, one of theirs goes over the limit.
            spare = limit > 1 and turn_id in self._attended and working.isdisjoint(self._attended)
            if len(working) >= limit + spare:
                return
            self._seated.add(turn_id)
            self._line.pop(turn_id).set()

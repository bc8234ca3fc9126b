"""`agent.max_running`: a turn works only while it has a seat, and seats go to those that have waited longest."""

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
        self._away: Counter[TurnId] = Counter()
        self._line: dict[TurnId, asyncio.Event] = {}

    def ask(self, turn_id: TurnId) -> asyncio.Event:
        """An event that is set once the turn has a seat. Whoever asks must `leave`."""
        seated = self._line[turn_id] = asyncio.Event()
        self.fill()
        return seated

    def leave(self, turn_id: TurnId) -> None:
        self._line.pop(turn_id, None)
        self._seated.discard(turn_id)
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
        while self._line and len(self._seated - self._away.keys()) < self._config.settings.agent.max_running:
            turn_id = next(iter(self._line))
            self._seated.add(turn_id)
            self._line.pop(turn_id).set()

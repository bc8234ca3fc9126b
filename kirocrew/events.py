"""Events: the only way in which a lower layer reaches an upper one."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from kirocrew.log import log

if TYPE_CHECKING:
    from kirocrew.store import Tx


class Event(Struct, frozen=True):
    pass


E = TypeVar("E", bound=Event)


class Events:
    def __init__(self) -> None:
        self.reactions: defaultdict[type[Event], list[Callable[[Tx, Any], object]]] = defaultdict(list)
        self._subscribers: defaultdict[type[Event], list[Callable[[Any], object]]] = defaultdict(list)

    def react(self, kind: type[E], reaction: Callable[["Tx", E], object]) -> None:
        """Runs inside the transition that emits the event: what it writes commits with its cause, or not at all."""
        self.reactions[kind].append(reaction)

    def subscribe(self, kind: type[E], subscriber: Callable[[E], object]) -> None:
        """Runs once the event's transition is on disk."""
        self._subscribers[kind].append(subscriber)

    @contextlib.contextmanager
    def subscribed(self, subscriber: Callable[[Any], object], *kinds: type[Event]) -> Iterator[None]:
        for kind in kinds:
            self.subscribe(kind, subscriber)
        try:
            yield
        finally:
            for kind in kinds:
                self._subscribers[kind].remove(subscriber)

    def publish(self, event: Event) -> None:
        for subscriber in self._subscribers[type(event)]:
            try:
                subscriber(event)
            except Exception:  # noqa: BLE001 - the change is committed, so the others must still hear of it
                log().exception("subscriber_failed", on=type(event).__name__)

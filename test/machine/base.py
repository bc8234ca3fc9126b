"""What every feature's rules stand on: chats and callers to choose from, batches, time, a full disk and crashes."""

import importlib
import itertools
import pkgutil
from collections import defaultdict

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from kirocrew.callers import Caller, CallerKind
from kirocrew.chat import slots
from kirocrew.chat.model import MemoryMode
from kirocrew.dashboard import chat_handlers as chats
from machine import features
from machine.rig import Request, Rig

PERSON = Caller(CallerKind.PERSON, "owner")
APP = Caller(CallerKind.APP, "board", app="board")
PROGRAM = Caller(CallerKind.CRON, "job")

CHATS = {
    "main": (PERSON, MemoryMode.PERSISTENT),
    "other": (PERSON, MemoryMode.PERSISTENT),
    "board": (APP, MemoryMode.PERSISTENT),
    "incognito": (PERSON, MemoryMode.INCOGNITO),
    "temporary": (PERSON, MemoryMode.TEMPORARY),
}
SWITCH = "dashboard.resume_interrupted_turns"

# Most steps go to one chat, so that its story gets long.
names = st.sampled_from(["main"] * 8 + ["board"] * 2 + list(CHATS))
callers = st.sampled_from([PERSON, PROGRAM, PERSON, PROGRAM, APP])
picks = st.integers(0, 7)
batched = st.sampled_from([False, False, True])
"""Whether a request waits to share its commit, or its crash, with those that follow."""


class Base(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.rig = None
        self._listeners = defaultdict(list)
        self._numbers = itertools.count(1)

    @property
    def db(self):
        return self.rig.gateway.db

    @property
    def settings_now(self):
        return self.rig.gateway.settings

    async def prepare(self, gateway):
        """Called for each new gateway, before it recovers."""

    def on(self, kind, listener):
        self._listeners[kind].append(listener)

    def mark(self):
        return f"w{next(self._numbers)}x"

    def ask(self, batched, operation, *arguments, then=None, **options):
        """`then` is called with the result if the gateway acknowledges it."""
        self.rig.batch.append(Request(lambda tx: operation(tx, *arguments, **options), then))
        if not batched:
            self.rig.commit()

    def chat(self, name):
        """The chat as a caller finds it now. It may be gone by the time a batched request runs."""
        while not (slot := slots.named(self.db, name)):
            maker, memory_mode = CHATS[name]
            self.ask(False, chats.create_slot, maker, chats.NewSlot(name=name, memory_mode=memory_mode))
        return slot

    def _hear(self, event):
        for listener in self._listeners[type(event)]:
            listener(event)

    @initialize(switch=st.sampled_from([True, True, True, False]), limit=st.sampled_from([1, 2, 2, 4]))
    def start(self, switch, limit):
        settings = {SWITCH: switch, "dashboard.resume_retry_limit": limit, "dashboard.resume_settle_seconds": 1}
        self.rig = Rig(settings, self._hear, self.prepare)
        self.rig.commit()
        self.begin()

    def begin(self):
        """Sets the scene for the first rule."""

    def teardown(self):
        if self.rig:
            self.rig.close()

    @rule(seconds=st.sampled_from([1, 200, 200, 700, 3600, 90_000]), batched=batched)
    def time_passes(self, seconds, batched):
        """When batched, whatever has come due races with the requests that follow."""
        self.rig.clock.elapsed += seconds
        if not batched:
            self.rig.commit()

    @rule(seconds=st.sampled_from([-90_000, -100, 100, 90_000]))
    def the_clock_is_set(self, seconds):
        self.rig.commit()
        self.rig.clock.set(seconds)

    @rule(at=picks)
    def the_disk_is_full(self, at):
        self.rig.commit(disk_full_at=at)

    @rule(
        switch=st.sampled_from([None] * 4 + [True, False]),
        lives=st.lists(st.sampled_from([1, 1, 0]), min_size=1, max_size=3),
    )
    def crash(self, switch, lives):
        """The switch may be edited in the file first. A life of 0 seconds ends before the boot pass."""
        for seconds in lives:
            self.rig.crash({} if switch is None else {SWITCH: switch})
            self.rig.commit()
            self.time_passes(seconds, batched=False)


def machine():
    """With the rules of every feature."""
    found = [module.name for module in pkgutil.iter_modules(features.__path__)]
    rules = [importlib.import_module(f"{features.__name__}.{name}").Rules for name in found]
    # A feature that builds on another comes before it.
    return type("Machine", tuple(sorted(rules, key=lambda each: -len(each.__mro__))), {})

"""A mate, whose standing chat can take the place of the chat that most steps go to."""

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from kirocrew.callers import Caller, CallerKind
from kirocrew.chat import slots
from kirocrew.chat.model import Mode
from kirocrew.crew import mates
from machine.base import PERSON, batched
from machine.features import turns


class Rules(turns.Rules):
    def __init__(self):
        super().__init__()
        self.on(mates.ChatRenewed, self._renewed)

    def _renewed(self, event):
        if event.old in self.stopped_chats:
            self.stopped_chats.add(event.new)

    def chat(self, name):
        found = mates.listed(self.db) if name == "main" else None
        return slots.get(self.db, found[0].slot_id) if found else super().chat(name)

    @rule(mode=st.sampled_from(Mode), batched=batched)
    def save_the_mate(self, mode, batched):
        if mates.listed(self.db):
            self.ask(batched, mates.edit, PERSON, "Ada", mates.MateEdit(mode=mode))
        else:
            self.ask(batched, mates.create, PERSON, mates.NewMate(name="Ada", mode=mode, accepts_agents=True))

    @rule(batched=batched)
    def an_agent_writes_to_the_mate(self, batched):
        origin = self.chat("other").id
        self.ask(batched, mates.send_from_agent, Caller(CallerKind.AGENT, slot_id=origin), origin, "Ada", "hello")

    @invariant()
    def a_mate_always_has_an_open_chat_with_its_profile(self):
        for mate in mates.listed(self.db):
            slot = slots.get(self.db, mate.slot_id)
            assert slot.closed_at is None
            assert slot.standing_mode

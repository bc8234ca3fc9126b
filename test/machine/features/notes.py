"""Notes, context entries and relinking."""

import math
from collections import Counter
from typing import NamedTuple

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from kirocrew.chat import context, notes
from kirocrew.dashboard import chat_handlers as chats
from machine.base import PERSON, batched, callers, names
from machine.features import turns


class Accepted(NamedTuple):
    slot_id: int
    mark: str
    has_a_row: bool
    skipped: bool
    expires_at: float
    during: set
    """The turns that it must not reach."""


class Rules(turns.Rules):
    def __init__(self):
        super().__init__()
        self.notes = {}

    @rule(
        name=names,
        caller=callers,
        operation=st.sampled_from([chats.post_note, chats.post_context]),
        max_age=st.sampled_from([None, 100]),
        count=st.sampled_from([1, 1, 1, 2, 11]),
        batched=batched,
    )
    def leave_notes(self, name, caller, operation, max_age, count, batched):
        slot = self.chat(name)
        expires_at = self.rig.clock.now() + (max_age or math.inf)
        for mark in [self.mark() for _ in range(count)]:

            def accepted(answer, mark=mark):
                is_note, during = operation is chats.post_note, set(self.open_turns[slot.id])
                skipped = is_note and answer.context_skipped
                self.notes[int(answer.id)] = Accepted(slot.id, mark, is_note, skipped, expires_at, during)

            self.ask(True, operation, caller, slot.id, chats.NoteRequest(mark, "watcher", max_age), then=accepted)
        if not batched:
            self.rig.commit()

    @rule(name=names, thread=st.sampled_from([1, 2, None]), batched=batched)
    def relink(self, name, thread, batched):
        slot = self.chat(name)
        self.ask(batched, chats.link_slot, PERSON, slot.id, thread and f"slack:{slot.id}.{thread}")

    @invariant()
    def every_note_is_shown_delivered_waiting_expired_or_audited_as_dropped(self):
        shown = Counter(self.db.run("SELECT slot_id, content FROM transcript WHERE kind = 'note'"))
        audited = self.db.column("SELECT detail ->> 'note' FROM audit WHERE event = 'app_isolation'")
        completed = self.completed_prompts()
        for note_id, note in self.notes.items():
            if note.slot_id in self.erased:
                continue
            stored = context.find(self.db, note.slot_id, note_id)
            assert stored, note
            assert (stored.visible != "none") == note.has_a_row
            assert shown[note.slot_id, note.mark] == (stored.visible == "shown")
            assert stored.visible != "held" or notes.must_wait(self.db, note.slot_id)
            assert stored.visible != "dropped" or stored.context == "dropped"
            assert {
                "held": stored.content == note.mark and stored.visible == "held",
                "queued": stored.content == note.mark,
                "delivered": f'"watcher"]\n{note.mark}\n[End of background context]' in completed,
                "expired": note.expires_at <= self.rig.clock.latest(),
                "skipped": note.skipped,
                "dropped": str(note_id) in audited,
            }[stored.context], stored

    @invariant()
    def no_note_reaches_the_turn_that_it_came_during(self):
        for note in self.notes.values():
            assert not [turn_id for turn_id in note.during if note.mark in self.prompts.get(turn_id, "")]

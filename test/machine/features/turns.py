"""Messages, the queue, the agent's part, Stop, Resume and closing."""

from collections import Counter, defaultdict
from functools import partial

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from kirocrew.chat import approvals, rows, slots, turns
from kirocrew.chat.endings import CHOSEN, Ending, Outcome
from kirocrew.chat.events import SlotErased, SlotStopped, TurnEnded, TurnOpened
from kirocrew.chat.model import Role
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_runner import prompt
from kirocrew.dashboard.chat_runner.queue_cycle import close_turn
from machine.base import APP, PERSON, Base, batched, callers, names, picks

FAULTS = [Ending.RETRY_INVITED] * 6 + sorted(
    set(Ending) - CHOSEN - {Ending.COMPLETED, Ending.GATEWAY_RESTART_INTERRUPTION}
)


def agent_works(tx, turn_id, what):
    if turn := turns.if_open(tx, turn_id):
        if what == Role.PERMISSION:
            approvals.ask(tx, turn_id, approvals.new_id(), "rm", {}, reads=False)
        else:
            rows.add(tx, slots.get(tx, turn.slot_id), what, "work", turn_id=turn_id, unfinished=True)


def agent_ends(tx, turn_id, ending):
    """Returns the prompt that the agent had. A turn that has been closed under it is closed again, as a runner does."""
    turn = turns.if_open(tx, turn_id)
    text = prompt.opening(tx, slots.get(tx, turn.slot_id), turn, False)[0].text if turn else ""
    close_turn(tx, turn_id, Outcome(ending, retry_after=100 if ending is Ending.USAGE_LIMIT else None, progressed=True))
    return text


class Rules(Base):
    def __init__(self):
        super().__init__()
        self.messages = {}
        """The chat of each acknowledged message that nobody has taken back."""
        self.queued = []
        self.open_turns = defaultdict(set)
        self.endings = defaultdict(list)
        self.prompts = {}
        self.erased = set()
        self.stopped_chats, self.stopped_turns, self.opened_after_stop = set(), set(), []
        self.from_before_the_boot = set()
        self.on(TurnOpened, self._turn_opened)
        self.on(TurnEnded, self._turn_ended)
        self.on(SlotStopped, lambda event: self._stopped(event.slot.id))
        self.on(SlotErased, lambda event: self.erased.add(event.slot.id))

    async def prepare(self, gateway):
        await super().prepare(gateway)
        self.from_before_the_boot = {turn.id for turn in turns.all_open(gateway.db)}

    def begin(self):
        super().begin()
        self.send("main", PERSON, 1, batched=False)

    def _turn_opened(self, event):
        self.open_turns[event.slot.id].add(event.turn.id)
        if event.slot.id in self.stopped_chats:
            self.opened_after_stop.append(event.turn)

    def _turn_ended(self, event):
        self.open_turns[event.slot.id].discard(event.turn.id)
        self.endings[event.turn.id].append(event.outcome.ending)

    def _stopped(self, slot_id):
        self.stopped_chats.add(slot_id)
        self.stopped_turns |= self.open_turns[slot_id]

    def asked_for_work(self, caller, slot, answer):
        """A message or a Resume was accepted."""
        if caller in (PERSON, APP):  # An app reaches only its own chats.
            self.stopped_chats.discard(slot.id)

    def completed_prompts(self):
        return "\n".join(text for turn, text in self.prompts.items() if Ending.COMPLETED in self.endings.get(turn, ()))

    def a_turn(self, pick):
        """One that is open or, with none, the newest, whose agent may not have heard that it is over."""
        found = [turn.id for turn in turns.all_open(self.db)]
        return sorted(found)[pick % len(found)] if found else max(self.endings, default=0)

    @rule(name=names, caller=callers, count=st.integers(1, 2), batched=batched)
    def send(self, name, caller, count, batched):
        slot = self.chat(name)
        for mark in [self.mark() for _ in range(count)]:

            def sent(answer, mark=mark):
                self.asked_for_work(caller, slot, answer)
                self.messages[mark] = slot.id
                if answer.queued:
                    self.queued.append((slot.id, int(answer.id), mark))

            self.ask(batched, chats.send_to_slot, caller, slot.id, mark, then=sent)

    @rule(pick=picks, batched=batched)
    def take_a_message_back(self, pick, batched):
        if self.queued:
            slot_id, item_id, mark = self.queued[-1 - pick % len(self.queued)]
            self.ask(batched, chats.remove_queued, PERSON, slot_id, item_id, then=lambda _: self.messages.pop(mark))

    @rule(name=names, caller=callers, batched=batched)
    def resume(self, name, caller, batched):
        slot = self.chat(name)
        self.ask(
            batched, chats.continue_slot_turn, caller, slot.id, "test", then=partial(self.asked_for_work, caller, slot)
        )

    @rule(name=names, caller=callers, batched=batched)
    def stop(self, name, caller, batched):
        slot = self.chat(name)
        self.ask(batched, chats.stop_slot, caller, slot.id, then=lambda _: self._stopped(slot.id))

    @rule(name=names, caller=callers, reopen=st.booleans(), batched=batched)
    def close(self, name, caller, reopen, batched):
        slot = self.chat(name)
        self.ask(batched, chats.close_slot, caller, slot.id)
        if reopen:
            self.ask(batched, chats.reopen_slot, PERSON, slot.id)

    @rule(pick=picks, what=st.sampled_from([Role.ASSISTANT, Role.TOOL, Role.PERMISSION]), batched=batched)
    def the_agent_works(self, pick, what, batched):
        self.ask(batched, agent_works, self.a_turn(pick), what)

    @rule(pick=picks, batched=batched)
    def the_agent_finishes(self, pick, batched):
        self._end(self.a_turn(pick), Ending.COMPLETED, batched)

    @rule(pick=picks, ending=st.sampled_from(FAULTS), batched=batched)
    def the_agent_fails(self, pick, ending, batched):
        self._end(self.a_turn(pick), ending, batched)

    def _end(self, turn_id, ending, batched):
        self.ask(batched, agent_ends, turn_id, ending, then=lambda text: self.prompts.setdefault(turn_id, text))

    @rule(name=names, action=st.sampled_from(["approved", "rejected", "trust"]), batched=batched)
    def answer_an_approval(self, name, action, batched):
        slot = self.chat(name)
        for approval in approvals.pending(self.db, slot.id)[:1]:
            self.ask(batched, chats.answer_approval, PERSON, slot.id, chats.ApprovalAnswer(action, approval.id))

    @invariant()
    def a_chat_has_at_most_one_open_turn(self):
        assert not self.db.column("SELECT slot_id FROM turns WHERE ending IS NULL GROUP BY 1 HAVING count(*) > 1")

    @invariant()
    def every_turn_ends_once(self):
        errors = Counter(self.db.column("SELECT turn_id FROM transcript WHERE role = 'error'"))
        for turn_id, slot_id, ending, closed in self.db.run(
            "SELECT turns.id, slot_id, ending, closed_at FROM turns JOIN slots ON slots.id = slot_id WHERE NOT erased"
        ):
            assert self.endings.get(turn_id, []) == ([ending] if ending else [])
            assert errors[turn_id] == (ending not in (None, Ending.COMPLETED))
            assert ending or (turn_id in self.open_turns[slot_id] - self.from_before_the_boot and not closed)
        ended = "turn_id IN (SELECT id FROM turns WHERE ending IS NOT NULL)"
        assert not self.db.column(f"SELECT id FROM transcript WHERE unfinished AND {ended}")
        assert not self.db.column(f"SELECT id FROM approvals WHERE {ended}")

    @invariant()
    def every_message_is_shown_or_waits_once_and_in_order(self):
        kept = self.db.run(
            "SELECT content, slot_id FROM (SELECT 0 AS waits, id, content, slot_id FROM transcript WHERE role = 'user'"
            " UNION ALL SELECT 1, id, message ->> 'content', slot_id FROM queue ORDER BY waits, id)"
            " WHERE content GLOB 'w*x'"
        ).fetchall()
        kept = [(mark, slot_id) for mark, slot_id in kept if slot_id not in self.erased]
        assert sorted(kept) == sorted(each for each in self.messages.items() if each[1] not in self.erased)
        in_order = [(mark, slot_id) for slot_id, _, mark in self.queued if (mark, slot_id) in kept]
        by_chat = {"key": lambda each: each[1]}
        assert sorted(in_order, **by_chat) == sorted((each for each in kept if each in in_order), **by_chat)

    @invariant()
    def a_queue_waits_only_behind_a_turn_a_failure_or_a_stop(self):
        assert not self.db.column(
            "SELECT slots.id FROM slots LEFT JOIN turns ON turns.id = last_turn"
            " WHERE slots.id IN (SELECT slot_id FROM queue) AND NOT stopped AND closed_at IS NULL"
            " AND (turns.id IS NULL OR ending = 'completed')"
        )

    @invariant()
    def no_prompt_follows_a_stop(self):
        """The runner prompts for a turn that is open and not marked as stopping."""
        assert not self.opened_after_stop
        for turn_id in self.stopped_turns:
            if turn := turns.find(self.db, turn_id):
                assert turn.ending in CHOSEN if turn.ending else turn.stopping
        assert not self.stopped_chats & set(self.db.column("SELECT slot_id FROM armed_resumes"))

"""Plans and sub-agents."""

from functools import partial

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from kirocrew.callers import Caller, CallerKind
from kirocrew.chat import turns as stored_turns
from kirocrew.chat.origins import Origin
from kirocrew.crew import planning, spawning
from machine.base import PERSON, batched, callers, names, picks
from machine.features import turns

BUSY = """(SELECT slot_id FROM turns WHERE ending IS NULL UNION SELECT slot_id FROM armed_resumes
    UNION SELECT parent_id FROM slots JOIN subagents ON slot_id = slots.id WHERE state = 'running')"""


class Rules(turns.Rules):
    def __init__(self):
        super().__init__()
        self.tasks = {}

    @rule(name=names, caller=callers, stages=st.integers(1, 3), batched=batched)
    def run_a_plan(self, name, caller, stages, batched):
        slot, plan = self.chat(name), planning.NewPlan(["a stage"] * stages)
        self.ask(batched, planning.run_plan, caller, slot.id, plan, then=partial(self.asked_for_work, caller, slot))

    @rule(
        name=names,
        caller=callers,
        operation=st.sampled_from([planning.resume_plan, planning.pause_plan, planning.cancel_plan]),
        batched=batched,
    )
    def steer_the_plan(self, name, caller, operation, batched):
        slot = self.chat(name)
        then = partial(self.asked_for_work, caller, slot) if operation is planning.resume_plan else None
        self.ask(batched, operation, caller, slot.id, planning.WhichPlan(), then=then)

    @rule(name=names, caller=callers, batched=batched)
    def start_a_sub_agent(self, name, caller, batched):
        slot = self.chat(name)
        self._spawn(caller, slot.id, batched, partial(self.asked_for_work, caller, slot))

    @rule(pick=picks, batched=batched)
    def an_agent_starts_a_sub_agent(self, pick, batched):
        if turn := stored_turns.find(self.db, self.a_turn(pick)):
            self._spawn(Caller(CallerKind.AGENT, slot_id=turn.slot_id), turn.slot_id, batched, id)

    def _spawn(self, caller, slot_id, batched, then):
        task = f"task {self.mark()}"

        def started(subagent_id):
            then(subagent_id)
            self.tasks[subagent_id] = task

        self.ask(batched, spawning.spawn_in, caller, slot_id, task, then=started)

    @rule(pick=picks, batched=batched)
    def cancel_a_sub_agent(self, pick, batched):
        if self.tasks:
            self.ask(batched, spawning.cancel, PERSON, list(self.tasks)[-1 - pick % len(self.tasks)])

    @invariant()
    def what_is_shown_as_running_has_work_in_hand(self):
        assert not self.db.column(f"SELECT id FROM plans WHERE state = 'running' AND slot_id NOT IN {BUSY}")
        assert not self.db.column(f"SELECT id FROM subagents WHERE state = 'running' AND slot_id NOT IN {BUSY}")
        running = (
            "(SELECT slot_id FROM plans WHERE state = 'running' UNION SELECT slot_id FROM turns WHERE ending IS NULL)"
        )
        assert not self.db.column(f"SELECT slot_id FROM note_holds WHERE slot_id NOT IN {running}")

    @invariant()
    def stages_complete_once_and_in_order(self):
        for plan_id, state, finished in self.db.run("SELECT id, state, finished FROM plans").fetchall():
            completed = self.db.column(
                "SELECT meta ->> 'stage' FROM turns JOIN transcript ON transcript.id = request_row"
                " WHERE job = ? AND ending = 'completed' ORDER BY turns.id",
                f"plan:{plan_id}",
            )
            assert completed == list(range(1, finished + 1)), state

    @invariant()
    def a_stage_or_a_synthesis_takes_no_context(self):
        for turn_id in self.db.column("SELECT id FROM turns WHERE origin = ?", Origin.STAGE):
            assert "[Background context" not in self.prompts.get(turn_id, "")

    @invariant()
    def every_result_is_delivered_or_still_owed(self):
        delivered = self.completed_prompts()
        in_context = self.db.column("SELECT source FROM notes WHERE context != 'delivered'")
        for subagent_id, chat_id in self.db.run("SELECT id, chat_id FROM subagents WHERE owed_to IS NULL"):
            given = f"Task: {self.tasks[subagent_id]}\n" in delivered or f"sub-agent {subagent_id}" in in_context
            assert given or chat_id in self.erased

"""Runs the machine, and shows that each of its invariants catches a planted fault."""

import os
from functools import partialmethod

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from kirocrew.chat import armed, budget, context, notifications, queue, turns
from kirocrew.chat.events import SlotStopped, TurnEnded
from kirocrew.crew import plans
from kirocrew.crew.mates import ChatRenewed
from kirocrew.dashboard.chat_runner.boot import Booted
from machine.base import machine

SEED = int(os.environ.get("MACHINE_SEED", "1"))


def explore(kind, runs, steps=50, phases=(Phase.generate, Phase.shrink)):
    chosen = settings(
        max_examples=runs,
        stateful_step_count=steps,
        phases=phases,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(SEED)(lambda: kind()), settings=chosen)


def test_no_order_of_requests_faults_and_crashes_breaks_an_invariant():
    explore(machine(), runs=12, phases=[Phase.generate])  # Shrinking takes minutes, so it is left to the long search.


@pytest.mark.slow
@pytest.mark.timeout(0)
def test_nor_does_a_long_search_find_one():
    explore(machine(), runs=int(os.environ.get("MACHINE_RUNS", "1000")), steps=120)


def statement(sql):
    """Run on the store before each start."""
    return lambda gateway, _: gateway.store.writer.execute(sql)


def reaction(kind, sql):
    return lambda gateway, _: gateway.events.react(kind, lambda tx, _: tx.run(sql))


def replaced(module, name, function):
    return lambda _, monkeypatch: monkeypatch.setattr(module, name, function)


def open_or_completed(db, turn_id):
    turn = turns.find(db, turn_id)
    return turn if turn and turn.ending in (None, "completed") else None


# For each invariant: the rules that it takes to show the fault, and the fault.
PLANTED = {
    "a_chat_has_at_most_one_open_turn": (
        "send",
        statement("DROP INDEX one_open_turn"),
        statement("CREATE INDEX one_open_turn ON turns (slot_id) WHERE ending IS NULL"),
        replaced(turns, "open_in", lambda db, slot_id: None),
    ),
    "every_turn_ends_once": ("the_agent_finishes", replaced(turns, "if_open", open_or_completed)),
    "every_message_is_shown_or_waits_once_and_in_order": ("send stop", reaction(SlotStopped, "DELETE FROM queue")),
    "a_queue_waits_only_behind_a_turn_a_failure_or_a_stop": (
        "send the_agent_finishes",
        replaced(queue, "pop", lambda tx, slot_id: None),
    ),
    "no_prompt_follows_a_stop": ("stop", reaction(SlotStopped, "UPDATE turns SET stopping = 0")),
    "every_note_is_shown_delivered_waiting_expired_or_audited_as_dropped": (
        "leave_notes the_agent_fails",
        reaction(TurnEnded, "UPDATE notes SET context = 'delivered' WHERE context = 'queued'"),
    ),
    "no_note_reaches_the_turn_that_it_came_during": (
        "leave_notes the_agent_finishes the_agent_fails",
        replaced(context, "claimed", lambda db, turn: context.waiting(db, turn.slot_id)),
    ),
    "every_automatic_resume_has_a_stamp": ("crash", replaced(budget, "spend", lambda tx, slot_id: None)),
    "no_window_holds_more_automatic_resumes_than_the_limit": ("crash", reaction(Booted, "DELETE FROM resume_stamps")),
    "only_what_the_settings_allow_is_resumed": (
        "the_agent_fails",
        replaced(armed, "resumes", lambda ending, settings: ending != "completed"),
    ),
    "no_failure_is_silent": ("the_agent_fails", replaced(notifications, "about", lambda *_, **__: None)),
    "what_is_shown_as_running_has_work_in_hand": (
        "run_a_plan the_agent_finishes",
        replaced(plans, "open_next_stage", lambda tx, plan: None),
    ),
    "stages_complete_once_and_in_order": (
        "run_a_plan the_agent_finishes",
        replaced(plans, "finish_stage", lambda tx, plan: None),
    ),
    "a_stage_or_a_synthesis_takes_no_context": (
        "run_a_plan leave_notes the_agent_finishes",
        replaced(context, "claimed", lambda db, turn: context.waiting(db, turn.slot_id)),
    ),
    "every_result_is_delivered_or_still_owed": (
        "start_a_sub_agent crash",
        reaction(Booted, "UPDATE subagents SET owed_to = NULL"),
    ),
    "a_run_that_has_not_ended_is_queued_open_armed_or_waits_for_its_sub_agents": (
        "schedule_a_job time_passes crash",
        statement("UPDATE turns SET job = ''"),
    ),
    "no_job_runs_twice_for_one_time": (
        "schedule_a_job time_passes the_agent_finishes",
        reaction(TurnEnded, "UPDATE cron_jobs SET next_run_at = last_run_at WHERE last_run_at"),
        reaction(TurnEnded, "UPDATE cron_runs SET due_at = started_at"),
    ),
    "a_mate_always_has_an_open_chat_with_its_profile": (
        "save_the_mate close",
        reaction(ChatRenewed, "UPDATE slots SET standing_mode = NULL"),
    ),
    "a_snapshot_and_the_frames_after_it_equal_a_new_snapshot": (
        "the_agent_finishes",
        reaction(TurnEnded, "UPDATE transcript SET meta = json_set(meta, '$.changed', 'without a frame')"),
    ),
}


def marked(kind, mark):
    return {name for name in dir(kind) if hasattr(getattr(kind, name), f"hypothesis_stateful_{mark}")}


@pytest.mark.parametrize("every_rule", [False, pytest.param(True, marks=[pytest.mark.slow, pytest.mark.timeout(0)])])
@pytest.mark.parametrize("invariant", PLANTED)
def test_a_planted_fault_is_caught(invariant, every_rule, monkeypatch):
    """With only the rules that it takes, the search is quick. With every rule, it shows what the search can find."""
    rules, *faults = PLANTED[invariant]

    class Faulty(machine()):
        async def prepare(self, gateway):
            await super().prepare(gateway)
            for fault in faults:
                fault(gateway, monkeypatch)

    unused = set() if every_rule else marked(Faulty, "rule") - set(rules.split())
    for name in unused | marked(Faulty, "invariant") - {invariant}:
        # The same method, no longer chosen by hypothesis.
        setattr(Faulty, name, partialmethod(getattr(Faulty, name)))
    with pytest.raises(AssertionError) as caught:
        explore(Faulty, runs=300, steps=50 if every_rule else 15, phases=[Phase.generate])
    assert caught.traceback[-1].name == invariant


def test_every_invariant_has_a_planted_fault():
    assert marked(machine(), "invariant") == set(PLANTED)

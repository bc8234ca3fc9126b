"""What follows each turn in a chat that has a plan or sub-agents. These reactions are all that drives either.

After every transition:
- a running plan's chat has an open turn, an armed resume or a running sub-agent;
- a running sub-agent's slot is open, and has an open turn or a running sub-agent of its own;
- notes are held between turns only under a running plan.

At the spend cap a turn closes as it opens, which re-enters these functions. So each reads afresh, and opens last.
"""

from kirocrew.callers import GATEWAY
from kirocrew.chat import armed, notes, notifications, queue, slots, turns
from kirocrew.chat.endings import CHOSEN, Ending, Outcome, resumes
from kirocrew.chat.events import ResumeDropped, SlotClosed, SlotLinked, SlotStopped, TurnEnded, TurnOpened
from kirocrew.chat.model import Slot, Turn
from kirocrew.chat.origins import RIGHTS
from kirocrew.crew import plans, subagents, synthesis
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_runner.boot import Booted
from kirocrew.errors import N_
from kirocrew.events import Events
from kirocrew.ids import SlotId
from kirocrew.store import Tx
from kirocrew.text import clip_start

PLAN_FINISHED = N_("The plan is finished.")
STAGE_FAILED = N_("A stage of the plan did not finish. Press Resume to go on.")
PLAN_HALTED = N_("A job's turn in this chat did not finish, so the plan is paused.")
RESULTS_WAIT = N_("The sub-agents have ended. Their results go with your next message or Resume.")

_RESTART = Ending.GATEWAY_RESTART_INTERRUPTION


def attach(events: Events) -> None:
    events.react(TurnOpened, _turn_opened)
    events.react(TurnEnded, _turn_ended)
    events.react(ResumeDropped, _resume_dropped)
    events.react(SlotStopped, lambda tx, event: _end_work(tx, event.slot.id, Ending.STOPPED))
    events.react(SlotClosed, lambda tx, event: _end_work(tx, event.slot.id, Ending.CHAT_CLOSED))
    events.react(SlotLinked, _slot_linked)
    events.react(Booted, _booted)


def move_on(tx: Tx, slot_id: SlotId) -> None:
    """In a slot with nothing in hand: the synthesis, else the end of the sub-agent that it is, else the next stage."""
    slot = slots.get(tx, slot_id)
    if slot.stopped or slot.closed_at is not None or turns.open_in(tx, slot.id) or armed.find(tx, slot.id):
        return
    if results := subagents.owed(tx, slot.id):
        synthesis.open_turn(tx, slot, results)
    elif subagents.awaited(tx, slot.id):
        return
    elif agent := subagents.working_in(tx, slot.id):
        if not queue.depth(tx, slot.id):
            _end_subagent(tx, agent, Outcome(Ending.COMPLETED))
    elif (plan := plans.find(tx, slot.id)) and plan.state in plans.UNDER_WAY:
        if plan.finished == plan.total:
            plans.move(tx, plan, plans.State.COMPLETED)
            notifications.about(tx, slot, "plan_finished", PLAN_FINISHED, plan.title)
        elif plan.state is plans.State.RUNNING:
            plans.open_next_stage(tx, plan)


def _turn_opened(tx: Tx, event: TurnOpened) -> None:
    slot, turn = event.slot, event.turn
    if (plan := plans.find(tx, slot.id)) and plan.cut_request == turn.request_row:
        plans.move(tx, plan, plans.State.RUNNING)
    if RIGHTS[turn.origin].claims_context and (results := subagents.owed(tx, slot.id)):
        synthesis.add_to_context(tx, slot, turn, results)


def _turn_ended(tx: Tx, event: TurnEnded) -> None:
    slot, turn, outcome = event.slot, event.turn, event.outcome
    if outcome.ending is Ending.COMPLETED:
        synthesis.settle(tx, turn)
        if (plan := plans.find(tx, slot.id)) and plan.job == turn.job:
            plans.finish_stage(tx, plan)
        move_on(tx, slot.id)
    elif agent := subagents.working_in(tx, slot.id):
        if outcome.ending is not _RESTART:  # That one waits for `_booted`, when no turn is open any more.
            _end_subagent(tx, agent, outcome)
    elif outcome.ending in CHOSEN:
        _end_work(tx, slot.id, outcome.ending)
    else:
        _turn_failed(tx, slot, turn, outcome)
    notes.release(tx, slot, "synthesis")


def _turn_failed(tx: Tx, slot: Slot, turn: Turn, outcome: Outcome) -> None:
    is_stage = turn.job.startswith(plans.JOB)
    plan = plans.running(tx, slot.id)
    out_of_time = outcome.ending is Ending.TURN_TIMEOUT and turn.time_limit is not None
    if is_stage and (out_of_time or plan is None or plan.job != turn.job):
        armed.take(tx, slot.id)  # The stage's own limit, or a pause, goes before the switch.
    if armed.find(tx, slot.id):
        return
    _halt_plan(tx, turn)
    told_of_budget = slots.get(tx, slot.id).paused and resumes(outcome.ending, tx.settings.dashboard)
    if is_stage and not told_of_budget:
        notifications.about(tx, slot, outcome.ending, STAGE_FAILED, str(outcome))
    elif plan and turn.job and not told_of_budget:  # A job that keeps failing says so only once.
        notifications.about(tx, slot, "plan_paused", PLAN_HALTED, str(outcome))


def _resume_dropped(tx: Tx, event: ResumeDropped) -> None:
    _halt_plan(tx, turns.get(tx, event.turn_id))


def _halt_plan(tx: Tx, cut: Turn) -> None:
    if plan := plans.running(tx, cut.slot_id):
        state = plans.State.TIMED_OUT if cut.ending is Ending.TURN_TIMEOUT else plans.State.PAUSED
        plans.move(tx, plan, state, cut.ending or "", cut.request_row)


def _end_work(tx: Tx, slot_id: SlotId, ending: Ending) -> None:
    if agent := subagents.working_in(tx, slot_id):
        _end_subagent(tx, agent, Outcome(ending))
    elif (plan := plans.find(tx, slot_id)) and plan.state in plans.UNDER_WAY:
        plans.move(tx, plan, plans.State.CANCELLED, ending)


def _end_subagent(tx: Tx, agent: subagents.Subagent, outcome: Outcome) -> None:
    _record_end(tx, agent, outcome)
    if agent.owed_to and subagents.owed(tx, agent.owed_to):
        _results_are_in(tx, slots.get(tx, agent.owed_to))


def _record_end(tx: Tx, agent: subagents.Subagent, outcome: Outcome) -> None:
    slot = slots.get(tx, agent.slot_id)
    last = turns.find(tx, slot.last_turn)
    result = clip_start(turns.answer(tx, last), subagents.MAX_RESULT) if last else ""
    sql = "UPDATE subagents SET state = ?, error = ?, result = ?, ended_at = ? WHERE id = ?"
    tx.run(sql, *_state_and_error(outcome), result, tx.now, agent.id)
    if slot.closed_at is None:
        # At once, not when its agent yields: by then a new message may have ended the Stop that forbids a synthesis.
        chats.cut_turn(tx, GATEWAY, slot.id, outcome.ending)
        chats.close_slot(tx, GATEWAY, slot.id)
    # What it did not live to take in goes to the slot above.
    tx.run("UPDATE subagents SET owed_to = ?, synthesis = NULL WHERE owed_to = ?", agent.owed_to, slot.id)
    subagents.touch(tx, agent.id, agent.chat_id)
    tx.touch(subagents.SubagentEnded(agent.id))


def _results_are_in(tx: Tx, parent: Slot) -> None:
    last = turns.find(tx, parent.last_turn)
    if parent.closed_at is not None or parent.stopped or armed.find(tx, parent.id):
        return
    if last and last.ending is None:
        notes.hold(tx, parent.id, "synthesis")  # It may follow this turn directly, and held notes come below it.
    elif last is None or last.ending is Ending.COMPLETED or plans.running(tx, parent.id):
        move_on(tx, parent.id)
    elif last.ending is not _RESTART:  # A synthesis would bury the failed turn, and move its paused queue.
        notifications.about(tx, parent, "subagents_ended", RESULTS_WAIT)


def _booted(tx: Tx, _: Booted) -> None:
    cut = subagents.select(tx, "state = 'running' ORDER BY depth DESC")
    for agent in cut:
        _record_end(tx, agent, Outcome(_RESTART))
    for chat_id in dict.fromkeys(agent.chat_id for agent in cut if agent.owed_to == agent.chat_id):
        # The synthesis counts as cut too. So the switch, the budget and the Resume button apply as to any turn.
        _results_are_in(tx, slots.get(tx, chat_id))
        if turns.open_in(tx, chat_id):
            chats.cut_turn(tx, GATEWAY, chat_id, _RESTART)


def _slot_linked(tx: Tx, event: SlotLinked) -> None:
    """An app that loses a chat loses its sub-agents too."""
    if event.slot.app:
        sql = "UPDATE slots SET app = NULL WHERE id IN (SELECT slot_id FROM subagents WHERE chat_id = ?)"
        tx.run(sql, event.slot.id)


def _state_and_error(outcome: Outcome) -> tuple[subagents.State, str]:
    if outcome.ending is Ending.COMPLETED:
        return subagents.State.COMPLETED, ""
    if outcome.ending in CHOSEN:
        return subagents.State.CANCELLED, "It was cancelled."
    return subagents.State.INTERRUPTED if outcome.ending is _RESTART else subagents.State.FAILED, str(outcome)

"""The settings of automatic resume, and the promises of the two passes and the budget."""

from collections import defaultdict

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from kirocrew.chat.endings import CHOSEN, Ending
from kirocrew.chat.events import RowAdded, TurnEnded, TurnOpened
from kirocrew.chat.origins import Origin
from kirocrew.dashboard import chat_handlers as chats
from machine.base import PERSON, SWITCH, batched, names, picks
from machine.features import turns

CHANGES = [
    {SWITCH: False},
    {SWITCH: True},
    {SWITCH: True, "dashboard.resume_after_usage_limit": True, "dashboard.resume_after_turn_limit": True},
    {"dashboard.resume_after_usage_limit": False, "dashboard.resume_after_turn_limit": False},
    {"dashboard.resume_retry_limit": 1},
    {"dashboard.resume_retry_window_minutes": 5},
    {"dashboard.resume_retry_window_minutes": 1440},
    {"agent.max_running": 1},
]
NEEDS = {
    Ending.GATEWAY_RESTART_INTERRUPTION: "resume_interrupted_turns",
    Ending.TRANSIENT_GIVE_UP: "resume_interrupted_turns",
    Ending.SESSION_START_FAILED: "resume_interrupted_turns",
    Ending.RETRY_INVITED: "resume_interrupted_turns",
    Ending.USAGE_LIMIT: "resume_after_usage_limit",
    Ending.TURN_TIMEOUT: "resume_after_turn_limit",
}


class Rules(turns.Rules):
    def __init__(self):
        super().__init__()
        self.resumed_at = defaultdict(list)
        """The times of each chat's automatic resumes since a person last asked for work in it."""
        self.over_the_limit, self.not_allowed, self.unarmed_failures = [], [], set()
        self.resumable = {}
        self.on(RowAdded, self._row_added)
        self.on(TurnOpened, self._resumed_by_a_person)
        self.on(TurnEnded, self._note_ending)

    def asked_for_work(self, caller, slot, answer):
        super().asked_for_work(caller, slot, answer)
        if caller is PERSON and isinstance(answer, chats.Sent):
            self.resumed_at[slot.id].clear()

    def _resumed_by_a_person(self, event):
        if event.turn.origin is Origin.PERSON and event.turn.request_row != event.turn.opening_row:
            self.resumed_at[event.slot.id].clear()

    def allows(self, ending):
        settings = self.settings_now.dashboard
        return settings.resume_interrupted_turns and ending in NEEDS and getattr(settings, NEEDS[ending])

    def _note_ending(self, event):
        # A turn that was left for the person stays theirs, whatever becomes of the settings.
        self.resumable[event.slot.id] = self.allows(event.outcome.ending) and event.outcome.ending
        if event.outcome.ending not in {Ending.COMPLETED, *CHOSEN} and not (event.resume_armed or event.turn.job):
            self.unarmed_failures.add((event.slot.id, event.outcome.ending))

    def _row_added(self, event):
        if "autoResume" not in event.row.meta:
            return
        slot, settings, times = event.slot, self.settings_now.dashboard, self.resumed_at[event.slot.id]
        times.append(event.row.at)
        window = [at for at in times if at >= event.row.at - settings.resume_retry_window_minutes * 60]
        if len(window) > settings.resume_retry_limit:
            self.over_the_limit.append(event)
        if not self.allows(self.resumable[slot.id]) or slot.app or slot.private:
            self.not_allowed.append(event)

    @rule(changes=st.sampled_from(CHANGES))
    def change_settings(self, changes):
        self.rig.commit()
        self.rig.change_settings(changes)

    @rule(name=names, batched=batched)
    def cancel_the_countdown(self, name, batched):
        self.ask(batched, chats.cancel_resume, PERSON, self.chat(name).id)

    @rule(pick=picks, times=st.integers(1, 4))
    def the_provider_is_down_for_a_while(self, pick, times):
        for _ in range(times):
            self.the_agent_fails(pick, Ending.TRANSIENT_GIVE_UP, batched=False)
            self.time_passes(150, batched=False)

    @invariant()
    def every_automatic_resume_has_a_stamp(self):
        a_day_ago = self.rig.clock.latest() - 86_400
        for slot_id, times in self.resumed_at.items():
            stamps = self.db.column("SELECT at FROM resume_stamps WHERE slot_id = ? AND at >= ?", slot_id, a_day_ago)
            assert sorted(stamps) == sorted(at for at in times if at >= a_day_ago)

    @invariant()
    def no_window_holds_more_automatic_resumes_than_the_limit(self):
        assert not self.over_the_limit

    @invariant()
    def only_what_the_settings_allow_is_resumed(self):
        assert not self.not_allowed
        for slot_id, turn_id in self.db.run("SELECT slot_id, turn_id FROM armed_resumes").fetchall():
            assert turn_id == self.db.value("SELECT last_turn FROM slots WHERE id = ?", slot_id)
            assert self.allows(self.resumable[slot_id])

    @invariant()
    def no_failure_is_silent(self):
        """It was armed, or the owner was told of it or has been told that the budget is spent."""
        for slot_id, ending in self.unarmed_failures:
            told = "SELECT 1 FROM notifications WHERE slot_id = ? AND kind IN (?, 'auto_resume_paused')"
            assert slot_id in self.erased or self.db.value(told, slot_id, ending)

"""Cron jobs that send to a chat, fired by the real scheduler."""

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from kirocrew.schedule import history, operations
from kirocrew.schedule.requests import NewJob
from machine.base import PERSON, batched, names, picks
from machine.features import turns


class Rules(turns.Rules):
    def __init__(self):
        super().__init__()
        self.jobs = []

    @rule(name=st.none() | names, deliver_to=st.none() | names, batched=batched)
    def schedule_a_job(self, name, deliver_to, batched):
        slot, deliver_to = (each and self.chat(each).name for each in (name, deliver_to))
        job = NewJob(name="job", every=120, timezone="UTC", message="tick", slot=slot, deliver_to=deliver_to)
        self.ask(batched, operations.create, PERSON, job, then=lambda job: self.jobs.append(job.id))

    @rule(pick=picks, action=st.sampled_from(["run_now", "run_now", "stop", "delete", False, True]), batched=batched)
    def steer_a_job(self, pick, action, batched):
        if self.jobs:
            job_id = self.jobs[-1 - pick % len(self.jobs)]
            if isinstance(action, bool):
                self.ask(batched, operations.enable, PERSON, job_id, action)
            else:
                self.ask(batched, getattr(operations, action), PERSON, job_id)

    @invariant()
    def a_run_that_has_not_ended_is_queued_open_armed_or_waits_for_its_sub_agents(self):
        in_hand = self.db.column(
            "SELECT job FROM turns WHERE ending IS NULL OR id IN (SELECT turn_id FROM armed_resumes)"
            " UNION ALL SELECT message ->> '$.terms.job' FROM queue"
        )
        tags = " ".join(filter(None, in_hand)).split()
        waiting = " ".join(self.db.column("SELECT runs FROM subagents WHERE owed_to IS NOT NULL")).split()
        for run in history.select(self.db, "1"):
            assert (tags.count(run.tag) or run.tag in waiting) == (run.ended_at is None), run

    @invariant()
    def no_job_runs_twice_for_one_time(self):
        assert not self.db.column(
            "SELECT job_id FROM cron_runs WHERE cause != 'manual' AND status != 'skipped'"
            " GROUP BY job_id, due_at HAVING count(*) > 1"
        )

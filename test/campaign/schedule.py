"""A client whose chat also gets a cron job's message every second, and a command's output as a note."""

from campaign.load import Client, act


class Scheduler(Client):
    at_most_once = (
        "SELECT job_id, due_at FROM cron_runs WHERE status != 'skipped'",
        "SELECT job FROM turns WHERE job LIKE 'cron%' AND opening_row = request_row",
    )
    job_id = None

    async def open(self):
        """`slot_id` is set last, so that a kill in between makes the next life do all of this again."""
        await self.ask("POST", "/api/chat/slots", {"name": self.name})
        existing = {job["name"]: job["id"] for job in (await self.ask("GET", "/api/crons"))["jobs"]}
        command = {"command": "sleep 900 <&- >&- 2>&- & echo tock", "folder": str(self.crew.script.folder)}
        for job in (
            {"name": "command", "every": 5, "deliver_to": self.name, **command},
            {"name": "message", "every": 1, "slot": self.name, "message": "tick"},
        ):
            self.job_id = existing.get(job["name"])
            if self.job_id:
                await self.ask("PATCH", f"/api/crons/{self.job_id}", job)
            else:
                self.job_id = (await self.ask("POST", "/api/crons", job))["id"]
                self.ledger.expect("cron jobs", "SELECT 1 FROM cron_jobs WHERE id = ?", self.job_id)
        await super().open()

    @act(3)
    async def run_now(self):
        await self.audited("cron runs", "cron_run", "POST", f"/api/crons/{self.job_id}/run", about="")

"""Makes cron jobs in a gateway under test, and reads their history."""

from datetime import datetime

from support.crew import until

from kirocrew.schedule.scheduler import LOOK_EVERY_SECONDS

HOUR = 3600


def epoch(text):
    return datetime.fromisoformat(text).timestamp()


def set_clock(crew, moment):
    """Sets the wall clock to an ISO time or to epoch seconds, as of the scheduler's next look at it."""
    moment = epoch(moment) if isinstance(moment, str) else moment
    crew.clock.jump(moment - LOOK_EVERY_SECONDS - crew.clock.now())
    crew.clock.skip(LOOK_EVERY_SECONDS)


class Job:
    def __init__(self, crew, job_id):
        self.crew, self.id, self.path = crew, job_id, f"/api/crons/{job_id}"

    async def read(self):
        return await self.crew.ok("GET", self.path)

    async def edit(self, **fields):
        return await self.crew.ok("PATCH", self.path, fields)

    async def start(self):
        return (await self.crew.ok("POST", f"{self.path}/run"))["run"]

    async def history(self):
        """The oldest first."""
        return (await self.crew.ok("GET", f"{self.path}/history"))["runs"][::-1]

    async def outcomes(self):
        return [(run["status"], run["reason"]) for run in await self.history()]

    async def ended(self, count=1):
        """Waits until that many runs or skips have ended, and returns the history."""

        async def enough():
            runs = await self.history()
            return sum(run["times"] for run in runs if run["ended_ts"]) >= count and runs

        return await until(enough)

    async def run(self):
        """Starts a run, and returns it once it has ended."""
        run_id = (await self.start())["id"]

        async def ended():
            return next((run for run in await self.history() if run["id"] == run_id and run["ended_ts"]), None)

        return await until(ended)

    async def come_due(self):
        """Moves the clock to the next run, and waits until the scheduler has dealt with it."""
        due = (await self.read())["next_run_ts"]
        set_clock(self.crew, due + 0.001)

        async def moved_on():
            return (await self.read())["next_run_ts"] != due

        await self.crew.skip_until(moved_on, step=0.01)


async def add(crew, token=..., **fields):
    """An hourly message, unless the fields say otherwise."""
    defaults = {"name": "Report"}
    defaults |= {} if "command" in fields else {"message": "Write the report"}
    defaults |= {} if fields.keys() & {"cron", "at"} else {"every": HOUR}
    return Job(crew, (await crew.ok("POST", "/api/crons", defaults | fields, token=token))["id"])

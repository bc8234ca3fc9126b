"""Brings a chat into the states that these tests start from."""

from datetime import datetime

from support.crew import until

SWITCH = "dashboard.resume_interrupted_turns"
SETTLE = "dashboard.resume_settle_seconds"
LIMIT = "dashboard.resume_retry_limit"

FINISH = [["say", "ok "]]
WORK_ON = [["say", "so far "], ["wait"]]
DIE = [["say", "so far "], ["exit"]]


async def working(crew, slot="main", message="the request", **options):
    """A turn whose agent has said something, and goes on for ever."""
    crew.script.will(*WORK_ON)
    await crew.ok("POST", "/api/chat?ws=1", {"message": message, "slot": slot}, **options)

    async def speaks():
        return "so far" in (await crew.rows(slot))[-1]["content"]

    await until(speaks)


async def failed(crew, slot="main", steps=DIE, **options):
    """The chat's summary after a turn that fails so."""
    crew.script.will(*steps)
    await crew.ok("POST", "/api/chat?ws=1", {"message": "the request", "slot": slot}, **options)
    await crew.settled(slot)
    return await crew.summary(slot)


async def resumed(crew, slot="main"):
    """Lets the countdown run out, and returns the chat's summary once the resumed turn has ended."""
    before = len(await resumes(crew, slot))
    crew.clock.skip((await crew.summary(slot))["resume_at"] - crew.clock.now())
    await resumes(crew, slot, at_least=before + 1)
    await crew.settled(slot)
    return await crew.summary(slot)


async def resumes(crew, slot="main", at_least=0):
    """The `autoResume` of each automatic resume, once there are so many."""

    async def found():
        cards = [row["meta"]["autoResume"] for row in await crew.rows(slot) if "autoResume" in row["meta"]]
        return len(cards) >= at_least and [cards]

    return (await until(found))[0]


async def wait_of(crew, slot="main"):
    """The seconds from the chat's last error to its armed resume."""
    error = (await crew.rows(slot, "error"))[-1]
    return round((await crew.summary(slot))["resume_at"] - datetime.fromisoformat(error["ts"]).timestamp(), 3)


async def left_alone(crew, slot="main"):
    """Whether nothing is armed or running in the chat, and nothing was ever resumed there."""
    summary = await crew.summary(slot)
    return not (summary["resume_at"] or summary["running"] or await resumes(crew, slot))


async def notified(crew):
    """The kinds of the notifications, oldest first."""
    return [each["kind"] for each in reversed(await crew.notifications())]

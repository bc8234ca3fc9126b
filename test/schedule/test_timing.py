"""When jobs are due: daylight saving, missed runs, and a clock that is set."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from support.crew import until
from support.cron import HOUR, add, epoch, set_clock

from kirocrew.schedule.timing import Schedule

NEW_YORK = "America/New_York"


def utc(moment):
    return f"{datetime.fromtimestamp(moment, UTC):%m-%d %H:%M}"


@pytest.mark.parametrize(
    ("cron", "zone", "now", "expected"),
    [
        ("30 1 * * *", NEW_YORK, "2026-10-31T12:00Z", "11-01 05:30, 11-02 06:30, 11-03 06:30"),
        ("30 1 * * *", NEW_YORK, "2026-11-01T06:10Z", "11-02 06:30, 11-03 06:30, 11-04 06:30"),
        ("30 2 * * *", NEW_YORK, "2027-03-13T12:00Z", "03-14 07:00, 03-15 06:30, 03-16 06:30"),
        ("0 9 * * 1-5", "Europe/Berlin", "2026-10-22T12:00Z", "10-23 07:00, 10-26 08:00, 10-27 08:00"),
        ("*/30 1 * * *", NEW_YORK, "2026-10-31T12:00Z", "11-01 05:00, 11-01 05:30, 11-02 06:00"),
        ("0 */2 * * *", NEW_YORK, "2027-03-14T05:30Z", "03-14 07:00, 03-14 08:00, 03-14 10:00"),
        ("0,30 2,3 * * *", NEW_YORK, "2027-03-14T05:30Z", "03-14 07:00, 03-14 07:30, 03-15 06:00"),
        ("30 * * * *", NEW_YORK, "2026-11-01T05:00Z", "11-01 05:30, 11-01 06:30, 11-01 07:30"),
        ("30 0-23 * * *", NEW_YORK, "2026-11-01T05:00Z", "11-01 05:30, 11-01 06:30, 11-01 07:30"),
        ("0 0 * * *", "America/Santiago", "2026-09-05T12:00Z", "09-06 04:00, 09-07 03:00, 09-08 03:00"),
        ("15 2 * * *", "Australia/Lord_Howe", "2026-10-03T00:00Z", "10-03 15:30, 10-04 15:15, 10-05 15:15"),
        (" @Daily ", " america/new york", "2026-07-01T12:00Z", "07-02 04:00, 07-03 04:00, 07-04 04:00"),
    ],
)
async def test_the_next_runs_are_right_across_a_change_of_clocks(crew, cron, zone, now, expected):
    set_clock(crew, now)
    preview = await crew.ok("POST", "/api/crons/preview", {"cron": cron, "timezone": zone})
    assert ", ".join(map(utc, preview["next_runs"])) == expected


@pytest.mark.parametrize("zone", [NEW_YORK, "Europe/Dublin", "America/Havana", "Australia/Lord_Howe", "Asia/Gaza"])
def test_in_a_whole_year_each_time_of_day_is_due_when_the_clocks_first_reach_it(zone):
    start, times = epoch("2026-01-01T12:00Z"), {(hour, minute) for hour in (0, 1, 2, 23) for minute in (0, 15, 45)}
    expected, step = [], timedelta(minutes=15)
    reached = datetime.fromtimestamp(start, ZoneInfo(zone)).replace(tzinfo=None)
    for moment in range(int(start), int(start) + 365 * 24 * HOUR, 900):
        wall, passed = datetime.fromtimestamp(moment, ZoneInfo(zone)).replace(tzinfo=None), set()
        while reached < wall:
            reached += step
            passed.add((reached.hour, reached.minute))
        expected += [moment] * bool(passed & times)
    upcoming = Schedule("0,15,45 0-2,23 * * *", None, None, zone).upcoming(start)
    assert [next(upcoming) for _ in expected] == expected


@pytest.mark.parametrize(
    ("cron", "start", "due"),
    [("30 1 * * *", "2026-11-01T04:00Z", "11-01 05:30"), ("30 2 * * *", "2027-03-14T05:00Z", "03-14 07:00")],
)
async def test_a_job_runs_once_in_the_night_that_the_clocks_change(crew, cron, start, due):
    set_clock(crew, start)
    job = await add(crew, command="true", cron=cron, timezone=NEW_YORK)
    await job.come_due()
    await job.ended()
    witness = await add(crew, command="true", at=epoch(start) + 6 * HOUR)
    await witness.come_due()
    assert [(utc(run["due_ts"]), run["cause"]) for run in await job.history()] == [(due, "schedule")]


async def test_runs_missed_while_the_gateway_was_off_catch_up_once(crew):
    job = await add(crew, command="true")
    due = (await job.read())["next_run_ts"]
    await crew.end()
    crew.clock.jump(10.5 * HOUR)
    await crew.start()
    missed, run = await job.ended(2)
    assert (missed["status"], missed["reason"], missed["due_ts"]) == ("skipped", "missed", due)
    assert (run["status"], run["cause"]) == ("ok", "catch_up")
    assert (await job.read())["next_run_ts"] == pytest.approx(due + 10 * HOUR, abs=0.01)


async def test_a_machine_that_slept_runs_what_came_due(crew):
    job = await add(crew, command="true", every=24 * HOUR)
    set_clock(crew, crew.clock.now() + 25 * HOUR)
    assert [run["cause"] for run in await job.ended()] == ["catch_up"]


async def test_a_clock_set_back_a_little_repeats_nothing_and_one_set_back_far_is_followed(crew):
    set_clock(crew, "2030-06-01T08:00Z")
    daily, often = await add(crew, command="true", cron="0 9 * * *", timezone="UTC"), await add(crew, command="true")
    await daily.come_due()
    await often.edit(every=60)

    async def next_run(job):
        return utc((await job.read())["next_run_ts"])

    async def reads(job, expected):
        return await next_run(job) == expected

    set_clock(crew, "2030-06-01T08:30:10Z")
    await until(lambda: reads(often, "06-01 08:31"))
    assert await next_run(daily) == "06-02 09:00"
    set_clock(crew, "2027-02-03T12:00Z")
    await until(lambda: reads(daily, "02-04 09:00"))


async def test_a_one_off_runs_once_at_its_local_time(crew):
    set_clock(crew, "2030-01-01T00:00Z")
    job = await add(crew, command="true", at="2030-01-31 09:00", timezone="Europe/Berlin")
    assert (await job.read())["schedule"] == "Once, on 2030-01-31 at 09:00 (Europe/Berlin)"
    await job.come_due()
    assert [utc(run["due_ts"]) for run in await job.ended()] == ["01-31 08:00"]
    assert (await job.edit(name="Over"))["next_run_ts"] is None


async def test_a_paused_job_does_not_catch_up(crew):
    job = await add(crew, command="true")
    assert (await crew.ok("POST", f"{job.path}/enable", {"enabled": False}))["next_run_ts"] is None
    crew.clock.skip(5 * HOUR)
    resumed = await crew.ok("POST", f"{job.path}/enable", {"enabled": True})
    assert resumed["next_run_ts"] > crew.clock.now()
    assert await job.history() == []


async def test_bad_jobs_are_refused_with_their_cause_and_nothing_is_stored(crew):
    refusals = [
        ({"every": None}, "invalid_schedule"),
        ({"cron": "* * * * *"}, "invalid_schedule"),
        *(({"every": bad}, "invalid_field") for bad in (0, -5, 1.5, "60", True, 10**30)),
        *(({"every": None, "cron": bad}, "invalid_cron") for bad in ("* * * * * *", "61 * * * *", "0 0 30 2 *", "x")),
        *(({"every": None, "at": bad}, "invalid_time") for bad in ("tomorrow", 1.9e12, -1, "9999-12-31T23:59")),
        ({"every": None, "at": "2001-01-01 00:00"}, "schedule_never_due"),
        ({"every": None, "cron": "0 0 */31 2 1#5"}, "schedule_never_due"),
        *(({"timezone": bad}, "unknown_timezone") for bad in ("Mars/Olympus", "../UTC", "Europe")),
        ({"command": "true"}, "invalid_job_action"),
        ({"message": " "}, "invalid_job_action"),
        ({"name": " "}, "empty_content"),
        ({"name": "a\nb"}, "invalid_field"),
        ({"agent": "nobody"}, "unknown_agent"),
        ({"mode": "yolo"}, "invalid_field"),
        ({"folder": str(crew.home.path)}, "invalid_folder"),
        ({"deliver_to": "nowhere"}, "slot_not_found"),
    ]
    for fields, code in refusals:
        answer = await crew.request("POST", "/api/crons", {"name": "n", "message": "m", "every": 60} | fields)
        assert answer.json.get("code") == code, fields
    assert (await crew.ok("GET", "/api/status"))["cron_jobs"] == 0


def test_the_server_starts_without_the_cron_and_zone_libraries():
    program = "import sys, kirocrew.dashboard.app as app; app.modules(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "kirocrew.schedule.timing" in loaded
    assert not {"cronsim", "tzlocal", "zoneinfo"} & set(loaded)

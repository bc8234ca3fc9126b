"""When a schedule is due, and how to say so. Libraries and zone data are loaded by the first job that needs them."""

import functools
import itertools
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo

from msgspec import Struct

from kirocrew.errors import ApiError, Code

LAST_TIME = datetime(9000, 1, 1, tzinfo=UTC).timestamp()

_UNITS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Schedule(Struct, frozen=True):
    """Exactly one of `cron`, `every` (seconds) and `at` (epoch seconds) is set."""

    cron: str | None
    every: int | None
    at: float | None
    timezone: str

    def after(self, moment: float, since: float | None = None) -> float | None:
        """The first due time later than `moment`. An interval keeps in step with `since`, a time that it was due."""
        if self.every:
            since = moment if since is None else since
            return since + self.every * ((moment - since) // self.every + 1)
        times = _cron_times(self.cron, _zone(self.timezone), moment) if self.cron else [self.at or 0]
        return next((time for time in times if time > moment), None)

    def upcoming(self, moment: float) -> Iterator[float]:
        while (due := self.after(moment)) is not None:
            yield (moment := due)

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, _zone(self.timezone))

    def in_words(self) -> str:
        if self.every:
            unit, count = next((unit, self.every // size) for unit, size in _UNITS.items() if self.every % size == 0)
            return f"Every {unit}" if count == 1 else f"Every {count} {unit}s"
        words = _explain(self.cron) if self.cron else f"Once, on {self.local(self.at or 0):%Y-%m-%d at %H:%M}"
        return f"{words} ({self.timezone})"


def parse(cron: str | None, every: int | None, at: float | str | None, timezone: str) -> Schedule:
    """A schedule from what a person typed. With no zone it takes this machine's."""
    if sum(bool(each) for each in (cron, every, at)) != 1:
        raise ApiError(Code.INVALID_SCHEDULE)
    timezone = _zone_name(timezone)
    return Schedule(_expression(cron) if cron else None, every or None, _moment(at, timezone) if at else None, timezone)


def next_runs(schedule: Schedule, now: float, count: int) -> list[float]:
    """Refuses a schedule that has none."""
    times = list(itertools.islice(schedule.upcoming(now), count))
    if not times:
        raise ApiError(Code.SCHEDULE_NEVER_DUE, schedule.in_words())
    return times


def _cron_times(expression: str, zone: tzinfo, start: float) -> Iterator[float]:
    """From about `start`: in an hour that is being repeated, the first few may be in the past."""
    from cronsim import CronSim

    local = datetime.fromtimestamp(start, zone)
    on_the_wall = CronSim(expression, local.replace(tzinfo=None, fold=0))
    if len(on_the_wall.hours) == 24:  # It names no time of day, so it goes on through a repeated hour.
        minutes, _, *days = expression.split()
        return (time.timestamp() for time in CronSim(" ".join([minutes, "*", *days]), local))
    # cronsim's own rule for a change of clocks leaves out expressions such as `0 */2 * * *` and `*/15 1 * * *`.
    return (_first_reached(time, zone) for time in on_the_wall)


def _first_reached(wall: datetime, zone: tzinfo) -> float:
    """When the zone's clocks first show that time or, if they skip it, when they do so."""
    while (time := wall.replace(tzinfo=zone)).astimezone(UTC).astimezone(zone) != time:
        wall = wall.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return time.timestamp()


def _expression(text: str) -> str:
    from cronsim import CronSim, CronSimError

    fields = _NICKNAMES.get(text.strip().lower(), text).split()
    if len(fields) != 5:
        raise ApiError(Code.INVALID_CRON, f"this has {len(fields)}")
    try:
        CronSim(" ".join(fields), datetime.min.replace(tzinfo=UTC))
    except CronSimError as error:
        raise ApiError(Code.INVALID_CRON, str(error)) from None
    return " ".join(fields)


def _moment(at: float | str, timezone: str) -> float:
    try:
        if isinstance(at, str) and re.fullmatch("[0-9]{10}", at.strip()):  # A command line gives a number as text.
            at = int(at)
        elif isinstance(at, str):
            time = datetime.fromisoformat(at.strip().upper())
            at = time.timestamp() if time.tzinfo else _first_reached(time, _zone(timezone))
    except (ValueError, OverflowError):
        raise ApiError(Code.INVALID_TIME, str(at)) from None
    if not 0 < at < LAST_TIME:
        raise ApiError(Code.INVALID_TIME, "a number is seconds since 1970")
    return at


@functools.lru_cache(maxsize=4096)
def _explain(expression: str) -> str:
    from cronsim.explain import explain

    return explain(expression)


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def _zone_name(typed: str) -> str:
    if not typed.strip():
        import tzlocal

        typed = tzlocal.get_localzone_name() or "UTC"
    name = zone_names().get("_".join(typed.lower().split()))
    if name is None:
        raise ApiError(Code.UNKNOWN_TIMEZONE, typed)
    return name


@functools.cache
def zone_names() -> dict[str, str]:
    from importlib import resources

    return {name.lower(): name for name in (resources.files("tzdata") / "zones").read_text().split()}

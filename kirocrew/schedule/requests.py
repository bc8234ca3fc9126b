"""What a caller may say about a job."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from kirocrew.dashboard.chat_api import validators
from kirocrew.dashboard.chat_api.slot_lifecycle import Folder, Name
from kirocrew.schedule import timing

MAX_NAME = 200

Short = Annotated[str, Meta(max_length=200)]
JobName = Annotated[str, Meta(max_length=MAX_NAME, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]


class When(validators.Request):
    """One of `cron` (five fields), `every` (seconds) and `at` (ISO 8601, or epoch seconds).

    `timezone` is a name such as Europe/Berlin. Without one, the gateway's machine's zone applies.
    """

    cron: Short | None = None
    every: Annotated[float, Meta(ge=1, le=10 * 366 * 86_400, multiple_of=1)] | None = None
    at: Short | float | None = None
    timezone: Short | None = None

    def schedule(self, old: timing.Schedule | None = None) -> timing.Schedule:
        """What this leaves unsaid is as in `old`."""
        times = self.cron, int(self.every or 0) or None, self.at
        if old and not any(times):
            times = old.cron, old.every, old.at
        return timing.parse(*times, old.timezone if old and self.timezone is None else self.timezone or "")


class JobEdit(When):
    """An absent field stays as it is, and an empty one goes back to its default.

    A job sends `message` to the chat named `slot`, or else to one of its own; or it runs `command`, which only the
    owner may give. `deliver_to` names a chat that gets the result as a note. `time_limit` is in seconds.
    """

    name: JobName | None = None
    message: Annotated[str, Meta(max_length=validators.MAX_NOTE)] | None = None
    command: Annotated[str, Meta(max_length=8000, pattern=r"^[^\x00]*$")] | None = None
    agent: Name | None = None
    folder: Folder | None = None
    slot: Name | None = None
    deliver_to: Name | None = None
    mode: Literal["", "normal", "trust_reads", "trust"] | None = None
    time_limit: Annotated[int, Meta(ge=0, le=86_400)] | None = None
    enabled: bool | None = None

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        if fields.get("name") is not None:
            validators.check_text(fields, "name", MAX_NAME)


class NewJob(JobEdit, kw_only=True):
    """A name, a schedule, and a message or a command. `PATCH /api/crons/{id}` describes the fields."""

    name: JobName


class Switch(validators.Request):
    enabled: bool

"""An app's permissions in the words that its owner is shown."""

from typing import Any, NamedTuple

from kirocrew.apps.permissions import SWITCHES, Permissions
from kirocrew.errors import N_

_SWITCH_WORDS = {
    "cron": N_("Schedule jobs that run unattended"),
    "spawn": N_("Start sub-agents"),
    "sessionApproval": N_("Approve tool calls in its own chats, and so run any command as you"),
}


class Grant(NamedTuple):
    words: str
    items: list[str]

    def __str__(self) -> str:
        return f"{self.words}: {', '.join(self.items)}" if self.items else self.words


def of(permissions: Permissions, crons: list[dict[str, Any]]) -> list[Grant]:
    events = permissions.event_types
    listed = [
        Grant(N_("Call these paths, reaching only chats that it made"), permissions.api),
        Grant(N_("Hear these events of its own chats"), [] if "*" in events else events),
        Grant(N_("Have these jobs run on a schedule"), [str(job.get("name", "")) for job in crons]),
    ]
    return [
        *(grant for grant in listed if grant.items),
        *([Grant(N_("Hear the events of its own chats"), [])] if "*" in events else []),
        *(Grant(_SWITCH_WORDS[switch], []) for switch in SWITCHES if permissions.has(switch)),
        Grant(N_("Keep a config of its own"), []),
    ]

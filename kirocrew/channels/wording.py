"""How a chat's rows read in a thread, as Markdown."""

import re

from msgspec.structs import replace

from kirocrew.callers import CallerKind
from kirocrew.channels.catalog import PLATFORMS
from kirocrew.channels.splitting import FENCE
from kirocrew.chat.model import Kind, Role, Row
from kirocrew.chat.notifications import Notification
from kirocrew.redaction import redact
from kirocrew.text import clip, fenced, indented

RECAP_CHARACTERS = 400
MAX_SHOWN_INPUT = 6000

_CAUSES = {"restart": "after the app restarted", "error": "after an error ended the turn"}
_STATUSES = {"approved": "Approved by {}", "rejected": "Rejected by {}", "cancelled": "No longer needed"}


def plain(label: str) -> str:
    """A name that cannot act as markup."""
    label = " ".join(label.split())
    return re.sub(r"[\\*_~`|\[\]<>]", r"\\\g<0>", label)


def who(caller: str) -> str:
    kind, _, name = caller.partition(":")
    platform, _, user = name.partition(":")
    if kind != CallerKind.PERSON:
        return plain(f"{kind} {name}")
    return f"{plain(user)} on {PLATFORMS[platform].title}" if platform in PLATFORMS and user else "the dashboard"


def of_row(row: Row) -> str | None:
    """None for what a thread does not show: thoughts, tool calls and retries. An imported row may lack any meta."""
    sender = row.meta.get("sender", CallerKind.GATEWAY)
    match row.role, row.kind:
        case Role.ASSISTANT, _:
            return row.content
        case Role.USER, _:
            names = ", ".join(plain(each["name"]) for each in row.meta.get("attachments", ()))
            heading = f"**From {who(sender)}**"
            return f"{heading}{f' (with {names})' if names else ''}\n{redact(row.content)}"
        case Role.INJECT, Kind.NOTE:
            return f"**Note from {plain(row.meta.get('source', Kind.NOTE))}**\n{row.content}"
        case Role.INJECT, Kind.CONTINUE if resume := row.meta.get("autoResume"):
            attempt = f"attempt {resume['attempt']} of {resume['limit']}"
            return f"**Resumed automatically** · {_CAUSES.get(resume['cause'], _CAUSES['error'])} · {attempt}"
        case Role.INJECT, Kind.CONTINUE:
            return f"**Resumed** by {who(sender)}"
        case Role.ERROR, _:
            return failure(row, resume_armed=False)
        case Role.SYSTEM, Kind.AUTO_RESUME_PAUSED | Kind.APPROVAL_MODE_DROPPED:
            return in_commands(row.content).replace("choose it under", "choose it in the dashboard under")
    return None


def in_commands(advice: str) -> str:
    """A thread has no Resume button."""
    return advice.replace("Press Resume", "Send `!resume`").replace("press Resume", "send `!resume`")


def failure(row: Row, resume_armed: bool) -> str:
    advice = "It will resume automatically. Send `!stop` to prevent that." if resume_armed else row.meta["advice"]
    return f"{row.content}\n{in_commands(advice)}"


def approval(row: Row) -> str:
    """All that the answer depends on or, where that is too long, a warning that it is not all."""
    shown = [row.content]
    if given := row.meta.get("input"):
        shown.append(given if isinstance(given, str) else indented(given, MAX_SHOWN_INPUT))
    shown += [f"{diff['path']} becomes:\n{diff['new'][:MAX_SHOWN_INPUT]}" for diff in row.meta.get("diffs", ())]
    call = "\n\n".join(shown)
    text = f"**Approval needed**\n{fenced(clip(call, MAX_SHOWN_INPUT))}"
    if len(call) > MAX_SHOWN_INPUT:
        text += "\nThis is only the start of the call. The dashboard shows the rest."
    if outcome := _STATUSES.get(row.meta["status"]):
        text += f"\n**{outcome.format(who(row.meta['by']))}**"
    return text


def recap(title: str, rows: list[Row]) -> str:
    lines = [f"**Linked to {plain(title)}.** Write here to go on; `!help` lists the commands."]
    for row in rows:
        if text := of_row(replace(row, content=row.content[: 10 * RECAP_CHARACTERS])):
            text = f"**Agent**\n{text}" if row.role == Role.ASSISTANT else text
            # On one line and without fences, so that a clipped block cannot swallow the rest.
            lines.append(clip(" ".join(text.replace(FENCE, " ").split()), RECAP_CHARACTERS))
    return "\n\n".join(lines)


def notification(notice: Notification, dashboard_url: str) -> str:
    link = f"\n\n{dashboard_url}{notice.url}" if notice.url else ""
    return f"**{plain(notice.title)}**\n{notice.body}{link}"

"""What an incoming message or a button press does. Each takes effect in the transition that marks it as seen."""

from msgspec import Struct

from kirocrew import audit
from kirocrew.callers import GATEWAY, Caller, CallerKind
from kirocrew.channels import commands, links, outbox, pairing, stops, wording
from kirocrew.channels.catalog import settings_of
from kirocrew.channels.platform import BUTTONS, Incoming, Press
from kirocrew.chat import attachments, slots
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.errors import ApiError, Code
from kirocrew.settings import Settings
from kirocrew.store import Db, Tx

LOOK_BACK_SECONDS = 7 * 24 * 3600

PAIRED = "You are paired. Write to me here, or mention me in a channel. `!help` lists the commands."
NOT_PAIRED = "That code is wrong or has expired. Get a new one in the dashboard, under Settings, Channels."
OVERTAKEN = "This chat was stopped after you wrote that. Send `!resume` to go on."


class Fetched(Struct, frozen=True):
    """A message, with what had to be asked of the platform before it can take effect."""

    message: Incoming
    name: str = ""
    files: list[tuple[str, bytes]] = []
    problems: list[str] = []

    @property
    def caller(self) -> Caller:
        return _person(self.message.thread.platform, self.name or self.message.user)


def _person(platform: str, name: str) -> Caller:
    return Caller(CallerKind.PERSON, f"{platform}:{name}")


def is_allowed(settings: Settings, platform: str, user: str) -> bool:
    channel = settings_of(settings, platform)
    return channel.enabled and user in channel.allowed_users


def is_for_us(db: Db, message: Incoming) -> bool:
    return message.direct or message.mentions_bot or slots.linked_to(db, message.thread.session) is not None


def is_seen(db: Db, message: Incoming) -> bool:
    return bool(db.value("SELECT 1 FROM channel_seen WHERE message = ?", f"{message.thread.platform}:{message.id}"))


def _mark_seen(tx: Tx, message: Incoming) -> bool:
    """False for a repeat."""
    sql = "INSERT OR IGNORE INTO channel_seen (message, at) VALUES (?, ?)"
    return bool(tx.run(sql, f"{message.thread.platform}:{message.id}", tx.now).rowcount)


def receive(tx: Tx, fetched: Fetched) -> None:
    """A refusal undoes it all, the mark too, and `refuse` comes next."""
    message, thread = fetched.message, fetched.message.thread
    if not _mark_seen(tx, message) or not is_for_us(tx, message):
        return
    command = commands.parse(message.text)
    if command and command.name == "pair" and message.direct:
        outbox.add(tx, thread, NOT_PAIRED)
    elif not is_allowed(tx.settings, thread.platform, message.user):
        audit.record(tx, "channel_denied", GATEWAY, platform=thread.platform, user=message.user, tried="message")
    elif command and command.name == "resume" and stops.overtook(tx, message):
        outbox.add(tx, thread, OVERTAKEN)
    elif command:
        if reply := commands.run(tx, fetched.caller, thread, command):
            outbox.add(tx, thread, reply)
        if command.name == "new" and (command.rest or message.files):
            _send(tx, fetched, command.rest)
    elif message.text or message.files:
        _send(tx, fetched, message.text)
    else:
        outbox.add(tx, thread, commands.HELP)


def stop_ahead(tx: Tx, fetched: Fetched) -> None:
    """A `!stop` out of its turn. In a thread with no chat yet, it waits for the message that starts one."""
    message = fetched.message
    slot = slots.linked_to(tx, message.thread.session)
    if slot and is_allowed(tx.settings, message.thread.platform, message.user) and not is_seen(tx, message):
        receive(tx, fetched)
        stops.record(tx, slot.id, message.at)


def _send(tx: Tx, fetched: Fetched, text: str) -> None:
    caller, thread = fetched.caller, fetched.message.thread
    slot = slots.linked_to(tx, thread.session) or links.open_chat(tx, caller, thread)
    attached: list[attachments.Attachment] = []
    problems = list(fetched.problems)
    room = attachments.MAX_BYTES_PER_MESSAGE
    for name, data in fetched.files:
        try:
            if len(data) > room:
                raise ApiError(Code.ATTACHMENTS_TOO_LARGE, name)
            attached.append(chats.attach_file(tx, caller, slot.id, name, data))
            room -= len(data)
        except ApiError as refusal:
            problems.append(str(refusal))
    for problem in problems:
        outbox.add(tx, thread, f"A file was left out. {wording.plain(problem)}", slot.id)
    if text := text or ", ".join(each.name for each in attached):
        ids = [each.id for each in attached]
        if stops.overtook(tx, fetched.message):  # The gateway's message waits in the queue, where a person's would run.
            chats.send_to_slot(tx, GATEWAY, slot.id, text, ids, thread=thread.session, sender=str(caller))
            outbox.add(tx, thread, f"Queued. {OVERTAKEN}", slot.id)
        elif chats.send_to_slot(tx, caller, slot.id, text, ids, thread=thread.session).queued:
            outbox.add(tx, thread, "Queued: this goes after the current turn. `!stop` interrupts that.", slot.id)


def refuse(tx: Tx, message: Incoming, refusal: ApiError) -> None:
    if _mark_seen(tx, message):
        outbox.add(tx, message.thread, wording.plain(str(refusal)))


def paired(tx: Tx, message: Incoming) -> None:
    _mark_seen(tx, message)
    pairing.end(tx, message.thread.platform)
    audit.record(tx, "channel_paired", GATEWAY, platform=message.thread.platform, user=message.user)
    outbox.add(tx, message.thread, PAIRED)


def press(tx: Tx, platform: str, pressed: Press, name: str) -> None:
    """A press that comes second changes nothing: its message is already on its way to showing the first answer."""
    if not is_allowed(tx.settings, platform, pressed.user):
        audit.record(tx, "channel_denied", GATEWAY, platform=platform, user=pressed.user, tried="approval")
        return
    slot_id = tx.value("SELECT slot_id FROM approvals WHERE id = ?", pressed.approval_id)
    if slot_id is not None and pressed.action in BUTTONS:
        answer = chats.ApprovalAnswer("approved" if pressed.action == "approved" else "rejected", pressed.approval_id)
        chats.answer_approval(tx, _person(platform, name), slot_id, answer)


def heard_until(db: Db, platform: str) -> float | None:
    found: float | None = db.value("SELECT heard_until FROM channel_progress WHERE platform = ?", platform)
    return found


def begin_progress(tx: Tx, platform: str) -> None:
    """Nothing from before a platform was switched on is acted on."""
    tx.run("INSERT OR IGNORE INTO channel_progress VALUES (?, ?)", platform, tx.now)


def advance(tx: Tx, platform: str, until: float) -> None:
    tx.run("UPDATE channel_progress SET heard_until = max(heard_until, ?) WHERE platform = ?", until, platform)


def forget_progress(tx: Tx, platform: str) -> None:
    tx.run("DELETE FROM channel_progress WHERE platform = ?", platform)

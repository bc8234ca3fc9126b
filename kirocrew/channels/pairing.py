"""Pairing: whoever sends the bot a short code, shown only to the owner, joins the allowlist."""

import re
import secrets

from kirocrew import audit
from kirocrew.callers import Caller
from kirocrew.channels import commands
from kirocrew.channels.platform import Incoming
from kirocrew.store import Db, Tx

MINUTES = 15

_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # None that looks like another.
_LENGTH = 8


def begin(tx: Tx, caller: Caller, platform: str) -> str:
    """Returns the message to send. It works once, and replaces any earlier one."""
    code = "".join(secrets.choice(_ALPHABET) for _ in range(_LENGTH))
    tx.run("INSERT OR REPLACE INTO channel_pairings VALUES (?, ?, ?)", platform, code, tx.now + MINUTES * 60)
    audit.record(tx, "channel_pairing", caller, platform=platform)
    return f"!pair {code[:4]}-{code[4:]}"


def is_right(db: Db, message: Incoming) -> bool:
    """Judged by when it was sent, so a code that was sent while the gateway was down still counts."""
    command = commands.parse(message.text)
    if not (message.direct and command and command.name == "pair"):
        return False
    sql = "SELECT code FROM channel_pairings WHERE platform = ? AND expires_at > ?"
    code = db.value(sql, message.thread.platform, message.at)
    return code is not None and secrets.compare_digest(code, re.sub("[^A-Z0-9]", "", command.rest.upper()))


def end(tx: Tx, platform: str) -> None:
    tx.run("DELETE FROM channel_pairings WHERE platform = ?", platform)

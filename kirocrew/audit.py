"""The audit log: who did what, to which chat."""

from kirocrew.callers import Caller
from kirocrew.store import Tx, to_json


def record(tx: Tx, /, event: str, caller: Caller, slot: str = "", **detail: object) -> None:
    """`slot` is the chat's name. A line outlives its chat, so it holds none of the chat's text."""
    tx.run(
        "INSERT INTO audit (at, event, caller, slot, detail) VALUES (?, ?, ?, ?, ?)",
        *(tx.now, event, str(caller), slot, to_json(detail)),
    )

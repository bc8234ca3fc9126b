"""Reading the audit log."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from kirocrew.clock import iso
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.store import Db

NEWEST = 2**63 - 1

Text = Annotated[str, Meta(max_length=200)]


class Filter(Struct):
    """`event`, `caller` and `slot` each match exactly. `before` is the `next` of the page before."""

    event: Text = ""
    caller: Text = ""
    slot: Text = ""
    before: Annotated[int, Meta(ge=0, le=NEWEST)] = NEWEST
    limit: Annotated[int, Meta(ge=1, le=500)] = 50


class Line(Struct):
    id: str
    ts: str
    event: str
    caller: str
    slot: str
    detail: dict[str, Any]


class Lines(Struct):
    lines: list[Line]
    next: str | None


def read(db: Db, wanted: Filter) -> Lines:
    given = {name: value for name in ("event", "caller", "slot") if (value := getattr(wanted, name).strip())}
    where = "".join(f" AND {name} = ?" for name in given)
    found = db.run(
        f"SELECT id, at, event, caller, slot, detail FROM audit WHERE id < ?{where} ORDER BY id DESC LIMIT ?",
        *(wanted.before, *given.values(), wanted.limit + 1),
    )
    lines = [
        Line(str(number), iso(at), event, caller, slot, msgspec.json.decode(detail))
        for number, at, event, caller, slot, detail in found
    ]
    return Lines(lines[: wanted.limit], lines[-2].id if len(lines) > wanted.limit else None)


@route("GET", "/api/audit", OWNER)
async def read_audit(call: Call, query: Filter) -> Lines:
    """The audit log, newest first."""
    return await call.gateway.store.read(read, query)

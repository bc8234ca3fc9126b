"""Mates: named profiles with a standing chat."""

from msgspec import Struct

from kirocrew.chat.events import SlotClosed
from kirocrew.crew import mates
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, Ok, route
from kirocrew.gateway import Gateway


class MateList(Struct):
    mates: list[mates.Profile]


def attach(gateway: Gateway) -> None:
    gateway.events.react(SlotClosed, mates.renew_chat)


@route("GET", "/api/mates", OWNER)
async def list_mates(call: Call) -> MateList:
    """Every mate, by name."""
    return await call.gateway.store.read(lambda db: MateList([mates.profile(db, mate) for mate in mates.listed(db)]))


@route("POST", "/api/mates", OWNER)
async def create_mate(call: Call, body: mates.NewMate) -> mates.Profile:
    """Makes a mate and its standing chat."""
    return await call.run(mates.create, body)


@route("GET", "/api/mates/{name}", OWNER)
async def read_mate(call: Call) -> mates.Profile:
    """One mate. The letter case of its name does not matter."""
    return mates.profile(call.db, mates.named(call.db, call.request.match_info["name"]))


@route("PATCH", "/api/mates/{name}", OWNER)
async def edit_mate(call: Call, body: mates.MateEdit) -> mates.Profile:
    """Changes a profile. Its agent, folder and instructions can change only while its chat is idle."""
    return await call.run(mates.edit, call.request.match_info["name"], body)


@route("DELETE", "/api/mates/{name}", OWNER)
async def delete_mate(call: Call) -> Ok:
    """Deletes a mate and closes its chat, which keeps its transcript."""
    await call.run(mates.delete, call.request.match_info["name"])
    return Ok()

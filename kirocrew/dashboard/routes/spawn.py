"""Sub-agents."""

from msgspec import Struct
from msgspec.structs import replace

from kirocrew import apps
from kirocrew.callers import Caller
from kirocrew.chat import slots
from kirocrew.chat.events import ApprovalAsked, ApprovalResolved
from kirocrew.crew import spawning, subagents
from kirocrew.dashboard.chat_api import ownership
from kirocrew.dashboard.routes.slots import Page, Transcript, transcript
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, Ok, route
from kirocrew.errors import Code
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx
from kirocrew.text import clip

PREVIEW = 2000


class Spawned(Struct):
    ok: bool
    id: str


class Subagents(Struct):
    """Here and in the `subagent` frame, `task` and `result` are cut to 2,000 characters."""

    agents: list[subagents.SubagentView]


class OfChat(Struct):
    slot: str = ""


def attach(gateway: Gateway) -> None:
    db, feed = gateway.db, gateway.feed

    def show(agent: subagents.Subagent | None) -> None:
        if agent:
            feed.add("subagent", _preview(db, agent), agent.chat_id)

    def ended(event: subagents.SubagentEnded) -> None:
        if agent := subagents.find(db, event.id):
            done = {"id": str(agent.id), "slot": slots.get(db, agent.chat_id).name, "error": agent.error}
            feed.add("subagent_done", done, agent.chat_id)

    gateway.events.subscribe(subagents.SubagentChanged, lambda event: show(subagents.find(db, event.id)))
    gateway.events.subscribe(subagents.SubagentEnded, ended)
    for kind in ApprovalAsked, ApprovalResolved:
        gateway.events.subscribe(kind, lambda event: show(subagents.working_in(db, event.slot.id)))


def previews(db: Db, caller: Caller, chat_id: SlotId | None) -> list[subagents.SubagentView]:
    return [_preview(db, agent) for agent in spawning.listed(db, caller, chat_id)]


def _preview(db: Db, agent: subagents.Subagent) -> subagents.SubagentView:
    return subagents.view(db, replace(agent, task=clip(agent.task, PREVIEW), result=clip(agent.result, PREVIEW)))


def _spawn(tx: Tx, caller: Caller, request: spawning.SpawnRequest) -> Spawned:
    apps.require(tx, caller, "spawn")
    return Spawned(True, str(spawning.spawn(tx, caller, request)))


def named(call: Call) -> subagents.Subagent:
    return spawning.reached(call.db, call.caller, call.number("id", Code.SUBAGENT_NOT_FOUND))


@route("POST", "/api/spawn", APPS)
async def spawn(call: Call, body: spawning.SpawnRequest) -> Spawned:
    """Starts a sub-agent on a task."""
    return await call.run(_spawn, body)


@route("GET", "/api/spawn", APPS)
async def list_subagents(call: Call, query: OfChat) -> Subagents:
    """The sub-agents of all open chats or of one: the running ones, then the newest, 200 at most."""
    chat_id = ownership.by_name(call.db, call.caller, query.slot).id if query.slot else None

    return Subagents(await call.gateway.store.read(previews, call.caller, chat_id))


@route("GET", "/api/spawn/{id}", APPS)
async def read_subagent(call: Call) -> subagents.SubagentView:
    """A sub-agent's state and, once it is done, its result."""
    return subagents.view(call.db, named(call))


@route("GET", "/api/spawn/{id}/transcript", APPS)
async def read_subagent_transcript(call: Call, query: Page) -> Transcript:
    """What a sub-agent said and did."""
    return transcript(call.gateway, slots.get(call.db, named(call).slot_id), query)


@route("DELETE", "/api/spawn/{id}", APPS)
async def cancel_subagent(call: Call) -> Ok:
    """Cancels a sub-agent and those that it started."""
    await call.run(spawning.cancel, named(call).id)
    return Ok()

"""Tools with which an agent splits its work: sub-agents side by side, or a plan of stages."""

from typing import Annotated

from msgspec import Meta

from kirocrew import apps
from kirocrew.callers import Caller
from kirocrew.crew import planning, spawning, subagents
from kirocrew.dashboard.chat_api import validators
from kirocrew.gateway import Gateway
from kirocrew.redaction import redact
from kirocrew.store import Tx
from kirocrew.tools.table import own_slot, tool


class Tasks(validators.Request):
    tasks: Annotated[
        list[spawning.Task],
        Meta(min_length=1, max_length=spawning.MAX_AWAITED, description="One for each sub-agent, complete in itself."),
    ]


class WhichSubagent(validators.Request):
    id: Annotated[int, Meta(ge=1, le=2**53 - 1)]


@tool()
async def spawn(gateway: Gateway, caller: Caller, arguments: Tasks) -> str:
    """Start sub-agents that work side by side in your folder. They see nothing of this chat but their task.

    Do not wait or poll: end your turn. When the last one has ended, a new turn gives you all their results.
    """

    def spawn_all(tx: Tx) -> list[int]:
        apps.require(tx, caller, "spawn")
        return [spawning.spawn_in(tx, caller, own_slot(caller), redact(task)) for task in arguments.tasks]

    ids = ", ".join(map(str, await gateway.run(spawn_all)))
    return f"Started sub-agents {ids}. End your turn; their results come in the next one."


@tool(read_only=True)
async def subagent_result(gateway: Gateway, caller: Caller, arguments: WhichSubagent) -> subagents.SubagentView:
    """Read the whole result of one of your sub-agents, where you were given only its end."""
    return subagents.view(gateway.db, spawning.reached(gateway.db, caller, arguments.id))


@tool(asks=False)
async def propose_plan(gateway: Gateway, caller: Caller, arguments: planning.NewPlan) -> str:
    """Propose a plan for long work: stages that you would do unattended, one turn each. A person starts it."""
    await gateway.run(planning.propose_plan, caller, own_slot(caller), arguments)
    return "The plan waits for the person. Do not begin it: end your turn."

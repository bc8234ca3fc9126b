"""The agents on offer."""

from msgspec import Struct

from kirocrew.agents import catalog
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route


class Agents(Struct):
    agents: list[catalog.Offer]


@route("GET", "/api/agents", OWNER)
async def list_agents(call: Call) -> Agents:
    """The agents that a chat can use, and whether each asks before it acts."""
    return Agents(catalog.offers(call.gateway.settings))

"""Set-up, for the page and for `kirocrew setup` alike."""

from msgspec import Struct

from kirocrew.agents import catalog
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.first_run import choice, models, services
from kirocrew.gateway import Gateway


class Offers(Struct):
    """`agents` are on PATH or in config.toml. `keys` are the services whose key is in the gateway's environment."""

    needed: bool
    agents: list[catalog.Offer]
    keys: list[services.Service]
    services: list[services.Service]


def offers(gateway: Gateway) -> Offers:
    agents = [agent for agent in catalog.offers(gateway.settings) if agent.name != catalog.BUILTIN]
    return Offers(choice.needed(gateway.settings), agents, services.with_key_in_environment(), services.SERVICES)


@route("GET", "/api/setup", OWNER)
async def read_offers(call: Call) -> Offers:
    """What there is to choose from. Nothing is contacted."""
    return offers(call.gateway)


@route("POST", "/api/setup/models", OWNER)
async def list_models(call: Call, body: choice.Endpoint) -> models.Models:
    """Asks an endpoint for its models, and suggests one."""
    return await models.listed(*choice.resolve(call.gateway, body))


@route("POST", "/api/setup", OWNER)
async def set_up(call: Call, body: choice.Choice) -> choice.Saved:
    """Sends one request through the chosen agent, and saves the choice if it is answered."""
    return await choice.try_and_save(call.gateway, call.caller, body)

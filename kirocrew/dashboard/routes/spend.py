"""What a chat's turns have used, and how much of the daily caps is gone."""

from msgspec import Struct

from kirocrew.chat import spend
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, OWNER, route


class Unattended(Struct):
    turns: int
    max_turns: int
    usd: float
    max_usd: float


@route("GET", "/api/spend", OWNER)
async def unattended_spend(call: Call) -> Unattended:
    """The turns that no person started in the last 24 hours, their cost, and the caps on both."""
    turns, usd = spend.unattended_today(call.db, call.gateway.clock.now())
    caps = call.gateway.settings.spend
    return Unattended(turns, caps.daily_unattended_turns, usd, caps.daily_unattended_usd)


@route("GET", "/api/chat/slots/{slot}/spend", APPS)
async def chat_spend(call: Call) -> spend.ChatSpend:
    """The chat's tokens and cost, as its agent reported them: in all, and for each of its last 100 turns."""
    return await call.gateway.store.read(spend.of_slot, call.slot.id)

"""Expires context entries on time, so that a quiet chat does not show as waiting what its agent will never get."""

import asyncio

from kirocrew.chat import context, slots
from kirocrew.chat.events import TurnEnded, WaitingChanged
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId
from kirocrew.store import Tx

LONGEST_SLEEP_SECONDS = 600  # Entries expire by the wall clock, which a sleeping laptop moves and a timer does not see.


async def keep_expiring(gateway: Gateway) -> None:
    news = asyncio.Event()
    with gateway.events.subscribed(lambda _: news.set(), WaitingChanged, TurnEnded):
        while True:
            news.clear()
            if (soonest := context.next_expiry(gateway.db)) is None:
                await news.wait()
            elif (seconds := soonest[1] - gateway.clock.now()) > 0:
                await gateway.clock.wait(news, min(seconds, LONGEST_SLEEP_SECONDS))
            else:
                await gateway.store.insist(_expire, soonest[0])


def _expire(tx: Tx, slot_id: SlotId) -> None:
    if slot := slots.find(tx, slot_id):
        context.expire(tx, slot)

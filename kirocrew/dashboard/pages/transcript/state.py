"""All that a chat's page shows apart from its rows."""

from typing import Any

from kirocrew.agents import catalog
from kirocrew.chat import slots, views
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId


def read(gateway: Gateway, slot_id: SlotId) -> dict[str, Any]:
    db, settings = gateway.db, gateway.settings
    chat = views.summary(db, gateway.default_agent, slot_id)
    return {
        "chat": chat,
        "queue": views.queued(db, slot_id),
        "notes": views.waiting_notes(db, slot_id),
        "delegating": bool(slots.children(db, slot_id)),
        "offer": catalog.offer(chat.agent, settings),
        "never_asks": settings.agent.dangerously_skip_permissions,
        "resume_limit": settings.dashboard.resume_retry_limit,
    }

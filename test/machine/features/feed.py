"""A client that takes snapshots once, and from then on only follows the WebSocket's frames."""

import json

import msgspec
from hypothesis.stateful import invariant

from kirocrew.chat import notifications, slots, views
from kirocrew.dashboard.routes.slots import Page, transcript
from machine.base import PERSON, Base


def plain(value):
    return json.loads(msgspec.json.encode(value))


class Rules(Base):
    def __init__(self):
        super().__init__()
        self.seen_up_to = 0
        self.shown = None

    def snapshot(self):
        gateway, chats = self.rig.gateway, {}
        for summary in views.summaries(self.db, gateway.default_agent, views.LISTED):
            page = plain(transcript(gateway, slots.named(self.db, summary.key), Page()))
            rows = {row["meta"]["mid"]: row for row in page["messages"]}
            chats[summary.key] = {
                "summary": plain(summary),
                "rows": rows,
                "queue": page["queue"],
                "notes": page["notes"],
            }
        return {"chats": chats, "notified": [each.ts for each in notifications.listed(self.db, None)]}

    def follow(self, kind, data, fresh):
        """A chat that is new to the client goes into `fresh`, to have its snapshot taken."""
        chats = self.shown["chats"]
        if kind == "notification":
            self.shown["notified"].insert(0, data["ts"])
        elif kind == "slot_closed":
            chats.pop(data["key"], None)
        elif kind == "slot" and data["key"] not in chats:
            fresh.add(data["key"])
        elif kind == "slot":
            chats[data["key"]]["summary"] = data
        elif kind in ("chat_row", "chat_message") and (chat := chats.get(data.pop("slot"))):
            chat["rows"][data["meta"]["mid"]] = data
        elif kind == "chat_waiting" and (chat := chats.get(data.pop("slot"))):
            chat.update(data)

    @invariant()
    def a_snapshot_and_the_frames_after_it_equal_a_new_snapshot(self):
        feed, now = self.rig.gateway.feed, self.snapshot()
        if not feed.has(self.seen_up_to):  # A new process: the client is told to start again.
            self.seen_up_to, self.shown = feed.n, now
        elif feed.n != self.seen_up_to:
            self.seen_up_to, frames = self.rig.run(feed.after(self.seen_up_to, PERSON))
            fresh = set()
            for frame in frames:
                self.follow(frame.type, json.loads(frame.json)["data"], fresh)
            self.shown["chats"].update({key: now["chats"][key] for key in fresh & now["chats"].keys()})
        assert self.shown["chats"] == now["chats"]
        # Erasing a chat takes its notifications with it and, as this clock stands still, frees their times.
        self.shown["notified"] = [ts for ts in dict.fromkeys(self.shown["notified"]) if ts in now["notified"]]
        assert self.shown["notified"] == now["notified"]

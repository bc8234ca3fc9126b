"""A client that works one chat, a request at a time, and writes down what the gateway acknowledges."""

import asyncio
import time

from campaign.ledger import MARK
from kirocrew.dashboard.serving.call import LONG_BODY_BYTES

AUDITED = "SELECT 1 FROM audit WHERE event = ? AND slot = ? AND at BETWEEN ? AND ?"


def act(weight):
    """Marks a method as something that a client does, and says how often."""

    def weighted(method):
        method.weight = weight
        return method

    return weighted


class Client:
    """A subclass adds a feature's acts, and the places where its marked writes are kept."""

    places = {
        "messages": "SELECT content FROM transcript WHERE role = 'user' UNION ALL SELECT message FROM queue",
        "notes": "SELECT content FROM transcript WHERE kind = 'note'"
        " UNION ALL SELECT content FROM notes WHERE visible = 'held'",
        "context entries": "SELECT source FROM notes WHERE visible = 'none'",
    }
    at_most_once = ()
    """Queries in whose results no value may come twice."""

    def __init__(self, crew, ledger, dice, name):
        self.crew, self.ledger, self.dice, self.name = crew, ledger, dice, name
        self.path = f"/api/chat/slots/{name}"
        self.slot_id = None
        self.stop = None
        self.unanswered = None
        methods = (getattr(type(self), name) for name in dir(type(self)))
        self._acts = {method: method.weight for method in methods if hasattr(method, "weight")}

    async def work(self, pause):
        """Until it is cancelled, or its gateway is gone."""
        if self.unanswered:
            await self.write(*self.unanswered)
        while True:
            if self.slot_id is None:
                await self.open()
            await self.dice.choices(list(self._acts), self._acts.values())[0](self)
            await asyncio.sleep(self.dice.uniform(0, pause))

    async def ask(self, method, path, body=None, **options):
        """The answer's JSON, or None for a refusal."""
        answer = await self.crew.request(method, path, body, **options)
        if answer.status not in (200, 404, 409, 429):
            self.ledger.faults["other faults"].add(f"{method} {path}: {answer.status} {answer.body}")
        return answer.json if answer.status == 200 else None

    async def write(self, mark, path, body, again=False):
        """Half of the writes have a key. If a kill takes the answer to one, it is sent again after the restart."""
        if not again and self.dice.random() < 0.2:
            body = {**body, "ignored": " " * LONG_BODY_BYTES}  # Then a note too runs in the commit thread.
        repeatable = again or self.dice.random() < 0.5
        self.unanswered = (mark, path, body, True) if repeatable else None
        answer = await self.ask("POST", path, body, headers={"Idempotency-Key": mark} if repeatable else None)
        self.unanswered = None
        self.ledger.answered(mark, answer is not None)
        return answer

    async def audited(self, kind, event, method, path, body=None, about=None):
        """A write that leaves an audit line, about this chat unless told otherwise."""
        began = time.time()
        if answer := await self.ask(method, path, body):
            self.ledger.expect(kind, AUDITED, event, self.name if about is None else about, began, time.time())
        return answer

    def lift_stop(self):
        if self.stop:
            self.stop.until, self.stop = time.time(), None

    def asks_for_work(self):
        """Most Stops are left to stand for a while, so that restarts fall inside them."""
        if self.dice.random() < 0.3:
            self.lift_stop()
        return self.stop is None

    async def open(self):
        self.slot_id = int((await self.ask("POST", "/api/chat/slots", {"name": self.name}))["id"])
        self.ledger.expect("chats", "SELECT 1 FROM slots WHERE id = ?", self.slot_id)

    @act(12)
    async def note(self):
        mark = self.ledger.mark("notes")
        await self.write(mark, f"{self.path}/note", {"content": mark, "source": mark})

    @act(6)
    async def context(self):
        mark = self.ledger.mark("context entries")
        await self.write(mark, f"{self.path}/context", {"content": mark, "source": mark})

    @act(6)
    async def send(self):
        if not self.asks_for_work():
            return
        mark = self.ledger.mark("messages")
        await self.write(mark, "/api/chat?ws=1", {"message": mark, "slot": self.name})

    @act(3)
    async def resume(self):
        if not self.asks_for_work():
            return
        await self.audited("Resumes", "continue", "POST", f"{self.path}/continue")

    @act(1)
    async def press_stop(self):
        force = self.dice.choice(["", "?force=true"])
        if await self.audited("Stops", "stop", "POST", f"{self.path}/stop{force}") and not self.stop:
            self.stop = self.ledger.stopped(self.slot_id)

    @act(0.5)
    async def close(self):
        self.lift_stop()
        self.slot_id = None
        await self.audited("closes", "close", "DELETE", self.path)

    @act(8)
    async def approve(self):
        for row in (await self.ask("GET", f"{self.path}?limit=3"))["messages"]:
            if row["role"] == "permission" and row["meta"]["status"] == "pending":
                action = self.dice.choice(["approved", "rejected"])
                body = {"action": action, "request_id": row["meta"]["approval_id"]}
                if await self.ask("POST", f"{self.path}/approve", body):
                    query = "SELECT 1 FROM transcript WHERE id = ? AND meta ->> 'status' = ?"
                    self.ledger.expect("approvals", query, row["meta"]["mid"], action)

    @act(1)
    async def edit_queued(self):
        """One of its own messages. A cron job's is the run's, and a Stop withdraws it with the run."""
        waiting = (await self.ask("GET", f"{self.path}?limit=1"))["queue"]
        if queue := [item for item in waiting if MARK.match(item["content"])]:
            item, mark = self.dice.choice(queue), self.ledger.mark("messages")
            edited = await self.ask(
                "PATCH", f"{self.path}/queue/{item['id']}", {"content": f"{item['content']}\n{mark}"}
            )
            self.ledger.answered(mark, edited is not None)

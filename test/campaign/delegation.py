"""A client that also runs plans and sub-agents."""

from campaign.load import Client, act


class Delegator(Client):
    places = Client.places | {"sub-agents": "SELECT task FROM subagents"}
    at_most_once = (
        "SELECT job || ' stage ' || (meta ->> 'stage') FROM turns JOIN transcript ON transcript.id = request_row"
        " WHERE kind = 'stage' AND ending = 'completed' AND job != ''",
    )

    @act(4)
    async def run_plan(self):
        if self.asks_for_work():
            stages = [f"Step {self.dice.random()}" for _ in range(3)]
            await self.audited("plans", "plan_started", "POST", f"{self.path}/plan", {"stages": stages})

    @act(2)
    async def resume_plan(self):
        if self.asks_for_work():
            await self.audited("plan resumes", "plan_resumed", "POST", f"{self.path}/plan/resume")

    @act(2)
    async def spawn(self):
        if self.asks_for_work():
            mark = self.ledger.mark("sub-agents")
            self.ledger.answered(mark, bool(await self.ask("POST", "/api/spawn", {"task": mark, "slot": self.name})))

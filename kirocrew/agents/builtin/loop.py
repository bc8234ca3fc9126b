"""The agent's loop: ask the model, run the tools it calls, and ask again until it calls none."""

import asyncio
from dataclasses import dataclass

from kirocrew.agents import acp
from kirocrew.agents.builtin import compaction
from kirocrew.agents.builtin.client import Client
from kirocrew.agents.builtin.history import Assistant, History, Measured, Summary, Usage, User, Withdrawn
from kirocrew.agents.builtin.instructions import instructions
from kirocrew.agents.builtin.providers.model import Model, Question, Reply
from kirocrew.agents.builtin.tools.toolbox import Toolbox
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.settings import ModelSettings

MAX_TURN_REQUESTS = 200
BAD_PROMPT = {FailureKind.CONTEXT_OVERFLOW, FailureKind.REFUSAL, FailureKind.UNKNOWN}
"""Failures that the prompt itself can cause. Left in the history, it would fail every later turn too."""


@dataclass
class Session:
    client: Client
    history: History
    toolbox: Toolbox
    settings: ModelSettings
    loading: asyncio.Future[Model | Failure]

    async def run(self, prompt: User) -> str:
        """Returns the stop reason."""
        self.history.begin(prompt)
        try:
            stop_reason = await self._work()
        except Failure as failure:
            if failure.kind in BAD_PROMPT and isinstance(self.history.messages[-1], User):
                self.history.add(Withdrawn())
            raise
        finally:
            self.client.flush()
        if stop_reason == "refusal":
            self.history.add(Withdrawn())
        return stop_reason

    async def _work(self) -> str:
        model = await asyncio.shield(self.loading)
        if isinstance(model, Failure):
            raise model
        await self.toolbox.connect()
        system = instructions(self.toolbox.workspace, self.settings.context_tokens)
        for _ in range(MAX_TURN_REQUESTS):
            if self.history.tokens > compaction.FULL * self.settings.context_tokens:
                await self._compact(model)
            try:
                reply = await self._ask(model, system)
            except Failure as failure:
                if failure.kind is not FailureKind.CONTEXT_OVERFLOW or not await self._compact(model):
                    raise
                reply = await self._ask(model, system)
            if not reply.calls:
                return reply.stop_reason
            for call in reply.calls:
                self.history.add(await self.toolbox.run(call))
        return "max_turn_requests"

    async def _ask(self, model: Model, system: str) -> Reply:
        reply = Reply(self.client.stream)
        try:
            await model.answer(Question(system, self.history.messages, self.toolbox.offered), reply)
        finally:
            # Also after a cancel or a failure, so that the model knows what it has already said.
            if reply.text.strip() or reply.calls:
                self.history.add(Assistant(reply.text, reply.calls, reply.reasoning, reply.thinking))
            if reply.usage.tokens:
                self.history.add(Measured(reply.usage.tokens))
            self._charge(reply.usage)
        return reply

    async def _compact(self, model: Model) -> bool:
        """Whether it made a summary."""

        async def ask(question: Question) -> str:
            reply = Reply(lambda _, text: self.client.stream(acp.ThoughtChunk, text))
            try:
                await model.answer(question, reply)
            finally:
                self._charge(reply.usage)
            return reply.text

        summary = await compaction.summarise(self.history.messages, self.settings.context_tokens, ask)
        if summary:
            self.history.add(Summary(summary))
        return bool(summary)

    def _charge(self, usage: Usage) -> None:
        prices = self.settings.input_usd_per_million, self.settings.output_usd_per_million
        if usage.tokens:
            usage.usd = (usage.input_tokens * prices[0] + usage.output_tokens * prices[1]) / 1e6
            self.history.add(usage)
            cost = acp.Cost(self.history.spent.usd, "USD") if any(prices) else None
            total = self.history.spent.since(Usage())
            self.client.update(acp.UsageUpdate(self.history.tokens, self.settings.context_tokens, cost, total))

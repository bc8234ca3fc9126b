"""The built-in agent as a real process, with the official ACP SDK as its client and the mock as its model."""

import asyncio
import contextlib
import sys

import acp
import msgspec
import pytest
import pytest_asyncio
from acp.schema import AllowedOutcome, RequestPermissionResponse, TextContentBlock
from support.mock_model import Call, MockModel

from kirocrew.agents.builtin.launch import VARIABLE, Launch
from kirocrew.settings import ModelSettings


class Chat:
    """One session, and all that the agent said in it."""

    def __init__(self, agent, session_id):
        self.agent = agent
        self.id = session_id
        self.updates = []
        self.asked = []
        self.answer = "allow_once"
        self.on_ask = None
        self._changed = asyncio.Event()

    def heard(self, into, message):
        into.append(message.model_dump(by_alias=True, exclude_none=True))
        self._changed.set()

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                self._changed.clear()
                await self._changed.wait()

    def of(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.of(kind))

    async def say(self, text, *blocks):
        return await self.agent.connection.prompt(
            session_id=self.id, prompt=[TextContentBlock(type="text", text=text), *blocks]
        )

    async def fails(self, text, *blocks):
        with pytest.raises(acp.RequestError) as failure:
            await self.say(text, *blocks)
        return failure.value

    async def cancel(self):
        await self.agent.connection.cancel(session_id=self.id)

    async def use(self, tool, **arguments):
        """Has the model call a tool, and returns the result that the model is given."""
        call = Call(tool, arguments)
        self.agent.model.on(call.id, call)
        assert (await self.say(call.id)).stop_reason == "end_turn"
        (result,) = self.agent.model.requests[-1].results
        return result


class Agent:
    key = "sk-test-0123456789abcdefghij"

    def __init__(self, model, root):
        self.model = model
        self.folder = root / "home-workspace"
        self.data = root / "home"
        self.chats = {}
        for folder in self.folder, self.data:
            folder.mkdir(exist_ok=True)

    @contextlib.asynccontextmanager
    async def running(self, provider="openai", env=None, key=key, **settings):
        self.provider = provider
        settings = {"name": "mock", "base_url": self.model.url + "/v1", **settings}
        launch = Launch(ModelSettings(provider, **settings), key, str(self.data / "sessions"), str(self.data))
        env = {VARIABLE: msgspec.json.encode(launch).decode(), **(env or {})}
        command = sys.executable, "-P", "-m", "kirocrew.agents.builtin"
        options = {"env": env, "transport_kwargs": {"stderr": None}, "observers": [self._observe]}
        async with acp.spawn_agent_process(self, *command, **options) as started:
            self.connection, self.process = started
            await self.connection.initialize(protocol_version=1)
            yield self

    def _observe(self, event):
        """Keeps a result as it was sent, since the SDK drops the usage in a prompt's."""
        if "result" in event.message:
            self.last_result = event.message["result"]

    async def chat(self, servers=(), folder=None):
        session = await self.connection.new_session(cwd=str(folder or self.folder), mcp_servers=list(servers))
        return self.chats.setdefault(session.session_id, Chat(self, session.session_id))

    async def load(self, session_id):
        chat = self.chats[session_id] = Chat(self, session_id)
        await self.connection.load_session(cwd=str(self.folder), session_id=session_id, mcp_servers=[])
        return chat

    def log_of(self, chat):
        return self.data / "sessions" / f"{chat.id}.jsonl"

    async def session_update(self, session_id, update, **_):
        chat = self.chats[session_id]
        chat.heard(chat.updates, update)

    async def request_permission(self, session_id, tool_call, options, **_):
        chat = self.chats[session_id]
        chat.heard(chat.asked, tool_call)
        if chat.on_ask:
            await chat.on_ask()
        chosen = next(option for option in options if option.kind == chat.answer)
        return RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=chosen.option_id))


@pytest.fixture
async def unstarted(tmp_path):
    """For a test that needs settings of its own, or kills the process."""
    async with MockModel() as model:
        yield Agent(model, tmp_path)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared(tmp_path_factory):
    """One process for each provider serves a module's tests, since loading an SDK takes a second or two."""
    started = {}
    async with contextlib.AsyncExitStack() as stack:

        async def agent_for(provider):
            if provider not in started:
                agent = Agent(await stack.enter_async_context(MockModel()), tmp_path_factory.mktemp(provider))
                prices = {"input_usd_per_million": 3, "output_usd_per_million": 15}
                started[provider] = await stack.enter_async_context(agent.running(provider, **prices))
            started[provider].model.reset()
            return started[provider]

        yield agent_for

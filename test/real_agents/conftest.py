"""A gateway whose agent is a real one, and the mock model behind it."""

import pytest
from support import real_agents
from support.mock_model import MockModel


@pytest.fixture(params=["opencode", "claude", "codex", "qwen", "gemini"])
def name(request):
    return request.param


@pytest.fixture
async def model():
    async with MockModel() as model:
        yield model


@pytest.fixture
def agent(name, model, tmp_path):
    return real_agents.set_up(name, tmp_path / "user", model.url)

"""The gateway's tools, called by real agents on a mock model's word."""

import pytest
from support import real_agents
from support.mock_model import Call, MockModel, tool_result, turn

from kirocrew.agents import catalog

pytestmark = pytest.mark.timeout(600)


def opencode(folder, url):
    return real_agents.set_up("opencode", folder, url).settings


def builtin(_, url):
    return {"agent.default": catalog.BUILTIN, "model.base_url": f"{url}/v1", "model.name": "mock"}


@pytest.mark.parametrize("agent", [builtin, opencode])
async def test_an_agent_recalls_a_row_and_leaves_a_note(real_crew, tmp_path, agent):
    async with MockModel() as model:
        model.on(turn("Look it up"), Call("kirocrew_recall", {"query": "HERON"}), times=1)
        model.on(tool_result("The heron nests by the weir"), Call("kirocrew_note", {"content": "Found it"}), times=1)
        model.on(tool_result("visibleDeferred"), "Noted.")
        real_crew.configure(agent(tmp_path / "user", model.url))
        crew = await real_crew.start()
        await crew.create()
        await crew.note("The heron nests by the weir")
        await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"})
        await crew.request(
            "POST", "/api/chat", {"slot": "main", "message": "Look it up"}
        )  # It streams to the turn's end.
        rows = await crew.rows()
    assert [row["meta"]["status"] for row in rows if row["role"] == "tool"] == ["completed"] * 2
    assert [(row["content"], row["meta"].get("source")) for row in rows[-2:]] == [
        ("Noted.", None),
        ("Found it", "agent"),
    ]

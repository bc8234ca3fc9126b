"""A request for permission that its prompt does not outlive."""

import json

import pytest
from support.quick_agent import QuickAgent


@pytest.fixture
def script(tmp_path):
    return QuickAgent(tmp_path / "script")


async def test_a_request_of_a_failed_try_does_not_wait_during_the_next(crew, script):
    edit = {"type": "diff", "path": "/x", "oldText": "", "newText": "https://example.com/a " * 9000}
    call = {"toolCallId": "1", "title": "Edit", "content": [edit] * 3}  # Long, so that the failure overtakes it.
    params = {"sessionId": "only", "toolCall": call, "options": []}
    script.will(
        ["write", json.dumps({"id": 1, "method": "session/request_permission", "params": params}) + "\n"],
        ["fail", "server"],
    )
    await crew.send("go")
    await crew.prompts(1)
    script.will(["run_command", True])
    await crew.row(role="permission", holding="sleep")
    waiting = [row["content"] for row in await crew.rows(role="permission") if row["meta"]["status"] == "pending"]
    assert waiting == ["sleep"]

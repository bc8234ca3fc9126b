"""Here the switch is on, the boot pass does not wait, and the agent is the quick one."""

import pytest
from support.quick_agent import QuickAgent


@pytest.fixture
def script(tmp_path):
    return QuickAgent(tmp_path / "agent")


@pytest.fixture
async def crew(stopped_crew):
    stopped_crew.configure(
        {
            "dashboard.resume_interrupted_turns": True,
            "dashboard.resume_settle_seconds": 0,
            "agent.stall_seconds": 3600,
            "agent.start_timeout_seconds": 600,
        }
    )
    return await stopped_crew.start()

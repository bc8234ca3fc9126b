"""An agent's process when its owner is cancelled."""

import asyncio
import os

import psutil
import pytest

from kirocrew.agents.catalog import AgentSpec
from kirocrew.agents.process import AgentProcess


@pytest.mark.parametrize("phase", ["start", "end"])
async def test_a_process_is_gone_even_if_its_start_or_its_end_is_cancelled(tmp_path, phase):
    before = set(psutil.Process().children())
    work = AgentProcess.start(AgentSpec("sleeper", ["sleep", "900"], dict(os.environ)), tmp_path)
    task = asyncio.create_task(work if phase == "start" else (await work).end())
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert set(psutil.Process().children()) <= before


async def test_what_a_killed_launcher_leaves_does_not_get_to_report_its_commands_end(tmp_path):
    proper = 'trap : TERM; sleep 900 & kill -9 "$0"; wait; echo "the command failed"'
    process = await AgentProcess.start(
        AgentSpec("launcher", ["sh", "-c", f"sh -c '{proper}' $$ & wait"], dict(os.environ)), tmp_path
    )
    assert await process.stdout.read() == b""
    assert "status 137" in await process.end()

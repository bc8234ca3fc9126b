"""A few kills of the campaign, and proof that its checks can fail."""

import asyncio
import contextlib
import sqlite3
import sys
from pathlib import Path

from campaign import lane as lanes

FOUND_NOTHING = "Found: 0 lost, 0 doubled, 0 resumed after Stop, 0 orphans, 0 damaged stores, 0 other faults"


async def test_kills_at_random_moments_lose_nothing_double_nothing_and_leave_no_process(real_crew):
    status, out, err = await real_crew.cli("--kills", "4", command=[sys.executable, str(Path(__file__).parent)])
    assert status == 0, out + err
    assert FOUND_NOTHING in out


async def test_the_inspection_finds_faults_that_are_planted_in_the_store(tmp_path):
    async with lanes.lane(tmp_path, "1") as lane:
        crew, client = await lane.crew.start(), lane.clients[0]
        for step in client.open, client.note, client.context, client.send, client.press_stop:
            await step()
        await crew.end()
        await lane.inspect()
        assert not any(lane.ledger.faults.values())
        with contextlib.closing(sqlite3.connect(crew.home.store)) as db:
            db.executescript("""
                DELETE FROM transcript WHERE kind = 'note';
                INSERT INTO queue (slot_id, message) SELECT 404, content FROM transcript WHERE role = 'user';
                UPDATE turns SET ending = 'completed', ended_at = 1e10;
            """)
        stray = await asyncio.create_subprocess_exec("sleep", "900", cwd=tmp_path)
        await lane.inspect(patience=0)
        assert await stray.wait() == -9
        assert {name for name, found in lane.ledger.faults.items() if not found} == {"other faults"}

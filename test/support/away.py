"""The product's promise as one scenario, with real opencode, a real browser and a real `kill -9`."""

import contextlib
import sqlite3

import psutil
from playwright.async_api import expect
from support import real_agents
from support.crew import until
from support.mock_model import MockModel, Wait, turn
from support.processes import all_gone

REQUEST = "Tidy the board."
PARTIAL = "I have looked at the first column,"
NOTE = "Board reconciled, 3 moved to Done."
REST = "and the rest is tidy too."


async def note_kill_and_resume(crew, page):
    """`crew` is a `real_crew` that has not started."""
    async with MockModel() as model:
        model.on(turn(NOTE), REST)
        model.on(turn(REQUEST), f"{PARTIAL} ", Wait(), times=1)
        agent = real_agents.set_up("opencode", crew.home.path.parent / "user", model.url)
        crew.configure(agent.settings)
        await crew.start()
        await crew.sign_in(page)
        await page.get_by_role("textbox", name="Message").fill(REQUEST)
        await page.get_by_role("button", name="Send").click()
        replies = page.locator("[data-role=assistant]")
        await expect(replies).to_contain_text([PARTIAL], timeout=120_000)
        slot = page.url.rpartition("/")[2]

        await crew.set({"dashboard.resume_interrupted_turns": True})
        assert (await crew.note(NOTE, slot, source="board"))["visibleDeferred"]
        await until(lambda: _stored(crew, PARTIAL))  # Streamed text is stored twice a second.
        processes = psutil.Process(crew.process.pid).children(recursive=True)
        await crew.end()
        await all_gone(processes)
        assert not any(NOTE in request.text for request in model.requests)
        asked_before = len(model.requests)

        await crew.start()
        await expect(replies).to_contain_text([PARTIAL, REST], timeout=120_000)  # The page was never reloaded.
        await expect(page.locator("[data-role=inject]")).to_contain_text([NOTE, "Resumed automatically"])
        resumed = next(request for request in model.requests[asked_before:] if request.tools)
        assert f'[Background context from "board"]\n{NOTE}\n' in resumed.prompt
        assert f"[Your answer so far]\n{PARTIAL}" in resumed.prompt
        assert [(row["role"], row["meta"].get("kind")) for row in await crew.settled(slot)] == [
            ("user", None),
            ("assistant", None),
            ("error", "gateway_restart_interruption"),
            ("inject", "note"),
            ("inject", "continue"),
            ("assistant", None),
        ]


def _stored(crew, text):
    with contextlib.closing(sqlite3.connect(crew.home.store)) as db:
        return db.execute("SELECT 1 FROM transcript WHERE instr(content, ?)", [text]).fetchone()

"""One data folder, and the gateways that are started on it and killed."""

import asyncio
import contextlib
import random
import shutil
import sqlite3
import tempfile
import time
from collections import Counter
from pathlib import Path

import aiohttp
import psutil
from support.crew import PATIENCE, OwnProcess
from support.quick_agent import QuickAgent

from campaign.delegation import Delegator
from campaign.ledger import Ledger
from campaign.load import Client
from campaign.schedule import Scheduler

CLIENTS = [Client, Delegator, Scheduler]
SETTINGS = {
    "dashboard.resume_interrupted_turns": True,
    "dashboard.resume_retry_limit": 20,
    "dashboard.resume_settle_seconds": 0,
    "dashboard.resume_backoff_seconds": 1,
    "spend.daily_unattended_turns": 1_000_000,
}
SHARE_IN_LAUNCH = 0.15
LONGEST_LIFE = 1.5
"""In launch times, as every wait here is, so that a slow machine sees the same mix as a quick one."""


class Lane:
    def __init__(self, folder, seed, http):
        self.folder, self.ledger, self.dice = folder.resolve(), Ledger(), random.Random(seed)
        self.kills, self.seen = Counter(), Counter()
        self.crew = OwnProcess(folder, QuickAgent(folder / "agent", seed), http)
        self.crew.configure(SETTINGS)
        self.clients = [
            kind(self.crew, self.ledger, random.Random(f"{seed}/{number}"), f"chat{number}")
            for number, kind in enumerate(CLIENTS)
        ]
        self._launch_seconds = 0.0

    async def kill_once(self):
        self.crew.port = 0
        in_launch, when = self.dice.random() < SHARE_IN_LAUNCH, self.dice.random()
        if in_launch and self._launch_seconds:
            await self._kill_in_launch(when**0.3)  # Mostly late: imports come first, and the store last.
        else:
            await self._kill_under_load(when)
        if self.crew.process.returncode != -9:
            self.ledger.faults["other faults"].add(f"the gateway ended by itself: {self.crew.stderr[-1000:]}")

    async def _kill_in_launch(self, when):
        earlier = self.crew.process
        starting = asyncio.create_task(self.crew.start())
        while self.crew.process is earlier:
            await asyncio.sleep(0.001)
        await asyncio.sleep(when * self._launch_seconds)
        self.kills["in launch" if starting.cancel() else "under load"] += 1
        self.crew.process.kill()
        await asyncio.wait([starting])
        await self.crew.process.communicate()

    async def _kill_under_load(self, when):
        began = time.monotonic()
        await self.crew.start()
        self._launch_seconds = time.monotonic() - began
        working = [asyncio.create_task(client.work(self._launch_seconds / 15)) for client in self.clients]
        await asyncio.sleep(when * LONGEST_LIFE * self._launch_seconds)
        self.crew.process.kill()
        for task in working:
            task.cancel()
        for error in await asyncio.gather(*working, return_exceptions=True):
            if not isinstance(error, asyncio.CancelledError):
                self.ledger.faults["other faults"].add(repr(error))
        await self.crew.process.communicate()
        self.kills["under load"] += 1

    async def inspect(self, patience=PATIENCE / 2):
        """Between a kill and the next start. It reads a copy, since opening the store would recover it."""
        await self._find_orphans(patience)
        prompts = self.crew.script.log
        with tempfile.TemporaryDirectory() as copy:
            for file in self.crew.home.path.glob(f"{self.crew.home.store.name}*"):
                shutil.copy(file, copy)
            with contextlib.closing(sqlite3.connect(Path(copy) / self.crew.home.store.name)) as db:
                self.ledger.compare(db, prompts, self.clients)
                endings = db.execute("SELECT coalesce(ending, 'open'), count(*) FROM turns GROUP BY 1")
                resumes = db.execute("SELECT detail ->> 'via', count(*) FROM audit WHERE event = 'continue' GROUP BY 1")
                jobs = db.execute("SELECT rtrim(job, ':0123456789'), count(*) FROM turns WHERE job != '' GROUP BY 1")
                self.seen = Counter(
                    {f"turns {ending}": count for ending, count in endings}
                    | {f"resumes via {via}": count for via, count in resumes}
                    | {f"{work} turns": count for work, count in jobs}
                )
        self.seen["prompts"] = len(prompts)
        errors = self.crew.stderr.split("Traceback")[1:]
        self.ledger.faults["other faults"].update(f"Traceback{error[:3000]}" for error in errors)

    async def _find_orphans(self, patience):
        """Whatever an agent starts has a working folder under ours."""
        deadline = time.monotonic() + patience
        while left := [
            p for p in psutil.process_iter(["cwd"]) if Path(p.info["cwd"] or "/").is_relative_to(self.folder)
        ]:
            if time.monotonic() > deadline:
                for process in left:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        self.ledger.faults["orphans"].add(f"{process.pid} {process.cmdline()}")
                        process.kill()
            await asyncio.sleep(0.1)


@contextlib.asynccontextmanager
async def lane(folder, seed):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http:
        made = Lane(folder, seed, http)
        try:
            yield made
        finally:
            await made.crew.end()

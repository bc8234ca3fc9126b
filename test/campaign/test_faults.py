"""The real process on a full disk, on a store that is not sound, beside a second one, and with an agent gone wrong."""

import asyncio
import contextlib
import itertools
import json
import os
import signal
import sqlite3
import subprocess

import psutil
import pytest
from support.crew import OwnProcess, until
from support.quick_agent import QuickAgent

START = ("gateway", "--no-open", "--port", "0")
FULL = (507, "storage_failed")


@pytest.fixture
def script(tmp_path):
    return QuickAgent(tmp_path / "agent")


class SmallVolume:
    def __init__(self, crew):
        self.filler = crew.home.path / "filler"

    def fill(self):
        with self.filler.open("wb", buffering=0) as filler, pytest.raises(OSError, match="No space left"):
            filler.writelines(itertools.repeat(bytes(2**16)))

    def free(self):
        self.filler.unlink()


class SizeLimit:
    """Where nothing may be mounted: the gateway may make no file longer."""

    def __init__(self, crew):
        self.crew = crew

    def fill(self):
        self._limit(1)
        self.crew.command = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *OwnProcess.command]

    def free(self):
        self._limit(psutil.RLIM_INFINITY)
        self.crew.command = OwnProcess.command

    def _limit(self, size):
        if self.crew.process.returncode is None:
            psutil.Process(self.crew.process.pid).rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


@pytest.fixture
async def disk(real_crew):
    home, config = real_crew.home, real_crew.home.config.read_text()
    mount = ["mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", home.path]
    if subprocess.run(mount, capture_output=True).returncode:
        if not hasattr(psutil, "RLIMIT_FSIZE"):
            pytest.skip("This system can neither mount a tmpfs nor limit a running process.")
        yield SizeLimit(real_crew)
        return
    try:
        home.config.write_text(config)
        yield SmallVolume(real_crew)
    finally:
        await real_crew.end()
        subprocess.run(["umount", "-l", home.path], check=True)


def descendants(crew):
    return psutil.Process(crew.process.pid).children(recursive=True)


async def test_on_a_full_disk_writes_are_refused_stop_still_ends_the_agent_and_room_brings_all_back(
    real_crew, disk, script
):
    crew = await real_crew.start()
    script.will(["run_command", False], ["say", "so far "], ["wait"])
    await crew.send("work")
    await crew.row(holding="so far")
    await crew.note("before")
    disk.fill()
    assert (await crew.act("note", body={"content": "refused"})).refusal == FULL
    assert (await crew.request("POST", "/api/chat", {"message": "refused", "slot": "main"})).refusal == FULL
    assert (await crew.request("PUT", "/api/dashboard/config", {"resume_retry_limit": 3})).refusal == FULL
    assert descendants(crew)
    assert (await crew.act("stop")).refusal == FULL
    await until(lambda: not descendants(crew))
    assert (await crew.read())["running"]

    disk.free()
    said = [row["content"] for row in await crew.settled()]
    assert said == ["work", "sleep", "so far ", "Stopped.", "before"]
    script.will(["say", "ok"])
    assert (await crew.chat("again"))[-1]["content"] == "ok"
    assert (await crew.ok("GET", "/api/dashboard/config"))["resume_retry_limit"] == 5


async def test_a_reply_that_ends_on_a_full_disk_is_stored_whole_once_there_is_room(real_crew, disk, script):
    crew = await real_crew.start()
    script.will(["say", "one ", 1], ["say", "two "])
    await crew.send("work")
    await crew.row(holding="one")
    disk.fill()
    await crew.row(holding="two")
    assert (await crew.act("note", body={"content": "refused"})).refusal == FULL
    disk.free()
    await crew.settled()
    await crew.restart()
    assert [row["content"] for row in await crew.rows()] == ["work", "one two "]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["after a kill", "after a shutdown"])
async def test_a_start_on_a_full_disk_says_so_and_loses_nothing(real_crew, disk, how):
    crew = await real_crew.start()
    await crew.create()
    await crew.note("kept")
    await crew.end(how)
    disk.fill()
    status, _, err = await crew.cli(*START, command=crew.command)
    assert status == 1
    assert "Free some space" in err
    assert "Traceback" not in err
    disk.free()
    await crew.start()
    assert [row["content"] for row in await crew.rows()] == ["kept"]


def run_sql(sql):
    def run(store):
        with contextlib.closing(sqlite3.connect(store)) as db:
            db.executescript(sql)

    return run


def overwrite(start, length):
    def run(store):
        with store.open("r+b") as file:
            file.seek(start)
            file.write(b"\xa5" * length)

    return run


def foreign(store):
    store.unlink()
    run_sql("CREATE TABLE recipes (name)")(store)


RESTORE = "kirocrew restore"
HARM = {
    "a damaged header": (overwrite(0, 100), RESTORE),
    "damaged pages": (overwrite(3 * 4096, 2 * 4096), RESTORE),
    "truncated": (lambda store: os.truncate(store, store.stat().st_size // 2), RESTORE),
    "empty": (lambda store: os.truncate(store, 0), RESTORE),
    "another program's": (foreign, RESTORE),
    "newer": (run_sql("PRAGMA user_version = 999"), "Upgrade KiroCrew"),
}


@pytest.mark.parametrize("harm", HARM)
async def test_a_store_that_is_not_sound_is_refused_with_its_path_and_the_way_out_and_left_as_it_is(crew, harm):
    await crew.end()
    do_harm, way_out = HARM[harm]
    do_harm(crew.home.store)
    before = crew.home.store.read_bytes()
    status, out, err = await crew.cli(*START)
    assert (status, out) == (1, "")
    assert str(crew.home.store) in err
    assert way_out in err
    assert "Traceback" not in err
    assert crew.home.store.read_bytes() == before


async def test_in_a_store_too_large_to_check_at_a_start_damage_is_reported_when_it_is_read(crew, caplog):
    await crew.create()
    await asyncio.gather(*(crew.note("word " * 8000) for _ in range(120)))
    await crew.end()
    run_sql("PRAGMA wal_checkpoint")(crew.home.store)
    overwrite(4_500_000, 200_000)(crew.home.store)
    await crew.start()
    answer = await crew.request("GET", "/api/chat/slots/main")
    assert answer.refusal == (500, "store_damaged")
    assert str(crew.home.store) in answer.json["error"]
    await crew.end()
    caplog.clear()


async def test_a_store_that_is_gone_but_for_its_log_is_not_replaced_by_an_empty_one(real_crew):
    crew = await real_crew.start()
    await crew.end()
    crew.home.store.unlink()
    status, _, err = await crew.cli("token", "--api")
    assert status == 1
    assert str(crew.home.store) in err
    assert not crew.home.store.exists()


async def test_a_second_gateway_on_the_same_folder_is_refused_and_disturbs_nothing(crew, script):
    script.will(["say", "so far "], ["wait"])
    await crew.send("work")
    await crew.row(holding="so far")
    status, _, err = await crew.cli(*START)
    assert status == 1
    assert f"Another gateway is using this data folder. ({crew.home.path})" in err
    assert (await crew.summary())["state"] == "working"


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}) + "\n"


def update(**fields):
    return line(method="session/update", params={"sessionId": "only", "update": fields})


GARBAGE = [
    *("\xff\xfe\x00\n", "42\n", "null\n", "[]\n", "{}\n", '{"id": {}}\n', '{"method": 5}\n', "[" * 100_000 + "\n"),
    line(id=999, result={}),
    line(id="x", method="no/such"),
    line(id="y", method="session/request_permission", params=None),
    line(method="session/update", params=7),
    update(sessionUpdate="no_such_kind"),
    update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": 5}),
    update(sessionUpdate="tool_call"),
    update(sessionUpdate="usage_update", used=-1, size="x", cost={"amount": 1e308, "currency": "USD"}),
    line(method="session/update", params={"sessionId": "only", "update": "?"}).replace("?", "\xff"),
    line(id="z", method="session/request_permission", params={"sessionId": "?"}).replace("?", "\xff"),
    line(id="d", method="session/request_permission", params={"toolCall": {"rawInput": 0}}).replace(
        "0}", "[" * 5000 + "]" * 5000 + "}"
    ),
]


async def test_garbage_from_an_agent_is_passed_over(crew, script):
    script.will(["say", "before "], *(["write", each] for each in GARBAGE), ["say", "after", 0.2])
    assert [row["content"] for row in await crew.chat("work")] == ["work", "before after"]


FLOODS = {
    "text": (update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": "word " * 200}), 1, "failed"),
    "one endless line": ("x" * 65_536, 1, "failed"),
    "noise": ("noise\n" * 10_000, 1, "working"),
    "stderr": ("noise\n" * 10_000, 2, "working"),
    "requests": (line(id=1, method="no/such") * 1000, 1, "working"),
}


@pytest.mark.parametrize("flood", ["noise", *(pytest.param(f, marks=pytest.mark.slow) for f in FLOODS if f != "noise")])
async def test_while_an_agent_floods_other_chats_go_on_and_stop_ends_it(real_crew, script, flood):
    text, descriptor, state = FLOODS[flood]
    crew = await real_crew.start()
    script.will(["write", text, 10**9, descriptor])
    await crew.send("flood")
    await crew.prompts(1)
    script.will(["say", "ok"])
    for _ in range(3):
        assert (await crew.chat("meanwhile", "other"))[-1]["content"] == "ok"
    await crew.reaches(state)
    assert psutil.Process(crew.process.pid).memory_info().rss < 300 * 2**20
    await crew.act("stop?force=true")
    await crew.settled()
    assert "Traceback" not in crew.stderr

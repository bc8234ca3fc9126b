"""kirocrew.client, and the examples that use it."""

import asyncio
import contextlib
import json
import re
import sys
from pathlib import Path

import pytest
from support import apps

from kirocrew import client as kit

EXAMPLES = Path(__file__).parents[2] / "examples"


@contextlib.asynccontextmanager
async def connected(crew, monkeypatch, url=None, **permissions):
    monkeypatch.setenv("KIROCREW_HOME", str(crew.home.path))
    await apps.install(crew, **permissions)
    async with kit.Client("board", url=url or crew.url) as client:
        await client.create_slot("main")
        yield client


@pytest.fixture
async def client(crew, monkeypatch):
    async with connected(crew, monkeypatch, sessionApproval=True) as client:
        yield client


async def next_of(events, kind):
    while (event := await anext(events)).type != kind:
        pass
    return event


async def test_it_logs_in_again_after_an_expiry_and_a_rotation(crew, client):
    crew.clock.jump(3601)
    note = await client.note("main", "first", max_age=None)
    await crew.ok("POST", "/api/apps/board/rotate")
    assert await client.receipt("main", note.id) == kit.Receipt(note.id, "shown", "queued")
    assert (await client.context("main", "second")).pending == 2
    assert [each["expires_at"] for each in (await crew.read())["notes"]] == [None, None]


async def test_it_raises_errors_by_code(crew, client):
    async def refusal(kind, call):
        with pytest.raises(kind) as raised:
            await call
        return raised.value.status, raised.value.code

    assert await refusal(kit.SlotNotFound, client.note("..", "x")) == (404, "slot_not_found")
    assert await refusal(kit.NotPermitted, client.request("GET", "/api/tokens")) == (403, "owner_only")
    assert await refusal(kit.KiroCrewError, client.resume("main")) == (409, "slot_empty")
    await asyncio.gather(*(client.context("main", "x") for _ in range(10)))
    assert await refusal(kit.Full, client.context("main", "x")) == (429, "capacity_reached")
    await crew.ok("POST", "/api/apps/board/disable")
    assert await refusal(kit.AuthFailed, anext(client.events())) == (403, "app_disabled")
    await crew.end()
    async with kit.Client(token="kc_x", url=crew.url, patience=0) as impatient:
        assert await refusal(kit.Unreachable, impatient.slots()) == (None, "gateway_unreachable")


async def test_a_note_whose_answer_is_lost_in_a_kill_9_is_written_once(real_crew, monkeypatch):
    crew = await real_crew.start()
    swallowed = asyncio.Event()

    async def relay(from_client, to_client):
        async def pipe(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(ConnectionError):
                while data := await reader.read(2**16):
                    if b'"appended"' in data and not swallowed.is_set():
                        await crew.end()
                        swallowed.set()
                        return
                    writer.write(data)

        with contextlib.closing(to_client), contextlib.suppress(ConnectionError):
            from_gateway, to_gateway = await asyncio.open_connection("127.0.0.1", crew.port)
            await asyncio.gather(pipe(from_client, to_gateway), pipe(from_gateway, to_client))

    proxy = await asyncio.start_server(relay, "127.0.0.1")
    async with proxy, connected(crew, monkeypatch, f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}") as client:
        noting = asyncio.create_task(client.note("main", "once"))
        await swallowed.wait()
        await crew.start()
        note = await noting
        assert [row.meta["note"] for row in (await client.read("main")).messages] == [note.id]


async def test_it_waits_out_a_rate_limit(crew, client):
    await crew.set({"apps.requests_per_second": 2})
    await asyncio.gather(*(client.notify(f"news {n}") for n in range(22)))
    assert len(await crew.notifications()) == 22


async def test_it_streams_a_reply_and_says_why_when_it_cannot(crew, script, client):
    script.then("x" * 200_000, {"tool": "ls"}, "done").then("half. ", {"wait": "never"})
    assert "".join([text async for text in client.stream("main", "one")]) == "x" * 200_000 + "\n\ndone"
    reply = client.stream("main", "two")
    assert (await anext(reply)).startswith("half.")
    with pytest.raises(kit.NotStreamed, match="queued"):
        await anext(client.stream("main", "three"))
    await client.stop("main")
    with pytest.raises(kit.TurnFailed) as failed:
        async for _ in reply:
            pass
    assert failed.value.code == "stopped"


async def test_it_answers_an_approval_that_it_hears_of(crew, script, client):
    script.then({"tool": "rm", "ask": True})
    async with contextlib.aclosing(client.events((await client.read("main")).n)) as events:
        assert (await client.send("main", "go")).turn
        while (row := (await next_of(events, "chat_message")).data)["role"] != "permission":
            pass
        await client.approve("main", row["meta"]["approval_id"])
        assert (await next_of(events, "approval_resolved")).data["approved"]
    await client.close_slot("main")
    assert await client.slots() == []


async def test_events_catch_up_after_a_cut_and_resync_after_a_restart(crew, client):
    async with contextlib.aclosing(client.events()) as events:
        assert (await anext(events)).type == "slots"
        await crew.ok("POST", "/api/apps/board/rotate")
        await crew.note("missed")
        assert (await next_of(events, "chat_message")).data["content"] == "missed"
        await crew.restart()
        await next_of(events, "resync")
        assert [each["messages"] for each in (await anext(events)).data] == [1]


async def test_the_board_reconciler_leaves_one_note_for_each_change(real_crew, tmp_path):
    crew = await real_crew.start()

    async def reconcile(board):
        status, _, err = await crew.cli(EXAMPLES / "board_reconciler/reconcile.py", board, command=[sys.executable])
        assert status == 0, err

    crew.env["KIROCREW_PORT"] = str(crew.port)
    await crew.cli("app", "add", EXAMPLES / "board_reconciler")
    moved = tmp_path / "board.json"
    moved.write_text(json.dumps({"Done": ["Fix the login page", "Speed up search"]}))
    for board in EXAMPLES / "board_reconciler/board.json", moved, moved:
        await reconcile(board)
    first, second = [row["content"].splitlines() for row in await crew.rows("board")]
    assert first[0] == "Board reconciled, 3 changed:"
    assert second[1:] == ["- Write the changelog: To do → removed", "- Speed up search: Doing → Done"]


async def test_the_ci_notifier_reports_a_build_and_keeps_its_status(crew):
    await crew.create()
    crew.env |= {"KIROCREW_URL": crew.url, "KIROCREW_TOKEN": (await crew.act("note-token")).json["token"]}
    notify = [sys.executable, EXAMPLES / "ci_notifier/notify.py", "main"]
    assert await crew.cli("sh", "-c", "echo 1 failed; exit 3", command=notify) == (3, "1 failed\n", "")
    assert (await crew.rows())[0]["content"].endswith("failed with status 3.\n\n    1 failed")


async def test_the_first_app_in_the_docs_works_as_written(real_crew, script, tmp_path):
    crew = await real_crew.start()
    blocks = dict(re.findall(r"```(json|python)\n(.*?)```", (EXAMPLES.parent / "docs/app-kit.md").read_text(), re.S))
    await crew.cli("app", "add", apps.folder(tmp_path, blocks["json"].encode()))
    crew.env["KIROCREW_URL"] = crew.url
    assert await crew.cli("-c", blocks["python"], command=[sys.executable]) == (0, "ok", "")
    assert "3 moved to Done" in script.prompts[0]


async def test_an_address_with_a_wrong_path_is_a_refusal(crew):
    await apps.install(crew)
    async with kit.Client("board", secret=apps.secret(crew), url=f"{crew.url}/v1") as client:
        with pytest.raises(kit.AuthFailed):
            await client.slots()


async def test_it_sends_no_request_that_a_retry_would_carry_out_twice(client, script):
    script.then({"exit": 1})
    with pytest.raises(ValueError, match="/api/"):
        await client.request("POST", "/v1/chat/completions", {"messages": [{"role": "user", "content": "deploy"}]})
    assert script.prompts == []

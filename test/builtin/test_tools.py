"""The five tools, and their approvals."""

import asyncio
import contextlib

import psutil
import pytest
import pytest_asyncio
from support.mock_model import Call

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(loop_scope="module")
async def agent(shared):
    return await shared("openai")


@pytest_asyncio.fixture(loop_scope="module")
async def chat(agent, tmp_path):
    return await agent.chat(folder=tmp_path)


@pytest.mark.parametrize(
    ("tool", "arguments", "kind"),
    [
        ("read", {"path": "a.txt"}, "read"),
        ("search", {"path": "a.txt", "pattern": "old"}, "search"),
        ("write", {"path": "a.txt", "content": "new"}, "edit"),
        ("edit", {"path": "a.txt", "old_text": "old", "new_text": "new"}, "edit"),
        ("shell", {"command": "echo new > a.txt"}, "execute"),
    ],
)
async def test_every_tool_asks_and_does_nothing_if_declined(chat, tmp_path, tool, arguments, kind):
    file = tmp_path / "a.txt"
    file.write_text("old")
    chat.answer = "reject_once"
    assert await chat.use(tool, **arguments) == "Error: The user declined this call, and it was not run."
    (asked,) = chat.asked
    assert (asked["kind"], asked["rawInput"], file.read_text()) == (kind, arguments, "old")
    assert asked.get("locations") == (None if tool == "shell" else [{"path": str(file)}])
    diff = [{"type": "diff", "path": str(file), "oldText": "old", "newText": "new"}]
    assert asked.get("content") == (diff if kind == "edit" else None)
    assert [update["status"] for update in chat.updates if "status" in update] == ["pending", "failed"]


async def test_a_long_file_is_read_a_page_at_a_time(chat, tmp_path):
    (tmp_path / "long").write_text("".join(f"{number:099}\n" for number in range(1, 1001)))
    assert (await chat.use("read", path="long")).endswith("299\n[Lines 1 to 299 of 1000. Read on with offset 300.]")
    assert await chat.use("read", path="long", offset="1000", limit=None) == f"{1000:099}"
    assert "ends at line 1000" in await chat.use("read", path="long", offset=1001)


@pytest.mark.parametrize(
    ("path", "words"), [("missing", "No such file"), (".", "not a regular file"), ("bin", "not UTF-8"), ("a\0", "null")]
)
async def test_what_cannot_be_read_is_explained(chat, tmp_path, path, words):
    (tmp_path / "bin").write_bytes(b"\x7fELF\0")
    assert words in await chat.use("read", path=path)


async def test_an_edit_keeps_the_files_mode_bom_line_ends_and_other_bytes(chat, tmp_path):
    file = tmp_path / "run.sh"
    file.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\r\n")
    file.chmod(0o750)
    await chat.use("edit", path="run.sh", old_text="one\ntwo", new_text="1\n2")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"\xef\xbb\xbf1\r\n2\r\ncaf\xe9\r\n", 0o750)
    assert list(tmp_path.iterdir()) == [file]


async def test_an_edit_must_say_which_text_it_means(chat, tmp_path):
    (tmp_path / "a").write_text("x x")
    assert "occurs 2 times" in await chat.use("edit", path="a", old_text="x", new_text="y")
    assert "not in the file" in await chat.use("edit", path="a", old_text="z", new_text="y")
    await chat.use("edit", path="a", old_text="x", new_text="y", replace_all=True)
    assert (tmp_path / "a").read_text() == "y y"


async def test_a_write_never_replaces_what_changed_while_it_waited(chat, tmp_path):
    await chat.use("write", path="new/a", content="first")
    chat.on_ask = lambda: asyncio.to_thread((tmp_path / "new/a").write_text, "a person's")
    assert "changed while" in await chat.use("write", path="new/a", content="second")
    assert (tmp_path / "new/a").read_text() == "a person's"


async def test_search_finds_lines_and_lists_files(chat, tmp_path):
    for name in "a.py", "src/b.py", "src/c.txt", ".git/d.py":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"hay\r\nneedle\r\n")
    assert await chat.use("search", pattern="ne+dle$", glob="**/*.py") == "a.py:2: needle\nsrc/b.py:2: needle\n"
    assert await chat.use("search", path="src") == "src/b.py\nsrc/c.txt\n"
    assert "not a regular expression" in await chat.use("search", pattern="(")
    (tmp_path / "many").write_text("pin\n" * 500)
    assert (await chat.use("search", pattern="pin")).endswith(
        "200: pin\n[There are more than 200. Narrow the search.]\n"
    )


async def test_no_tool_enters_the_data_folder_even_through_a_link(agent, chat, tmp_path):
    secret = agent.data / "secret"
    secret.write_text("classified")
    (tmp_path / "link").symlink_to(agent.data)
    (tmp_path / "file link").symlink_to(secret)
    for path in str(secret), "link/secret", "file link", f"{agent.folder}/../home/secret":
        for tool, arguments in [
            ("read", {"path": path}),
            ("search", {"path": path}),
            ("write", {"path": path, "content": ""}),
            ("edit", {"path": path, "old_text": "c", "new_text": ""}),
            ("shell", {"command": f"true && cat '{path}'|wc"}),
        ]:
            assert "data folder" in await chat.use(tool, **arguments)
    assert not chat.asked
    for top in ".", str(agent.data.parent):
        assert await chat.use("search", path=top, pattern="classified") == "Nothing was found.\n"
    assert await chat.use("shell", command=f"ls {agent.folder}") == "(no output)"


async def test_a_path_that_is_relinked_after_its_approval_is_refused(agent, chat, tmp_path):
    (tmp_path / "other").write_text("not approved")
    chat.on_ask = lambda: asyncio.to_thread((tmp_path / "a").symlink_to, tmp_path / "other")
    assert "no longer leads" in await chat.use("read", path="a")


async def test_the_key_appears_in_no_output_request_or_log(agent, chat, tmp_path):
    (tmp_path / ".env").write_text(f"KEY={agent.key}")
    await chat.say(f"my key is {agent.key}")
    assert await chat.use("read", path=".env") == "KEY=[API key hidden]"
    assert "real key" in await chat.use("write", path=".env", content="KEY=[API key hidden]\nMORE=1")
    await chat.use("write", path=".env", content="")
    assert agent.key not in str([chat.updates, chat.asked, agent.model.requests[-1].text])
    assert agent.key not in agent.log_of(chat).read_text()


async def test_a_command_gives_its_output_its_errors_and_its_status(chat, tmp_path):
    result = await chat.use("shell", command="pwd; cat; echo oops >&2; exit 3")
    assert result == f"Error: The command ended with status 3.\n{tmp_path}\noops\n"


async def test_a_flood_of_output_keeps_its_two_ends(chat):
    result = await chat.use("shell", command="seq 1000000")
    assert result.startswith("1\n2\n") and result.endswith("\n1000000\n") and len(result) < 30_100


async def ended(pid):
    async with asyncio.timeout(30):
        with contextlib.suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(0.01)
    return True


async def test_a_command_is_stopped_at_its_time_limit(chat):
    problem, pid = (await chat.use("shell", command="echo $$; sleep 300", timeout_seconds=3)).splitlines()
    assert "time limit" in problem and await ended(int(pid))


async def test_what_a_command_leaves_in_the_background_ends_with_it(chat):
    assert await ended(int(await chat.use("shell", command="sleep 300 & echo $!")))


async def test_cancel_ends_a_command_and_the_model_hears_of_it(agent, chat, tmp_path):
    agent.model.on("go", Call("shell", {"command": "sleep 300 & echo $! >p; mv p pid; wait"}), Call("search"))
    turn = asyncio.create_task(chat.say("go"))
    while not (tmp_path / "pid").exists():
        await asyncio.sleep(0.01)
    await chat.cancel()
    assert (await turn).stop_reason == "cancelled"
    assert chat.of("tool_call_update")[-1]["status"] == "failed"
    assert await ended(int((tmp_path / "pid").read_text()))
    await chat.say("next")
    results = [text for role, text in agent.model.requests[-1].messages if role == "tool"]
    assert ["interrupted" in text for text in results] == [True, True]


async def test_cancel_ends_a_search_that_would_never_finish(agent, chat, tmp_path):
    (tmp_path / "a").write_text("a" * 80 + "!")
    agent.model.on("go", Call("search", {"pattern": "(a+)+$"}))
    turn = asyncio.create_task(chat.say("go"))
    await chat.until(lambda: chat.of("tool_call_update"))
    await chat.cancel()
    assert (await turn).stop_reason == "cancelled"


async def test_an_approval_that_comes_after_a_cancel_runs_nothing(agent, chat):
    chat.on_ask = chat.cancel
    agent.model.on("go", Call("shell", {"command": "true"}))
    assert (await chat.say("go")).stop_reason == "cancelled"
    assert [update["status"] for update in chat.of("tool_call_update")] == ["failed"]


async def test_a_model_that_never_stops_calling_meets_the_request_limit(agent, chat):
    agent.model.on(lambda _: True, Call("fly"))
    assert (await chat.say("go")).stop_reason == "max_turn_requests"
    assert len(agent.model.requests) == 200

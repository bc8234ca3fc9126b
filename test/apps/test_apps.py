"""An app's life: added, logged in, held to its permissions, and shut out."""

import asyncio
import json
import os
import pty
import stat

import aiohttp
import pytest
from support import apps
from support.crew import KIROCREW, frames_until

SLOTS = "/api/chat/slots"
UNDECLARED = 403, "app_permission_not_declared"
SHUT_OUT = [("POST", "/api/apps/board/disable"), ("POST", "/api/apps/board/rotate"), ("DELETE", "/api/apps/board")]


async def try_login(crew, secret, name="board"):
    return await crew.request("POST", f"/api/apps/{name}/token", token=None, headers={"X-App-Secret": secret})


async def test_an_app_added_while_the_gateway_is_stopped_logs_in_for_an_hour(stopped_crew, tmp_path):
    crew = stopped_crew
    status, out, _ = await crew.cli("app", "add", apps.folder(tmp_path, apps.manifest(api=[SLOTS], spawn=True)))
    file = crew.home.path / "apps/board/.app_secret"
    assert status == 0
    assert all(words in out for words in (SLOTS, "Start sub-agents", str(file)))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    await crew.start()
    token = await apps.log_in(crew)
    assert await crew.ok("GET", SLOTS, token=token) == []
    assert (crew.files_holding(token), crew.files_holding(file.read_text())) == ([], ["apps/board/.app_secret"])
    crew.clock.jump(3601)
    expired = await crew.request("GET", SLOTS, token=token)
    assert (expired.status, expired.headers["X-Auth-Required"]) == (403, "true")


async def test_a_wrong_secret_and_an_unknown_app_get_the_same_answer(crew):
    await apps.install(crew)
    answers = [await try_login(crew, "kc_wrong"), await try_login(crew, apps.secret(crew), "other")]
    answers.append(await crew.request("POST", "/api/apps/board/token"))
    assert {(answer.refusal, answer.body) for answer in answers} == {((403, "invalid_app_secret"), answers[0].body)}


@pytest.mark.parametrize(
    ("scope", "covered"),
    [
        ("/api/chat/slots/a", {"a", "a/notes/1"}),
        ("/api/chat/slots/a/", {"a", "a/notes/1"}),
        ("/api/chat/slots/a/*", {"a", "a/notes/1"}),
        ("/api/chat/slots/a*", {"a", "a/notes/1", "ab"}),
        ("=/api/chat/slots/a", {"a"}),
    ],
)
async def test_each_form_of_scope_covers_what_it_says(crew, scope, covered):
    token = await apps.install(crew, api=[scope])
    for path in "a", "a/notes/1", "ab", "b":
        answer = await crew.request("GET", f"{SLOTS}/{path}", token=token)
        assert answer.refusal == ((404, "slot_not_found") if path in covered else UNDECLARED), path


@pytest.mark.parametrize(
    ("change", "wider"),
    [
        ({"api": ["=/api/chat/slots", "/api/chat/x*"], "events": ["chat_done"]}, None),
        ({"api": ["/api/chat*"]}, "api /api/chat*"),
        ({"api": ["/api/status"]}, "api /api/status"),
        ({"events": True}, "events *"),
        ({"sessionApproval": True}, "sessionApproval"),
        ({"crons": [{"name": "nightly", "message": "go", "every": 3600}]}, "crons nightly"),
    ],
)
async def test_only_wider_permissions_need_consent_again(crew, change, wider):
    granted = {"api": ["/api/chat", "=/api/status"], "events": ["chat_*"]}
    await apps.install(crew, **granted)
    secret, before = apps.secret(crew), await crew.ok("GET", "/api/apps")
    answer = await crew.request("POST", "/api/apps", apps.manifest(**granted | change))
    assert apps.secret(crew) == secret
    if wider is None:
        assert answer.json["permissions"]["api"] == change["api"]
    else:
        assert answer.refusal == (409, "consent_required")
        assert answer.json["error"].endswith(f"({wider})")
        assert await crew.ok("GET", "/api/apps") == before


async def test_the_command_widens_permissions_only_on_a_yes(real_crew, tmp_path):
    crew = await real_crew.start()

    async def granted():
        return (await crew.ok("GET", "/api/apps"))[0]["permissions"]

    async def answering(reply):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, reply)
        quiet = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.DEVNULL)
        add = [*KIROCREW, "app", "add", folder]
        status = await (await asyncio.create_subprocess_exec(*add, env=crew.env, stdin=terminal, **quiet)).wait()
        os.close(keyboard), os.close(terminal)
        return status

    await apps.install(crew)
    folder = apps.folder(tmp_path, apps.manifest(cron=True))
    status, _, err = await crew.cli("app", "add", folder)
    assert status == 1 and "(cron)" in err and "--yes" in err
    assert await answering(b"n\n") == 1 and not (await granted())["cron"]
    assert await answering(b"y\n") == 0 and (await granted())["cron"]
    await crew.cli("app", "add", "--yes", apps.folder(tmp_path, apps.manifest(spawn=True)))
    assert (await granted())["spawn"]


async def test_the_commands_list_disable_enable_rotate_and_remove(real_crew):
    crew = await real_crew.start()
    await apps.install(crew, api=[SLOTS], spawn=True)
    secret = apps.secret(crew)
    await crew.cli("app", "disable", "board")
    assert (await try_login(crew, secret)).refusal == (403, "app_disabled")
    listed = (await crew.cli("app", "list"))[1].splitlines()[1]
    assert listed.startswith("board  1.0.0    disabled  20") and listed.endswith(f"{SLOTS} spawn")
    await crew.cli("app", "enable", "board")
    assert (await try_login(crew, secret)).status == 200
    await crew.cli("app", "rotate", "board")
    assert (await try_login(crew, secret)).refusal == (403, "invalid_app_secret")
    assert await apps.log_in(crew)
    await crew.cli("app", "remove", "board")
    assert not (crew.home.path / "apps/board").exists()
    status, _, err = await crew.cli("app", "remove", "board")
    assert status == 1 and "app_not_found" in err


async def test_adding_again_replaces_a_lost_secret(crew):
    await apps.install(crew)
    (crew.home.path / "apps/board/.app_secret").unlink()
    assert await crew.ok("GET", SLOTS, token=await apps.install(crew)) == []


@pytest.mark.parametrize(("method", "path"), SHUT_OUT)
async def test_shutting_out_cuts_open_streams_even_of_an_expired_token(crew, script, method, path):
    await crew.set({"agent.stall_seconds": 3600})
    token, other = await apps.install(crew), await apps.install(crew, "other")
    script.then("started", {"wait": "never"})
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        crew.socket(token=token) as socket,
        crew.socket(token=other) as others,
        crew.http.post(f"{crew.url}/api/chat", json={"message": "go"}, headers=headers) as stream,
    ):
        crew.clock.jump(3601)
        fresh = await apps.log_in(crew)
        await crew.ok(method, path)
        async for _ in socket:
            pass
        with pytest.raises(aiohttp.ClientPayloadError):
            await stream.read()
        await crew.ok("POST", "/api/send-message", {"text": "still here"}, token=await apps.log_in(crew, "other"))
        assert (await frames_until(others, "notification"))[-1]["data"]["body"] == "still here"
    assert (await crew.request("GET", SLOTS, token=fresh)).refusal == (403, "auth_required")


async def test_disabling_stops_the_apps_work_and_takes_back_its_trust(crew, script):
    token = await apps.install(crew, sessionApproval=True)
    script.then({"wait": "never"})
    for message in "first", "queued":
        await crew.ok("POST", "/api/chat?ws=1", {"message": message, "slot": "main"}, token=token)
    await crew.ok("POST", "/api/chat/mode", {"mode": "trust", "slot": "main"}, token=token)
    await crew.ok("POST", "/api/apps/board/disable")
    summary = await crew.reaches("stopped")
    assert (summary["mode"], summary["queue_depth"]) == ("normal", 1)


async def test_a_new_app_with_a_removed_ones_name_inherits_nothing(crew):
    old, key = await apps.install(crew), {"Idempotency-Key": "one"}
    await crew.ok("POST", SLOTS, {"name": "main"}, token=old, headers=key)
    n = (await crew.read())["n"]
    await crew.ok("POST", "/api/send-message", {"text": "old news"}, token=old)
    await crew.ok("PUT", "/api/apps/board/config", {"key": "old"}, token=old)
    await crew.ok("DELETE", "/api/apps/board")
    new = await apps.install(crew)
    assert await crew.ok("GET", SLOTS, token=new) == []
    assert (await crew.request("POST", SLOTS, {"name": "main"}, token=new, headers=key)).status == 404
    assert await crew.ok("GET", "/api/notifications", token=new) == {"notifications": [], "unread": 0}
    assert await crew.ok("GET", "/api/apps/board/config", token=new) == {}
    await crew.ok("POST", "/api/send-message", {"text": "fresh news"}, token=new)
    async with crew.socket(f"?after={n}", token=new) as socket:
        assert (await socket.receive_json())["data"]["body"] == "fresh news"
    assert (await crew.summary())["app"] == "board (removed)"


async def test_an_app_hears_only_of_its_own_chats_and_only_the_events_it_declared(crew):
    board, other = await apps.install(crew, events=["chat_message"]), await apps.install(crew, "other")
    await crew.create("owners")
    for name, token in ("mine", board), ("others", other):
        await crew.ok("POST", SLOTS, {"name": name}, token=token)
    async with crew.socket(token=board) as socket:
        assert [each["key"] for each in (await socket.receive_json())["data"]] == ["mine"]
        for name in "owners", "others", "mine", "mine":
            await crew.note("hello", name)
        heard = [await socket.receive_json() for _ in range(2)]
    assert [(each["type"], each["data"]["slot"]) for each in heard] == [("chat_message", "mine")] * 2


async def test_config_and_notifications_are_each_apps_own(crew):
    board, other = await apps.install(crew, api=[]), await apps.install(crew, "other")
    config = {"columns": ["Done", None], "nothing": None}
    await crew.ok("PUT", "/api/apps/board/config", config, token=board)
    await crew.ok("POST", "/api/send-message", {"text": "the owner's"})
    await crew.ok("POST", "/api/send-message", {"text": "from other"}, token=other)
    await crew.restart()
    assert await crew.ok("GET", "/api/apps/board/config", token=board) == config
    assert await crew.ok("GET", "/api/apps/other/config", token=other) == {}
    seen = (await crew.ok("GET", "/api/notifications", token=other))["notifications"]
    assert [(each["source"], each["body"]) for each in seen] == [("other", "from other")]


@pytest.mark.parametrize("path", [f"{SLOTS}/main/approve", "/api/chat/mode"])
async def test_approving_needs_its_own_permission(crew, path):
    token = await apps.install(crew)
    await crew.ok("POST", SLOTS, {"name": "main"}, token=token)
    answer = await crew.request("POST", path, {"mode": "trust", "slot": "main"}, token=token)
    assert answer.refusal == (403, "session_approval_not_granted")


async def test_an_app_json_is_read_as_people_save_it(crew):
    clean = apps.manifest(api=[SLOTS])
    expected = await crew.ok("POST", "/api/apps", clean)
    loose = clean | {"crons": None, "icon": "x.png", "permissions": {"api": [SLOTS], "cron": None, "storage": True}}
    saved = "\n" + json.dumps(loose, indent="\t") + "\n\n"
    assert await crew.ok("POST", "/api/apps", saved.replace("\n", "\r\n").encode("utf-8-sig")) == expected


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"name": None}, "`name`"),
        ({"name": "../board"}, "`name`"),
        ({"name": "board\n"}, "`name`"),
        ({"version": 1}, "`version`"),
        ({"permissions": None}, "`permissions`"),
        ({"permissions": {"api": SLOTS}}, "`permissions.api`"),
        ({"permissions": {"api": [SLOTS, "api/chat"]}}, "`permissions.api[1]`"),
        ({"permissions": {"api": [f"{SLOTS}/*/note"]}}, "`permissions.api[0]`"),
        ({"permissions": {"sessionApproval": "false"}}, "`permissions.sessionApproval`"),
        ({"crons": ["daily"]}, "`crons[0]`"),
    ],
)
async def test_a_wrong_app_json_names_the_field(crew, change, named):
    answer = await crew.request("POST", "/api/apps", apps.manifest() | change)
    assert answer.refusal == (400, "invalid_field")
    assert named in answer.json["error"]
    assert await crew.ok("GET", "/api/apps") == []


async def test_a_plain_client_of_the_published_kind_works(crew, script):
    """It logs in only after a 403, sends just the cookie, nulls and unknown fields, and drops its stream unread."""
    await apps.install(crew, api=["/api/chat"])
    cookies = {}

    async def post(path, body):
        headers = {"Content-Type": "application/json"}
        response = await crew.http.post(crew.url + path, json=body, cookies=cookies, headers=headers)
        if response.status == 403 and response.headers["X-Auth-Required"] == "true":
            response.release()
            login = await try_login(crew, apps.secret(crew))
            cookies[f"mc_token_{crew.port}"] = login.json["token"]
            return await post(path, body)
        response.close()
        return response.status

    script.then("one ", {"wait": "go"}, "two")
    assert await post(SLOTS, {"name": "my chat", "agent": None, "title": None, "model": "x"}) == 200
    assert await post(f"{SLOTS}/my%20chat/note", {"content": "hi", "source": None, "maxAge": None, "x": 1}) == 200
    crew.clock.jump(3601)
    assert await post("/api/chat", {"message": "go", "slot": "my chat", "agent": None, "colour": "red"}) == 200
    script.open("go")
    assert [row["content"] for row in await crew.settled("my_chat")] == ["hi", "go", "one two"]
    assert await post(f"{SLOTS}/my%20chat/stop", None) == 200


async def test_the_curl_line_leaves_a_note_until_its_token_is_revoked(real_crew):
    crew = await real_crew.start()
    await crew.create()
    curl = (await crew.cli("token", "--note", "main"))[1]
    assert (await crew.cli("-c", curl, command=["sh"]))[0] == 0
    assert [(row["content"], row["meta"]["source"]) for row in await crew.rows()] == [("The build passed.", "ci")]
    [token] = [each for each in await crew.ok("GET", "/api/tokens") if each["kind"] == "note"]
    await crew.ok("DELETE", f"/api/tokens/{token['id']}")
    status, out, _ = await crew.cli("-c", curl, command=["sh"])
    assert status != 0 and "auth_required" in out

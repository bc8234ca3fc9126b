"""Every route as every kind of caller, and the ways around the gate that must not work."""

import asyncio
import re
import runpy
from pathlib import Path

import pytest
from support import apps
from support.crew import Answer, until
from yarl import URL

from kirocrew.callers import CallerKind
from kirocrew.dashboard.app import all_routes

EXPECTED = runpy.run_path(str(Path(__file__).with_name("expected_answers.py")))["EXPECTED"]
SLOTS = "/api/chat/slots"
NOT_FOUND = 404, b'{"error":"not found","code":"slot_not_found"}'
EVERYTHING = {"api": ["*"], "cron": True, "spawn": True, "sessionApproval": True}
APP_ROUTES = [route for route in all_routes() if CallerKind.APP in (route.who or ())]
SLOT_ROUTES = [route for route in APP_ROUTES if "{slot}" in route.path]


def filled(path, slot="main"):
    return re.sub(r"{(\w+).*?}", lambda part: {"slot": slot, "name": "board"}.get(part[1], "999"), path)


async def slowly(crew, method, path, token, body, meanwhile):
    """Sends the head, waits until the gateway wants the body, and sends that only after `meanwhile`."""
    reader, writer = await asyncio.open_connection("127.0.0.1", crew.port)
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode())
    await reader.readuntil(b"100 Continue\r\n\r\n")
    await meanwhile()
    writer.write(body)
    try:
        answer = await reader.read()
    except ConnectionError:
        answer = b""
    writer.close()
    return answer and Answer(int(answer.split()[1]), {}, answer.partition(b"\r\n\r\n")[2])


def test_the_table_lists_every_route():
    routes = {(route.method, route.path) for route in all_routes()}
    assert routes == EXPECTED.keys(), "Give each route one line in expected_answers.py."


async def test_every_route_answers_every_caller_as_the_table_says(crew, script):
    crew.token = crew.gateway.cli_token  # No route revokes this one.
    await crew.chat("hello", "agents")
    agent = script.log("new")[0]["mcp"][0]["headers"][0]["value"].removeprefix("Bearer ")
    tokens = {"nobody": None, "owner": crew.token, "agent": agent}

    async def set_the_scene():
        await crew.request("DELETE", f"{SLOTS}/main")
        await crew.request("POST", "/api/apps/board/enable")
        tokens["owning app"] = await apps.install(crew, **EVERYTHING)
        tokens["another app"] = await apps.install(crew, "other", **EVERYTHING)
        await crew.ok("POST", SLOTS, {"name": "main"}, token=tokens["owning app"])
        tokens["note token"] = (await crew.act("note-token")).json["token"]

    await set_the_scene()
    wrong = []
    for (method, path), expected in EXPECTED.items():
        for caller, wanted in expected.items():
            body = None if method == "GET" else b"["
            answer = await crew.request(method, filled(path), body, token=tokens[caller], allow_redirects=False)
            if (got := answer.status if isinstance(wanted, int) else answer.refusal) != wanted:
                wrong.append(f"{method} {path} as {caller}: {got}, not {wanted}")
            if method != "GET" and answer.status == 200:
                await set_the_scene()
    assert not wrong, "\n".join(wrong)


async def test_a_chat_out_of_reach_is_the_same_404_whatever_the_reason(crew):
    board, other = await apps.install(crew, **EVERYTHING), await apps.install(crew, "other")
    await crew.create("owners")
    for name, token in ("others", other), ("linked", board), ("closed", board):
        await crew.ok("POST", SLOTS, {"name": name}, token=token)
    await crew.link_elsewhere("linked")
    await crew.ok("DELETE", f"{SLOTS}/closed")
    taken = "owners", "others", "linked"
    requests = [
        (route.method, filled(route.path, name) + "?limit=x&force=x", b"not json")
        for route in SLOT_ROUTES
        for name in (*taken, "closed", "missing")
    ]
    requests += [("POST", "/api/chat", {"slot": name, "message": 5}) for name in taken]
    requests += [("POST", SLOTS, {"name": name, "title": 5}) for name in taken]
    requests += [("POST", "/api/chat/mode", {"slot": name, "mode": 5}) for name in taken]
    requests += [("POST", "/api/chat/mode", {"slot": "missing", "mode": "trust"})]
    answers = [await crew.request(*request, token=board) for request in requests]
    assert {(answer.status, answer.body) for answer in answers} == {NOT_FOUND}
    assert len({tuple(each for each in answer.headers.items() if each[0] != "Date") for answer in answers}) == 1
    assert [line["caller"] for line in crew.audit("app_isolation")] == ["app:board"] * len(requests)
    assert await crew.ok("GET", SLOTS, token=board) == []
    assert (await crew.ok("POST", f"{SLOTS}/cleanup", {"max_inactive_days": 0}, token=board))["keys"] == []


@pytest.mark.parametrize("change", ["replaced", "linked"])
async def test_a_chat_that_changes_hands_while_a_body_arrives_is_a_404(crew, change):
    token = await apps.install(crew, **EVERYTHING)

    async def meanwhile():
        if change == "linked":
            await crew.link_elsewhere()
        else:  # By the same app, so only the chat's id tells the two apart.
            await crew.ok("DELETE", f"{SLOTS}/main")
            await crew.ok("POST", SLOTS, {"name": "main"}, token=token)

    valid = b'{"content": "x", "title": "x", "action": "approved", "request_id": "x"}'
    for route in [route for route in SLOT_ROUTES if route.body]:
        for body in valid, b"not json":
            await crew.ok("POST", SLOTS, {"name": "main"}, token=token)
            answer = await slowly(crew, route.method, filled(route.path), token, body, meanwhile)
            assert (answer.status, answer.body) == NOT_FOUND, route.path
            left = await crew.read()
            assert (left["messages"], left["notes"], left["title"]) == ([], [], "")
            await crew.ok("DELETE", f"{SLOTS}/main")


async def test_a_token_revoked_while_its_body_arrives_writes_nothing(crew):
    owners = await crew.ok("POST", "/api/tokens")
    for token, method, path in [
        (owners["token"], "DELETE", f"/api/tokens/{owners['id']}"),
        (await apps.install(crew), "POST", "/api/apps/board/disable"),
    ]:
        assert not await slowly(crew, "POST", SLOTS, token, b"{}", lambda: crew.ok(method, path))  # noqa: B023
    assert await crew.ok("GET", SLOTS) == []


async def test_a_note_token_reaches_one_chat_and_not_the_next_of_its_name(crew):
    await crew.create(), await crew.create("other")
    token = (await crew.act("note-token")).json["token"]
    await crew.ok("POST", f"{SLOTS}/main/note", {"content": "x"}, token=token)
    await crew.ok("DELETE", f"{SLOTS}/main")
    await crew.create()
    for name in "main", "other":
        answer = await crew.act("note", name, {"content": "x"}, token=token)
        assert (answer.status, answer.body) == NOT_FOUND


async def test_the_agent_of_an_apps_chat_has_no_more_permissions_than_the_app(crew, script):
    script.then({"mcp": "spawn", "arguments": {"tasks": ["go"]}})
    token = await apps.install(crew)
    await crew.ok("POST", "/api/chat?ws=1", {"message": "delegate", "slot": "main"}, token=token)
    assert "permissions.spawn" in str(await until(lambda: script.log("mcp")))


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        (f"{SLOTS}/a", 200, None),
        ("/api/chat/%73lots/%61", 200, None),
        (f"{SLOTS}/a%2Fb", 403, "app_permission_not_declared"),
        (f"{SLOTS}/a%2fb", 403, "app_permission_not_declared"),
        (f"{SLOTS}/a%252Fb", 403, "app_permission_not_declared"),
        (f"{SLOTS}/a;b", 403, "app_permission_not_declared"),
        (f"{SLOTS}/a_b?{SLOTS}/a", 403, "app_permission_not_declared"),
        (f"{SLOTS}/a/../a_b", 404, "not_found"),
        (f"{SLOTS}/a/%2e%2e/a_b", 404, "not_found"),
        (f"{SLOTS}/a/..", 404, "not_found"),
        (f"{SLOTS}/a//", 404, "not_found"),
        ("/api/apps/board/../other/config", 404, "not_found"),
        ("/api/apps/board%2F..%2Fother/config", 403, "owner_only"),
        ("/api/apps/board.x/config", 403, "owner_only"),
        ("/api/apps/board/../../tokens", 404, "not_found"),
    ],
)
async def test_encoded_and_dotted_paths_do_not_widen_a_scope(crew, path, status, code):
    wide = await apps.install(crew)
    for name in "a", "a_b":
        await crew.ok("POST", SLOTS, {"name": name}, token=wide)
    headers = {"Authorization": f"Bearer {await apps.install(crew, api=[f'{SLOTS}/a'])}"}
    async with crew.http.get(URL(crew.url + path, encoded=True), headers=headers) as answer:
        assert (answer.status, (await answer.json()).get("code")) == (status, code)

"""The WebSocket's frames, and catching up after a gap."""

from socket import create_connection

import psutil
from support.crew import frames_until, until

from kirocrew.chat import rows, slots
from kirocrew.chat.model import Role


def handshake(crew):
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + "A" * 22
    return (
        f"GET /api/ws HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {crew.token}\r\n{upgrade}==\r\n\r\n".encode()
    )


def data(frames, kind):
    return [frame["data"] for frame in frames if frame["type"] == kind]


async def test_a_turn_is_told_in_the_frames_that_programs_expect(crew, script):
    await crew.create("earlier")
    script.then("one ", "two ", {"tool": "rm", "id": "t1", "ask": True}, "three")
    async with crew.socket() as socket:
        assert [summary["key"] for summary in (await socket.receive_json())["data"]] == ["earlier"]
        await crew.send("hi")
        approval = (await crew.row(role="permission"))["meta"]["approval_id"]
        await crew.act("approve", body={"action": "approved", "request_id": approval})
        frames = await frames_until(socket, "chat_done")
    assert [frame["n"] - frames[0]["n"] for frame in frames] == list(range(len(frames)))
    chunks = data(frames, "chat_chunk")
    assert "".join(chunk["content"] for chunk in chunks) == "one two three"
    assert [chunk["seq"] for chunk in chunks] == list(range(1, len(chunks) + 1))
    assert [(row["role"], row["content"]) for row in data(frames, "chat_message")] == [
        ("user", "hi"),
        ("assistant", "one two "),
        ("permission", "rm"),
        ("tool", "rm"),
        ("assistant", "three"),
    ]
    assert data(frames, "tool_call") == [{"slot": "main", "tool": "rm", "tool_call_id": "t1"}]
    assert data(frames, "approval_resolved") == [{"id": approval, "approved": True, "slot": "main"}]
    assert data(frames, "slot_title") == [{"key": "main", "title": "hi"}]
    assert data(frames, "notification")[0]["kind"] == "approval"


async def test_a_client_catches_up_from_its_snapshot_and_is_told_when_it_cannot(crew):
    await crew.create()
    n = (await crew.read())["n"]
    await crew.note("missed")
    async with crew.socket(f"?after={n}") as socket:
        assert (await socket.receive_json())["data"]["content"] == "missed"
    await crew.restart()
    async with crew.socket(f"?after={n}") as socket:
        assert [frame["type"] for frame in await frames_until(socket, "slots")] == ["resync", "slots"]


async def test_a_client_that_hangs_up_during_the_handshake_is_no_fault_of_the_gateway(crew, caplog):
    for _ in range(5):
        with create_connection(("127.0.0.1", crew.port)) as client:
            client.sendall(handshake(crew))
    await crew.create()
    assert caplog.text == ""


async def test_a_client_that_has_stopped_reading_is_let_go_when_it_leaves(crew):
    await crew.create()
    with create_connection(("127.0.0.1", crew.port)) as client:

        def is_served():
            return any(each.raddr == client.getsockname() for each in psutil.Process().net_connections())

        client.sendall(handshake(crew))
        for _ in range(130):
            await crew.note("漢" * 40_000)
        assert is_served()
        client.sendall(b"\x88\x80\0\0\0\0")  # A Close frame.
        await until(lambda: not is_served(), patience=20)


async def test_when_one_change_is_more_than_the_feed_holds_a_client_takes_a_new_snapshot_and_goes_on(crew):
    def flood(tx):
        slot = slots.named(tx, "main")
        for _ in range(10):
            rows.add(tx, slot, Role.USER, "x" * 1_000_000)

    await crew.create()
    async with crew.socket() as socket:
        await socket.receive_json()
        await crew.gateway.run(flood)
        resync, snapshot = await frames_until(socket, "slots")
        assert (resync["type"], snapshot["data"][0]["messages"]) == ("resync", 10)
        await crew.note("after")
        assert (await frames_until(socket, "chat_message"))[-1]["data"]["content"] == "after"


async def test_when_hundreds_of_chats_change_at_once_a_client_takes_a_new_snapshot(crew):
    async with crew.socket() as socket:
        assert (await socket.receive_json())["data"] == []
        await crew.gateway.run(lambda tx: [slots.create(tx, f"chat{number}") for number in range(700)])
        resync, snapshot = await socket.receive_json(), await socket.receive_json()
    assert (resync["type"], snapshot["type"], len(snapshot["data"])) == ("resync", "slots", 700)

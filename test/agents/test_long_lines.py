"""An agent's line that is too long to decode on the event loop gives what a short one would."""

import json
import os

from support.processes import all_gone, running_module

from kirocrew.agents import abridge
from kirocrew.agents.output import ABRIDGER_IDLE_SECONDS
from kirocrew.agents.process import LINE_BYTES

BALLAST = "x" * 2 * LINE_BYTES
SECRET = "ghp_" + "a1B2" * 9


async def test_a_tool_call_keeps_its_text_beside_an_image_of_megabytes(crew, script):
    def call(number, image):
        blocks = [{"type": "image", "data": image}, {"type": "text", "text": f"día {SECRET}"}]
        content = [{"type": "diff", "path": "a", "newText": "b"}, *({"type": "content", "content": b} for b in blocks)]
        fields = {"title": "Read", "kind": "read", "status": "completed", "rawInput": {"path": "a"}, "rawOutput": image}
        return {"update": {"sessionUpdate": "tool_call", "toolCallId": number, "content": content, **fields}}

    script.then(call("1", "tiny"), call("2", BALLAST * 10), "done")
    _, short, long, reply = await crew.chat("look")
    for row in short, long:
        del row["meta"]["mid"], row["meta"]["tool_call_id"]
    assert (long["content"], long["meta"], reply["content"]) == (short["content"], short["meta"], "done")
    assert long["meta"]["output"].startswith("día [")


async def test_a_long_chunk_arrives_whole_and_a_secret_across_its_pieces_is_redacted(crew, script):
    before, after = "会" * (abridge.CHUNK - 10) + " ", " é" * LINE_BYTES
    script.then(before + SECRET + after, "end")
    reply = (await crew.chat("talk"))[-1]["content"]
    assert (reply.startswith(before + "["), reply.endswith(f"]{after}end"), "a1B2" in reply) == (True, True, False)


async def test_long_diffs_are_shown_as_far_as_a_row_keeps_them_and_hide_no_later_one(crew, script):
    sides = ["x" * 450_000] * 3 + ["rm -r build\n" * 100]
    content = [{"type": "diff", "path": "a", "oldText": side, "newText": side} for side in sides]
    content.append({"type": "content", "content": {"type": "text", "text": "ok " * 500}})
    script.then({"update": {"sessionUpdate": "tool_call", "toolCallId": "1", "content": content}})
    shown = (await crew.chat("edit"))[-1]["meta"]
    assert [len(diff["new"]) for diff in shown["diffs"]] == [200_000] * 3 + [1200]
    assert shown["output"] == "ok " * 500


async def test_diffs_are_kept_by_their_size_as_json(crew, script):
    content = [{"type": "diff", "path": "a", "oldText": "\0" * 400_000, "newText": "\0" * 400_000}] * 3
    script.then({"update": {"sessionUpdate": "tool_call", "toolCallId": "1", "content": content}})
    shown = (await crew.chat("edit"))[-1]["meta"]
    assert [len(diff["new"]) for diff in shown["diffs"]] == [200_000, 2000, 2000]


async def test_many_long_lines_share_one_process_that_ends_once_they_do(crew, script):
    script.then({"raw": f"{BALLAST}\n"}, "one ", {"wait": "go"}, {"raw": f"{BALLAST}\n", "times": 5}, "two")
    crew.clock.pause()
    await crew.send("hi")
    first = await running_module(os.getpid(), abridge.__name__)
    script.open("go")
    assert (await crew.settled())[-1]["content"] == "one two"
    assert await running_module(os.getpid(), abridge.__name__) == first
    await crew.run_out(ABRIDGER_IDLE_SECONDS)
    await all_gone(first)


async def test_an_abridger_that_dies_ends_the_agent_with_a_plain_reason(crew, script):
    script.then({"raw": BALLAST}, {"wait": "go"}, {"raw": "\n"}, {"hang": True})
    await crew.send("hi")
    (await running_module(os.getpid(), abridge.__name__))[-1].kill()
    script.open("go")
    assert "A long line of its output could not be read" in (await crew.settled())[-1]["content"]


async def test_a_read_whose_title_had_to_be_cut_is_asked_about(crew, script):
    await crew.create()
    await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust_reads"})
    script.then({"tool": "Read" + " " * LINE_BYTES + str(crew.home.config), "kind": "read", "ask": True})
    await crew.send("read")
    assert (await crew.reaches("needs_approval", "idle"))["state"] == "needs_approval"


async def test_a_read_whose_input_had_to_be_cut_is_shown_and_asked_about(crew, script):
    await crew.create()
    await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust_reads"})
    given = {"lines": list(range(200_000)), "path": str(crew.home.config)}
    script.then({"tool": "read", "kind": "read", "input": given, "ask": True}, "done")
    await crew.send("read")
    asked = (await crew.row(role="permission"))["meta"]
    assert asked["input"].startswith('{"lines":[0,1,2,') and asked["input"].endswith("[truncated]")
    await crew.act("approve", body={"request_id": asked["approval_id"], "action": "approved"})
    assert (await crew.settled())[-1]["content"] == "done"
    assert script.log("permission")[-1]["outcome"] == "allow_once"


async def test_an_input_of_very_many_lists_is_kept_as_text(crew, script):
    script.then({"tool": "few", "input": [[]] * 3}, {"tool": "many", "input": [[]] * 40_000})
    _, few, many = await crew.chat("go")
    assert (few["meta"]["input"], json.loads(many["meta"]["input"])) == ([[]] * 3, [[]] * 40_000)


async def test_an_error_keeps_its_kind_beside_the_request_that_it_quotes(crew, script):
    data = {"request": [BALLAST], "details": "prompt is too long: 250000 tokens > 200000 maximum"}
    script.then({"fail": {"message": "Internal error", "data": data}}, keep=True)
    assert (await crew.chat("hi"))[-1]["meta"]["kind"] == "context_overflow"


async def test_a_long_log_line_is_passed_over_and_a_long_result_still_ends_the_turn(crew, script):
    result = {"id": 3, "result": {"stopReason": "end_turn", "models": [BALLAST]}}  # After initialize and session/new.
    script.then(
        {"raw": f"{BALLAST}\n"}, "heard", {"raw": json.dumps(result).replace("[", "[1e999,") + "\n"}, {"hang": True}
    )
    assert [row["content"] for row in await crew.chat("hi")] == ["hi", "heard"]


async def test_a_stop_in_the_middle_of_a_long_line_leaves_no_process(real_crew, script):
    crew = await real_crew.start()
    script.then({"raw": BALLAST}, {"hang": True})
    await crew.send("hi")
    running = await running_module(crew.process.pid, abridge.__name__)
    await crew.act("stop?force=true")
    await all_gone(running)

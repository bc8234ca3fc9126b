import asyncio
import functools
import json
import re

import pytest
from playwright.async_api import expect
from support.crew import until

from kirocrew.chat import rows, slots
from kirocrew.chat.model import Role

UNTRUSTED = """<img src=x onerror=alert(1)><script>alert(1)</script>

![tracker](http://127.0.0.1:{port}/pixel.png) [run](javascript:alert(1)) [local](/api/tokens)
[data](data:image/png;base64,AA)
[web](https://example.com/a?b="c") setup.py

| left | right |
| :-- | --: |
| 1 | 2 |

```"><b>
<i>code</i>
```
"""


def transcript(page):
    return page.get_by_role("region", name="Transcript")


async def leave_notes(crew, count):
    await crew.create()
    await asyncio.gather(*(crew.note("filler") for _ in range(count)))
    return [row["meta"]["mid"] for row in await crew.rows()]


async def shown(page):
    return await page.locator(".row").evaluate_all("rows => rows.map(row => row.dataset.mid)")


async def test_a_reply_is_drawn_as_it_streams_and_ends_as_a_page_load_draws_it(crew, page, visit, script, accessible):
    script.then(
        {"think": "Let me see"},
        "# Plan\n\n1. one\n\n2",
        {"wait": "a"},
        ". two\n\n```python\ndef f():\n    return ",
        {"wait": "b"},
        "1\n```\n\nDone.",
        {"usage": {"used": 1, "size": 9, "cost": 0.25, "input": 1200, "output": 34}},
    )
    await crew.create()
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await visit()
    await crew.send("Go")
    reply = page.locator("[data-role=assistant] .prose")
    await expect(reply.locator("li")).to_have_text(["one"])
    script.open("a")
    await expect(reply.locator("pre .k").first).to_have_text("def")
    await expect(reply.locator("ol:only-of-type li")).to_have_text(["one", "two"])
    await page.reload()
    await expect(reply.locator("pre .k").first).to_have_text("def")
    script.open("b")
    await expect(page.locator(".usage")).to_contain_text("Tokens: 1,200 in, 34 out")
    await expect(page.locator(".usage")).to_contain_text("$0.25")
    streamed = await reply.inner_html()
    await page.reload()
    assert await reply.inner_html() == streamed

    await expect(page.get_by_text("Let me see")).to_be_hidden()
    await page.locator("summary", has_text="Thoughts").press("Enter")
    await expect(page.get_by_text("Let me see")).to_be_visible()
    # As over plain HTTP, the page has no `navigator.clipboard`.
    await page.evaluate("() => { window.clipboard = navigator.clipboard; delete Navigator.prototype.clipboard; }")
    await page.get_by_role("button", name="Copy code").press("Enter")
    await expect(page.get_by_role("button", name="Copy code")).to_be_focused()
    assert await page.evaluate("clipboard.readText()") == "def f():\n    return 1\n"
    await accessible()


@pytest.mark.parametrize(
    ("view", "opening", "piece"),
    [("laptop", "```\n", "a line of code\n"), ("phone", "", "A paragraph.\n\n")],
    indirect=["view"],
)
async def test_a_long_reply_loses_nothing_and_is_not_sent_over_and_over(crew, page, visit, script, opening, piece):
    received = []
    page.on("websocket", lambda socket: socket.on("framereceived", received.append))
    script.then(opening, {"say": piece * 100, "times": 50, "every": 0.02}, "The end, truly.\n", {"wait": "never"})
    await crew.create()
    await visit()
    await crew.send("Go")
    await expect(page.locator(".prose")).to_contain_text("The end")
    assert (await page.locator(".prose").text_content()).count(piece.strip()) == 5000
    streamed = sum(len(frame) for frame in received if json.loads(frame)["type"] == "stream")
    assert streamed < 12 * len(piece) * 5000


async def test_what_models_and_apps_write_is_inert(crew, page, visit, script):
    text, fetched = UNTRUSTED.format(port=crew.port), []
    page.on("request", lambda request: fetched.append(request.url))
    script.then({"tool": text, "input": {text: text}, "output": text}, text)
    await crew.chat(text)
    await crew.note(text, source="<b>x</b>")
    await visit()
    await page.locator(".fold > summary").click()
    await expect(page.locator(".fold-body")).to_contain_text("<script>")
    await expect(page.locator(".prose")).to_contain_text("<script>alert(1)</script>")
    await expect(page.locator(".rows :is(img, script, b, i)")).to_have_count(0)
    links = await page.locator(".rows a[href]").evaluate_all("links => links.map(link => link.href)")
    assert links == [f"{crew.url}/pixel.png", "https://example.com/a?b=%22c%22"]
    assert not [url for url in fetched if "pixel" in url]


async def test_an_approval_shows_the_whole_command_and_an_edit_its_diff(crew, page, visit, script, accessible):
    command = "echo " + "x" * 3000 + " \u202e; rm the-end"
    edit = {"path": "a.py", "old": "same\nold\n", "new": "same\nnew\n"}
    script.then(
        {"tool": "Run it", "kind": "execute", "input": {"command": command}, "ask": True},
        {"tool": "Edit a.py", "kind": "edit", "diff": edit, "ask": True},
    )
    await crew.send("Go")
    await visit()
    approval = page.get_by_role("group", name="Approval needed")
    await expect(approval.locator("pre")).to_have_text(command.replace("\u202e", "⟨U+202E⟩"))
    await expect(page.locator("#chats-needs-you")).to_contain_text("Needs approval")
    await approval.get_by_role("button", name="Deny").press("Enter")
    await expect(approval.locator("del")).to_have_text("-old")
    await accessible()
    await approval.get_by_role("button", name="Allow, and trust this chat").click()
    await expect(page.get_by_label("Approvals")).to_have_value("trust")
    await crew.settled()
    assert [entry["outcome"] for entry in script.log("permission")] == ["reject_once", "allow_once"]
    once_each = [re.compile(r"Run it\s+Denied\s*$"), re.compile(r"Edit a.py\s+Allowed\s*$")]
    await expect(page.locator(".fold > summary:visible")).to_have_text(once_each)
    await page.reload()
    await expect(page.locator(".fold > summary:visible")).to_have_text(once_each)
    await page.locator("[data-role=tool] summary").last.click()
    await expect(page.locator("[data-role=tool] ins")).to_have_text("+new")


async def test_a_long_chat_pages_in_and_streaming_never_moves_its_reader(crew, page, visit, script):
    mids = await leave_notes(crew, 100)
    await visit()
    assert await shown(page) == mids[-30:]
    await expect(page.locator(".row").last).to_be_in_viewport()
    await transcript(page).evaluate("scroller => scroller.scrollTop = 0")
    await expect(page.locator(".row")).to_have_count(60)
    reading = page.locator(f"#row-{mids[-30]}")
    await expect(reading).to_be_in_viewport()
    place = await reading.bounding_box()

    script.then({"say": "More.\n\n", "times": 40, "every": 0.005}, "Over")
    await crew.chat("Go")
    await expect(page.locator(".usage")).to_be_attached()
    assert await reading.bounding_box() == place
    await page.get_by_role("button", name="Jump to the latest").click()
    await crew.note("The newest")
    await expect(transcript(page).get_by_text("The newest")).to_be_in_viewport()


async def test_after_hundreds_of_rows_at_once_the_page_shows_the_newest_and_goes_on(crew, page, visit):
    def flood(tx):
        for number in range(300):
            rows.add(tx, slots.named(tx, "main"), Role.USER, f"row {number}")

    await crew.create()
    await visit("/chat/main")
    await crew.note("before")
    await expect(page.locator(".row").last).to_contain_text("before")
    await crew.gateway.run(flood)
    await expect(page.locator(".row").last).to_contain_text("row 299")
    assert await page.locator(".row").count() < 200
    await crew.note("after")
    await expect(page.locator(".row").last).to_contain_text("after")


async def test_a_link_lands_on_its_row_and_reading_on_reaches_the_live_end(crew, page, visit):
    mids = await leave_notes(crew, 90)
    await visit(f"/chat/main?at={mids[10]}")
    await expect(page.locator(".landed-on")).to_have_id(f"row-{mids[10]}")
    await expect(page.locator(".landed-on")).to_be_in_viewport()
    await crew.note("While reading")
    for count in 70, 91:
        await transcript(page).evaluate("scroller => scroller.scrollTop = scroller.scrollHeight")
        await expect(page.locator(".row")).to_have_count(count)
    await crew.note("Live again")
    await expect(page.locator(".row")).to_have_count(92)
    assert await shown(page) == [row["meta"]["mid"] for row in await crew.rows()]


async def test_a_line_marks_what_is_new_and_looking_marks_it_read(crew, page, visit):
    await leave_notes(crew, 2)
    await crew.act("read")
    await crew.note("Since then")
    await visit()
    await expect(page.locator(".new-line + .row")).to_contain_text("Since then")
    await expect(page.locator(".new-line")).to_have_text("New since you left")

    async def is_read():
        return not (await crew.summary())["unread"]

    await until(is_read)


async def test_an_input_is_indented_unless_that_would_multiply_its_length(crew, script):
    deep = functools.reduce(lambda inner, _: [inner], range(50), [1, 2])
    script.then({"tool": "call", "input": {"flat": [3, 4], "deep": deep}, "ask": True})
    await crew.send("go")
    await crew.reaches("needs_approval")
    page = (await crew.request("GET", "/chat/main")).body.decode()
    assert ("[\n  3,\n  4\n]" in page, json.dumps(deep) in page) == (True, True)


async def test_a_reply_too_long_to_parse_is_shown_whole_as_inert_text(crew, script):
    script.then("**start** <b>" + "word " * 130_000 + "end")
    await crew.chat("write")
    page = (await crew.request("GET", "/chat/main")).body.decode()
    assert "**start** &lt;b&gt;" + "word " * 130_000 + "end" in page


async def test_a_reply_with_a_line_too_long_to_parse_is_plain_text(crew, script):
    script.then("**bold**\n\n" + "word\N{LINE SEPARATOR}" * 20_001)
    await crew.chat("hi")
    assert "<code>**bold**" in (await crew.request("GET", "/chat/main")).body.decode()


async def test_bare_addresses_become_links_in_a_short_reply_and_in_a_long_one(crew, script):
    script.then("mailto:a@example.com 1.https://example.com/x").then("word " * 11_000 + "https://example.com/y")
    await crew.chat("short")
    await crew.chat("long")
    html = (await crew.request("GET", "/chat/main")).body.decode()
    assert re.findall(r'href="[^"]*example.com([^"]*)"', html) == ["", "/x", "/y"]


async def test_a_reply_too_long_to_parse_streams_as_plain_text(crew, script):
    await crew.create()
    chat = await crew.read()
    url = f"{crew.url}/live?after={chat['n']}&chat={chat['summary']['id']}"
    script.then("**long** " * 80_000, {"wait": "never"})
    async with crew.http.ws_connect(url, headers={"Authorization": f"Bearer {crew.token}"}, max_msg_size=0) as socket:
        await crew.send("go")
        shown = ""
        while shown.count("long") < 70_000:  # Of the text. The HTML of a shorter one can be as long.
            shown = (await socket.receive_json())["data"].get("open", "")
    assert "<strong>" not in shown

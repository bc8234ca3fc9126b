"""An answer of many megabytes is sent in pieces, and is the same JSON."""

from support.cron import add

from kirocrew.dashboard.serving.answers import PIECE_BYTES


async def test_a_list_is_the_same_whether_it_comes_whole_or_in_pieces(crew):
    jobs, lengths = [], []
    assert await crew.ok("GET", "/api/crons") == {"jobs": []}
    for number in range(20):
        jobs.append(await (await add(crew, name=str(number), message='\\u0000 "会' * 4000 + "会" * 4000)).read())
        answer = await crew.request("GET", "/api/crons")
        assert sorted(answer.json["jobs"], key=lambda job: int(job["id"])) == jobs
        assert answer.headers["Content-Type"] == "application/json"
        lengths.append(answer.headers.get("Content-Length"))
    assert (lengths[0] is not None, lengths[-1], len(answer.body) > PIECE_BYTES) == (True, None, True)


async def test_an_answer_with_several_lists_keeps_each_in_its_place(crew, script):
    script.then({"wait": "never"})
    await crew.send("first")
    await crew.prompts(1)
    texts = [f"{number} " + "会" * 190_000 for number in range(4)]
    for text in texts:
        await crew.send(text)
    await crew.note("held")
    answer = await crew.request("GET", "/api/chat/slots/main")
    assert "Content-Length" not in answer.headers
    chat = answer.json
    parts = [[each["content"] for each in chat[part]] for part in ("messages", "queue", "notes")]
    assert (parts, chat["running"]) == ([["first"], texts, ["held"]], True)

"""Every store format that was ever released opens whole. `make_store.py` makes the stores, and none is made again."""

import json
import lzma

import pytest
from archive.make_store import PNG, STORES

from kirocrew.store import files

KINDS = {
    *("note", "continue", "compress", "stage", "synthesis"),
    *("thought", "summary", "transient_retry", "auto_resume_paused", "approval_mode_dropped"),
}


def as_far_as_known(answer, then):
    """Without the fields that have been added since."""
    if isinstance(answer, dict) and isinstance(then, dict):
        return {key: as_far_as_known(value, then[key]) for key, value in answer.items() if key in then}
    if isinstance(answer, list) and isinstance(then, list) and len(answer) == len(then):
        return list(map(as_far_as_known, answer, then))
    return answer


@pytest.mark.parametrize("number", [int(step.name) for step in sorted(files.MIGRATIONS.glob("[0-9]*"))])
async def test_a_store_of_each_format_opens_whole_and_goes_on(stopped_crew, script, number):
    crew = stopped_crew
    record = json.loads(lzma.decompress((STORES / f"format-{number}.json.xz").read_bytes()))
    crew.home.store.write_bytes(lzma.decompress((STORES / f"format-{number}.db.xz").read_bytes()))
    crew.clock.jump(record["made_at"] - crew.clock.now())
    secrets = record["secrets"]
    crew.token = secrets["api"]
    await crew.start()

    for path, then in record["answers"].items():
        assert as_far_as_known(await crew.ok("GET", path), then) == then, path
    rows = await crew.rows() + await crew.rows("crew")
    assert {row["role"] for row in rows} >= {"user", "assistant", "tool", "permission", "inject", "error", "system"}
    assert {row["meta"].get("kind") for row in rows} >= KINDS
    [image] = next(row["meta"]["attachments"] for row in rows if row["role"] == "user")
    assert (await crew.request("GET", f"/api/chat/slots/main/attachments/{image['id']}")).body == PNG
    assert [hit["chat"]["slot"] for hit in (await crew.ok("GET", "/api/chat/search?q=heron"))["hits"]] == ["main"]
    await crew.ok("POST", "/api/chat/slots/main/note", {"content": "Still valid"}, token=secrets["note"])
    app = await crew.ok("POST", "/api/apps/board/token", token=None, headers={"X-App-Secret": secrets["app"]})
    assert [chat["key"] for chat in await crew.ok("GET", "/api/chat/slots", token=app["token"])] == ["board"]

    cut = await crew.rows("cut")
    assert [row["meta"].get("kind", row["content"]) for row in cut] == [
        *("A long task", "Half an answer", "make", "gateway_restart_interruption", "note"),
    ]
    await crew.ok("POST", "/api/chat/slots/cut/continue")
    resumed, queued = await crew.prompts(2)
    assert all(text in resumed for text in ("A long task", "Half an answer", "Held"))
    assert queued == "Queued"

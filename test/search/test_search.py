import contextlib
import sqlite3
import sys
import unicodedata

import pytest
from support.crew import until

from kirocrew import tokens
from kirocrew.callers import GATEWAY
from kirocrew.search import shard, words


async def search(crew, q, token=..., **params):
    return await crew.ok("GET", "/api/chat/search", params={"q": q, **params}, token=token)


async def found(crew, q, **options):
    """Each hit's snippet, with its matches in brackets."""
    return [shown(hit["snippet"]) for hit in (await search(crew, q, **options))["hits"]]


def shown(parts):
    return "".join(f"[{part['text']}]" if part["match"] else part["text"] for part in parts)


async def write(crew, *texts, slot="main", **fields):
    summary = await crew.create(slot, **fields)
    for number, text in enumerate(texts):
        await crew.note(text, slot, source=f"test{number}")
    return summary


def insert_rows(crew, slot_id, texts):
    def insert(tx):
        for text in texts:
            tx.insert("transcript", slot_id=int(slot_id), role="user", at=tx.now, content=text)

    return crew.gateway.run(insert)


def index_bytes(crew):
    return b"".join(file.read_bytes() for file in crew.home.search.glob("*.db"))


async def test_a_search_finds_what_was_just_written_and_leads_to_its_row(crew):
    await write(crew, "The deployment of Billing failed", "Lunch is at noon")
    [hit] = (await search(crew, "billing deploy"))["hits"]
    mid = (await crew.rows())[0]["meta"]["mid"]
    assert shown(hit["snippet"]) == "The [deployment] of [Billing] failed"
    assert (hit["mid"], hit["url"], hit["kind"]) == (mid, f"/chat/main?at={mid}", "note")
    assert await found(crew, "billing lunch") == []


async def test_words_are_found_in_every_script_whatever_their_case_accents_or_width(crew):
    cases = {
        "猫": ("我家的猫很可爱", "我家的[猫]很可爱"),
        "中国": ("他在中国工作", "他在[中国]工作"),
        "東京 会議": ("明日は東京で会議です。", "明日は[東京]で[会議]です。"),
        "ｻｰﾊﾞｰ": ("サーバーを再起動", "[サーバー]を再起動"),
        "nginx": ("重启nginx服务", "重启[nginx]服务"),
        "서울": ("내일 서울에서 만나요", "내일 [서울]에서 만나요"),
        "ข้าว": ("ฉันกินข้าวแล้ว", "ฉันกิน[ข้าว]แล้ว"),
        "किताब": ("यह किताब है", "यह [किताब] है"),
        "CAFE strasse": ("Ein Café an der Straße", "Ein [Café] an der [Straße]"),
        "ПРИВЕТ": ("Привет, мир", "[Привет], мир"),
        "queue_cycle.py": ("see “queue_cycle.py” — now", "see “[queue_cycle.py]” — now"),
        "🎉": ("shipped 🎉", "shipped [🎉]"),
    }
    await write(crew, "其中，国家很多", "国中", *(text for text, _ in cases.values()))
    for query, (_, snippet) in cases.items():
        assert await found(crew, query) == [snippet]


async def test_a_query_is_text_and_never_syntax(crew):
    await write(crew, "cats OR dogs", "only cats", "text: NEAR(a b) ^start")
    assert await found(crew, "cats OR dogs") == ["[cats] [OR] [dogs]"]
    assert await found(crew, 'text: "NEAR(a') == ["[text]: [NEAR(a] b) ^start"]
    assert len(await found(crew, '-cats* "')) == 2
    for query in '"', "*", "\x00", "%", "' --", "§1", "NOT", "。", " ", "\u0301":
        assert await found(crew, query) == []
    refused = await crew.request("GET", "/api/chat/search", params={"q": "a" * 301})
    assert refused.refusal == (400, "invalid_field")


def test_no_character_of_a_query_becomes_a_quotation_mark():
    quoting = [c for c in map(chr, range(sys.maxunicode)) if '"' in unicodedata.normalize("NFKD", c)]
    assert quoting and words.terms(" ".join(quoting)) == []


async def test_a_snippet_shows_the_match_deep_in_a_long_row(crew):
    await write(crew, "filler words " * 3000 + "the needle is here " + "more words " * 50)
    [snippet] = await found(crew, "needle")
    assert snippet.startswith(("…filler", "…words")) and "the [needle] is here" in snippet and len(snippet) < 230


async def test_private_chats_are_never_indexed(crew):
    crew.clock.pause()  # Or a search that is slow says that it is not complete.
    await write(crew, "zanzibar", slot="a", memory_mode="incognito", title="zanzibar")
    await write(crew, "zanzibar", slot="b", memory_mode="temporary")
    await write(crew, "madagascar")
    assert await search(crew, "zanzibar") == {"chats": [], "hits": [], "next": None, "complete": True}
    assert b"madagascar" in index_bytes(crew) and b"zanzibar" not in index_bytes(crew)


async def test_a_closed_chat_is_found_until_it_is_erased_and_then_its_words_leave_the_disk(crew):
    old = await write(crew, "zanzibar trip", slot="old", title="Zanzibar plans")
    await write(crew, "another trip")
    await crew.ok("DELETE", "/api/chat/slots/old")
    results = await search(crew, "zanzibar")
    assert results["hits"][0]["url"] == f"/closed/{old['id']}?at={results['hits'][0]['mid']}"
    assert [shown(chat["title"]) for chat in results["chats"]] == ["[Zanzibar] plans"]
    assert b"zanzibar" in index_bytes(crew)

    await crew.ok("DELETE", f"/api/chat/closed/{old['id']}")

    def gone():
        with contextlib.suppress(FileNotFoundError):
            return b"zanzibar" not in index_bytes(crew)

    await until(gone)
    assert await found(crew, "trip") == ["another [trip]"]


async def test_rows_are_indexed_in_the_background_with_no_search(crew):
    await write(crew, "zanzibar")
    await crew.skip_until(lambda: b"zanzibar" in index_bytes(crew))


async def test_a_reply_is_found_while_it_streams_and_by_its_last_words_after_a_restart(crew, script):
    script.then("an early word ", {"wait": "go"}, "and a belated one")
    await crew.create()
    await crew.send("hello")
    await write(crew, "a newer row", slot="other")
    await until(lambda: found(crew, "early"))
    script.open("go")
    await crew.settled()
    await crew.restart()
    assert await found(crew, "early belated") == ["an [early] word and a [belated] one"]


async def test_imported_rows_are_found_a_page_at_a_time_across_the_files_of_the_index(crew):
    slot = await crew.create()
    texts = [f"marker {n}" if n % 700 == 0 else "x" for n in range(shard.ROWS + 2000)]
    await insert_rows(crew, slot["id"], texts)

    async def complete():
        return (await search(crew, "marker"))["complete"]

    await until(complete)
    seen, page = [], {"next": 2**62}
    while page["next"]:
        page = await search(crew, "marker", limit=10, before=page["next"])
        seen += [shown(hit["snippet"]) for hit in page["hits"]]
    assert seen == [text.replace("marker", "[marker]") for text in reversed(texts) if text != "x"]


async def test_an_app_searches_only_its_own_open_chats(crew):
    await crew.ok("POST", "/api/apps", {"name": "ci", "permissions": {"api": ["/api/chat/*"]}})
    token = (await crew.gateway.run(tokens.mint, GATEWAY, tokens.TokenKind.APP, "ci", "ci")).secret
    for name in "own", "closed":
        await crew.ok("POST", "/api/chat/slots", {"name": name}, token=token)
        await crew.note(f"build of {name}", name)
    await crew.ok("DELETE", "/api/chat/slots/closed")
    await write(crew, *["build of the owner"] * 3, title="build")
    results = await search(crew, "build", token=token, limit=2)
    assert [shown(hit["snippet"]) for hit in results["hits"]] == ["[build] of own"]
    assert (results["chats"], results["next"]) == ([], None)


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_bytes(b"junk" * 2000)])
@pytest.mark.parametrize("restart", [False, True])
async def test_a_lost_or_damaged_index_is_written_again(crew, harm, restart):
    await write(crew, "zanzibar")
    await found(crew, "zanzibar")
    harm(crew.home.search / "0.db")
    if restart:
        await crew.restart()
    assert await found(crew, "zanzibar") == ["[zanzibar]"]


async def test_the_index_follows_a_store_that_was_put_back_from_a_backup(crew, tmp_path):
    def copy(source, target):
        with contextlib.closing(sqlite3.connect(source)) as a, contextlib.closing(sqlite3.connect(target)) as b:
            a.backup(b)

    await write(crew, "first")
    copy(crew.home.store, tmp_path / "backup.db")
    await write(crew, "zanzibar")
    await found(crew, "zanzibar")
    await crew.end()
    copy(tmp_path / "backup.db", crew.home.store)
    await crew.start()
    await write(crew, "madagascar")
    assert (await found(crew, "zanzibar"), await found(crew, "madagascar")) == ([], ["[madagascar]"])


async def test_a_search_says_when_the_index_cannot_be_written_and_catches_up_later(crew):
    crew.home.search.write_text("A file in the folder's way")
    await write(crew, "zanzibar")
    assert await search(crew, "zanzibar") == {"chats": [], "hits": [], "next": None, "complete": False}
    crew.home.search.unlink()
    assert await found(crew, "zanzibar") == ["[zanzibar]"]


async def test_a_long_line_is_indexed_in_pieces_that_cut_no_word_and_no_phrase(crew):
    await write(crew, "é " * 2498 + "Überschrift", "文" * 4999 + "会议记录")
    assert [len(await found(crew, q)) for q in ("uberschrift", "schrift", "会议记录")] == [1, 0, 1]

"""Backups, restoring them, migrations, and what is pruned."""

import asyncio
import contextlib
import shutil
import sqlite3
import stat
from pathlib import Path

import pytest

from kirocrew.store import files


async def contents(crew, slot="main"):
    return [row["content"] for row in await crew.rows(slot)]


async def test_a_backup_made_under_load_restores_and_what_it_replaces_is_kept(real_crew, script, tmp_path):
    real_crew.configure({"dashboard.resume_interrupted_turns": True, "dashboard.resume_settle_seconds": 0})
    crew = await real_crew.start()
    script.then({"wait": "never"})
    await crew.send("long task", "busy")
    await crew.prompts(1)
    await crew.create("passing", memory_mode="temporary")
    await crew.note("temporary words", "passing")
    await crew.create()
    await crew.note("0")
    leaked = await crew.ok("POST", "/api/tokens", {})
    backing_up = asyncio.create_task(crew.cli("backup", str(tmp_path)))
    count = 1
    while not backing_up.done() and count < 450:
        await crew.note(str(count))
        count += 1
    backup = Path((await backing_up)[1].strip())
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert b"temporary words" not in backup.read_bytes()
    assert "file_exists" in (await crew.cli("backup", str(backup)))[2]

    await crew.note("after the backup")
    await crew.ok("DELETE", f"/api/tokens/{leaked['id']}")
    await crew.set({"agent.max_running": 3})
    await crew.end()
    assert (await crew.cli("restore", str(backup)))[0] == 0
    await crew.start()
    restored = await contents(crew)
    assert restored == [str(number) for number in range(max(len(restored), 1))]
    assert (await crew.summary("busy"))["state"] == "stopped"
    assert (await crew.ok("GET", "/api/config"))["agent"]["max_running"] == 8
    assert (await crew.request("GET", "/api/status", token=leaked["token"])).status == 403

    [kept] = crew.home.backups.iterdir()
    assert "max_running = 3" in (kept / "config.toml").read_text()
    with contextlib.closing(sqlite3.connect(kept / "kirocrew.db")) as replaced:
        assert replaced.execute("SELECT 1 FROM transcript WHERE content = 'after the backup'").fetchall()


async def test_a_bad_backup_changes_nothing_and_a_good_one_mends_a_damaged_store(stopped_crew, tmp_path):
    crew = await stopped_crew.start()
    await crew.create()
    await crew.note("kept")
    good, bad = tmp_path / "good", tmp_path / "bad"
    await crew.cli("backup", str(good))
    assert "gateway_running" in (await crew.cli("restore", str(good)))[2]
    await crew.end()
    before = crew.home.store.read_bytes()
    for damaged in b"", b"hello", good.read_bytes()[:-5000], good.read_bytes()[:8192].ljust(len(before), b"\xff"):
        bad.write_bytes(damaged)
        assert "not_a_backup" in (await crew.cli("restore", str(bad)))[2]
    assert crew.home.store.read_bytes() == before

    crew.home.store.write_bytes(b"\xff" * 10_000)
    assert (await crew.cli("restore", str(good)))[0] == 0
    await crew.start()
    assert await contents(crew) == ["kept"]


@pytest.mark.parametrize("last_statement", ["", "no such statement;"])
async def test_a_migration_follows_a_backup_and_is_all_or_nothing(crew, tmp_path, last_statement):
    await crew.create()
    await crew.end()
    migrations = shutil.copytree(files.MIGRATIONS, tmp_path / "migrations")
    current = len(list(migrations.iterdir()))
    (migrations / "9999").mkdir()
    (migrations / "9999/rename.sql").write_text(f"UPDATE slots SET name = 'migrated'; {last_statement}")
    with pytest.raises(sqlite3.OperationalError) if last_statement else contextlib.nullcontext():
        files.open_writer(crew.home, migrations).close()

    def state(file):
        with contextlib.closing(sqlite3.connect(file)) as db:
            return db.execute("SELECT name, user_version FROM slots, pragma_user_version").fetchone()

    assert state(crew.home.store) == (("main", current) if last_statement else ("migrated", current + 1))
    assert [state(file) for file in crew.home.backups.glob("*.db")] == [("main", current)]


async def test_old_audit_lines_notifications_and_receipts_go_and_the_transcript_stays(crew):
    await crew.create()
    waiting = await crew.note("still for the agent", maxAge=None)
    done = await crew.note("discarded")
    await crew.ok("DELETE", f"/api/chat/slots/main/notes/{done['id']}")
    await crew.ok("POST", "/api/send-message", {"text": "read"})
    await crew.ok("POST", "/api/notifications/ack-all")
    await crew.ok("POST", "/api/send-message", {"text": "unread"})
    crew.clock.skip(91 * 86_400)

    async def receipt_is_gone():
        return (await crew.request("GET", f"/api/chat/slots/main/notes/{done['id']}")).status == 404

    await crew.skip_until(receipt_is_gone)
    assert crew.audit("context_discarded") == []
    assert [each["body"] for each in await crew.notifications()] == ["unread"]
    assert (await crew.ok("GET", f"/api/chat/slots/main/notes/{waiting['id']}"))["context"] == "queued"
    assert await contents(crew) == ["still for the agent", "discarded"]

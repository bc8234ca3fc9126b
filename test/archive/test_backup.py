"""Backups, restoring them, migrations, and what is pruned."""

import asyncio
import contextlib
import shutil
import sqlite3
import stat
from pathlib import Path

import pytest
from support import apps, cron
from support.crew import SWITCH_ON, until
from support.delegation import plan, run_plan, spawn, subagents

from kirocrew.archive import retention
from kirocrew.chat import notifications
from kirocrew.store import files


async def contents(crew, slot="main"):
    return [row["content"] for row in await crew.rows(slot)]


async def test_a_backup_made_under_load_restores_and_what_it_replaces_is_kept(real_crew, script, tmp_path):
    real_crew.configure(SWITCH_ON)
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
    old_token, crew.token = crew.token, None  # Nothing can tell any more whether it was revoked.
    await crew.start()
    assert (await crew.request("GET", "/api/status", token=old_token)).status == 403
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


async def test_a_restore_brings_back_nothing_that_was_stopped_or_revoked_since(crew, script, tmp_path):
    slack = "channels.slack.allowed_users"
    await crew.set(SWITCH_ON | {slack: ["U1", "U2"], "agent.dangerously_skip_permissions": True})
    await crew.ok("POST", "/api/mates", {"name": "Ada", "mode": "trust", "accepts_agents": True})
    await apps.install(crew)
    for name in "idle", "linked":
        await crew.create(name)
    await crew.link_elsewhere("linked")
    paused, deleted, kept = [await cron.add(crew, name=name, command="true") for name in ("paused", "deleted", "kept")]
    await crew.cli("backup", str(tmp_path / "new folder/backup"))

    await crew.set({slack: ["U1"], "agent.dangerously_skip_permissions": False})
    await crew.ok("PATCH", "/api/mates/Ada", {"mode": "trust_reads", "accepts_agents": False})
    await crew.ok("POST", "/api/apps/board/disable")
    await crew.act("stop", "idle")
    await crew.ok("DELETE", "/api/channels/links/linked")
    await crew.ok("POST", f"{paused.path}/enable", {"enabled": False})
    await crew.ok("DELETE", deleted.path)
    await kept.come_due()
    next_run = (await kept.read())["next_run_ts"]
    await crew.end()
    status, out, err = await crew.cli("restore", str(tmp_path / "new folder/backup"))
    assert (status, err) == (0, "")
    assert "Cron jobs paused: paused, deleted\n" in out

    await crew.start()
    assert [(await job.read())["next_run_ts"] for job in (paused, deleted, kept)] == [None, None, next_run]
    assert (await crew.summary("idle"))["state"] == "stopped"
    assert (await crew.summary("linked"))["linked"] is None
    mate, settings = await crew.ok("GET", "/api/mates/Ada"), await crew.ok("GET", "/api/config")
    assert (mate["mode"], mate["accepts_agents"]) == ("trust_reads", False)
    assert settings["channels"]["slack"]["allowed_users"] == ["U1"]
    assert not settings["agent"]["dangerously_skip_permissions"]
    log_in = await crew.request(
        "POST", "/api/apps/board/token", token=None, headers={"X-App-Secret": apps.secret(crew)}
    )
    assert log_in.refusal[1] == "app_disabled"


async def test_a_restore_ends_the_plans_sub_agents_and_runs_that_were_under_way(crew, script, tmp_path):
    await crew.set(SWITCH_ON | {"dashboard.resume_backoff_seconds": 600})
    script.then({"exit": 1}, match="report").then({"wait": "never"}, match="survey").then({"wait": "go"}, match="dig")
    job = await cron.add(crew, message="report")
    await job.start()
    await run_plan(crew, "dig", "plant")
    await spawn(crew, "survey")
    script.open("go")
    await crew.settled()

    async def armed():
        return "resuming" in [chat["state"] for chat in await crew.ok("GET", "/api/chat/slots")]

    await until(armed)
    await crew.cli("backup", str(tmp_path / "backup"))
    await crew.end()
    await crew.cli("restore", str(tmp_path / "backup"))
    await crew.start()
    assert {chat["state"] for chat in await crew.ok("GET", "/api/chat/slots")} == {"stopped"}
    assert (await plan(crew))["state"] == "cancelled"
    assert [agent["state"] for agent in await subagents(crew)] == ["cancelled"]
    assert [run["status"] for run in await job.history()] == ["stopped"]


async def test_a_store_copied_by_hand_after_a_kill_restores_with_its_newest_rows(real_crew, tmp_path):
    crew = await real_crew.start()
    await crew.create()
    await crew.note("only in the write-ahead log")
    await crew.end()
    copy = shutil.copytree(crew.home.path, tmp_path / "copy")
    assert (await crew.cli("restore", str(copy / "kirocrew.db")))[0] == 0
    await crew.start()
    assert await contents(crew) == ["only in the write-ahead log"]


async def test_rows_that_must_stay_do_not_keep_later_ones_from_going(crew):
    bodies = ["unread"] * retention.PIECE + ["read"]
    await asyncio.gather(*(crew.gateway.run(notifications.notify, "message", "", body, "test") for body in bodies))
    [read] = [each for each in await crew.notifications() if each["body"] == "read"]
    await crew.ok("POST", "/api/notifications/ack", {"ts": read["ts"]})
    assert "read" in [each["body"] for each in await crew.notifications()]
    crew.clock.skip(91 * 86_400)

    async def only_unread():
        return {each["body"] for each in await crew.notifications()} == {"unread"}

    await crew.skip_until(only_unread)

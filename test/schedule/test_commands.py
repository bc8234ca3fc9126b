"""Jobs that run a command, and the `kirocrew cron` commands."""

import json

import psutil
import pytest
from support.crew import until
from support.cron import add
from support.processes import all_gone


def leaves_a_child(folder):
    return f"sleep 600 & echo $! > {folder}/draft; mv {folder}/draft {folder}/pid; echo started; wait"


async def child(folder):
    await until((folder / "pid").exists)
    return psutil.Process(int((folder / "pid").read_text()))


async def test_output_becomes_a_note_with_no_turn_and_silence_none(crew, script, tmp_path, monkeypatch):
    monkeypatch.setenv("KIROCREW_ANYTHING", "hidden")
    await crew.create()
    command = 'cat; basename "$PWD"; echo "[$KIROCREW_ANYTHING]" >/dev/stderr'
    await (await add(crew, command=command, folder=str(tmp_path), slot="main")).run()
    await (await add(crew, command="echo", slot="main")).run()
    assert [(row["cls"], row["content"]) for row in await crew.rows()] == [("reconcile-note", f"{tmp_path.name}\n[]")]
    assert script.prompts == []


async def test_a_failure_is_seen_even_after_the_command_has_closed_its_output(crew):
    job = await add(crew, command="echo oh no; exec >&- 2>&-; sleep 0.1; exit 3")
    run = await job.run()
    assert (run["status"], run["detail"], run["output"]) == ("error", "Exit status 3.", "oh no")
    assert (await crew.row((await job.read())["chat"]))["content"] == "The command failed. Exit status 3.\noh no"


async def test_a_flood_keeps_its_start_and_end_and_a_key_is_redacted(crew):
    key = "ghp_" + "a1B2" * 9
    run = await (await add(crew, command=f"echo {key}; yes | head -c 20000000; printf '\\377last'")).run()
    assert len(run["output"]) <= 100_000
    assert key not in run["output"]
    assert "bytes left out]" in run["output"]
    assert run["output"].endswith("\ufffdlast")


async def test_a_command_does_not_run_without_its_folder(crew, tmp_path):
    (tmp_path / "project").mkdir()
    job = await add(crew, command="touch ran", folder=str(tmp_path / "project"))
    (tmp_path / "project").rmdir()
    assert (await job.run())["status"] == "error"
    assert not (tmp_path / "project").exists()


@pytest.mark.parametrize("how", ["time limit", "stop", "delete"])
async def test_a_command_ends_with_all_that_it_started(crew, tmp_path, how):
    crew.clock.pause()
    job = await add(crew, command=leaves_a_child(tmp_path))
    await job.start()
    process = await child(tmp_path)
    if how == "time limit":
        await crew.run_out(600)
        assert [run["reason"] for run in await job.ended()] == ["command_timeout"]
    elif how == "stop":
        await crew.ok("POST", f"{job.path}/stop")
        assert await job.outcomes() == [("stopped", "stopped")]
    else:
        await crew.ok("DELETE", job.path)
    await all_gone([process])


async def test_a_command_does_not_outlive_a_killed_gateway_and_is_not_run_again(real_crew, tmp_path):
    crew = await real_crew.start()
    job = await add(crew, command=leaves_a_child(tmp_path))
    await job.start()
    process = await child(tmp_path)
    await crew.end()
    await all_gone([process])
    await crew.start()
    assert await job.outcomes() == [("error", "command_cut")]
    assert len(await crew.notifications()) == 1


@pytest.mark.slow
async def test_a_job_made_at_the_command_line_runs_once_the_gateway_does(real_crew):
    real_crew.env["TZ"] = "Asia/Tokyo"
    status, out, _ = await real_crew.cli("cron", "add", "Disk", "--command", "echo 41% used", "--cron", "0 9 * * 1-5")
    assert status == 0
    assert out.startswith("Job 1, Disk: At 09:00 on Monday through Friday (Asia/Tokyo). Next run: ")
    crew = await real_crew.start()
    assert json.loads((await crew.cli("cron", "edit", "1", "--every", "1s", "--json"))[1])["cron_expr"] is None

    async def has_run():
        return "41% used" in (await crew.cli("cron", "history", "1"))[1]

    await until(has_run)
    await crew.cli("cron", "pause", "1")
    assert "Every second  paused" in (await crew.cli("cron", "list"))[1]
    assert await crew.cli("cron", "run", "2") == (1, "", "Error: There is no such job. [cron_not_found]\n")


async def test_a_ninth_command_waits_for_a_seat_and_one_stopped_while_it_waits_never_runs(crew, tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    holders = [await add(crew, command=f"touch held{n}; tail -f /dev/null", folder=str(work)) for n in range(8)]
    stopped, last = [await add(crew, command=f"touch {name}", folder=str(work)) for name in ("stopped", "last")]
    for job in *holders, stopped, last:
        await job.start()
    await until(lambda: len(list(work.glob("held*"))) == 8)
    await crew.ok("POST", f"{stopped.path}/stop")
    assert not (work / "last").exists()
    await crew.ok("POST", f"{holders[0].path}/stop")
    assert [run["status"] for job in (stopped, last) for run in await job.ended()] == ["stopped", "ok"]
    assert [(work / name).exists() for name in ("stopped", "last")] == [False, True]

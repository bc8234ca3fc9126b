"""After a restart, the agents of armed resumes start while the pass waits to settle."""

from support.crew import SWITCH_ON, until

from kirocrew.dashboard.chat_runner.agent_pool import LONGEST_START_SECONDS


async def cut_turns(crew, script, count):
    script.then("half", {"wait": "never"}, match="work", keep=True)
    await crew.set(SWITCH_ON | {"dashboard.resume_settle_seconds": 60})
    for number in range(count):
        await crew.send("work", f"cut{number}")
    await crew.prompts(count)
    await crew.end()


async def test_an_agent_loads_its_session_ahead_of_the_resume_and_gets_no_prompt(crew, script):
    await cut_turns(crew, script, 1)
    await crew.start()
    [loaded] = await until(lambda: script.log("load"))
    assert (loaded["session"], len(script.prompts)) == (script.log("new")[0]["session"], 1)


async def test_a_persons_turn_does_not_wait_for_them_all(crew, script, monkeypatch):
    await cut_turns(crew, script, 4)
    (script.folder / "hold-start").touch()
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    crew.clock.pause()
    await crew.start()
    await until(lambda: len(script.log("start")) == 5)
    await crew.send("hello", "fresh")
    await crew.ok("GET", "/api/status")
    for started in 6, 7:
        await crew.run_out(LONGEST_START_SECONDS)
        await until(lambda started=started: len(script.log("start")) == started)
    assert script.log("start")[-1]["env"]["PWD"].endswith("fresh")

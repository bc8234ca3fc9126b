"""config.toml as people save it, and as they get it wrong."""

import pytest


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[agent]\nmax_runing = 2", "agent.max_runing is not a setting"),
        ("[dashbord]", "dashbord is not a setting"),
        ("[dashboard]\nresume_retry_limit = 2.5", "dashboard.resume_retry_limit"),
        ("[dashboard]\nresume_retry_limit = inf", "dashboard.resume_retry_limit"),
        ('[dashboard]\nresume_interrupted_turns = "yes"', "dashboard.resume_interrupted_turns"),
        ('[agents.mine]\ncommand = "opencode acp"', "agents.mine.command"),
        ("[agents.mine]\nenv = {}", "agents.mine"),
        ("[agent]\n\ndefault = mine", "line 3"),
        ('[agent]\nworkspace = "work"', "agent.workspace"),
        ('[agent]\nworkspace = "~nobody-here/work"', "agent.workspace"),
        ('[server]\npublic_url = "https://[crew.example"', "server.public_url"),
        pytest.param("[agent]\nmax_running = " + "9" * 5000, "5000 digits", id="long number"),
    ],
)
async def test_a_mistake_is_reported_with_its_key_and_the_file_is_left_alone(crew, text, named):
    crew.home.config.write_text(text)
    answer = await crew.request("PUT", "/api/dashboard/config", {"resume_retry_limit": 3})
    assert answer.refusal == (409, "config_unreadable")
    assert named in answer.json["error"]
    assert crew.home.config.read_text() == text


async def test_the_gateway_does_not_start_on_a_mistake(real_crew):
    real_crew.home.config.write_text("[agent]\nmax_running = true")
    status, out, err = await real_crew.cli("gateway", "--no-open", "--port", "0")
    assert (status, out) == (1, "")
    assert "agent.max_running" in err
    assert "Traceback" not in err


async def test_a_file_with_a_bom_and_crlf_is_read_and_a_change_keeps_its_comments(crew):
    crew.home.config.write_bytes(b"\xef\xbb\xbf# mine\r\n\r\n[dashboard]\r\nresume_retry_limit = 99  # many\r\n")
    await crew.restart()
    changed = await crew.ok("PUT", "/api/dashboard/config", {"resume_backoff_seconds": 0, "unknown": 1})
    assert (changed["resume_retry_limit"], changed["resume_backoff_seconds"]) == (20, 1)
    text = crew.home.config.read_text()
    assert text == "# mine\n\n[dashboard]\nresume_retry_limit = 99  # many\nresume_backoff_seconds = 1\n"


async def test_an_agents_environment_values_never_leave_the_gateway(crew):
    await crew.set({"agents.mine": {"command": ["mine"], "env": {"KEY": "hunter2"}}})
    assert b"hunter2" not in (await crew.request("GET", "/api/config")).body


@pytest.mark.parametrize(
    "text",
    [
        'agents.mine.command = ["mine"]\nchannels.slack.notify_user = "U1"\nagent.max_running = 2  # kept\n',
        '[agents]\nmine.command = ["mine"]\n[agent]\nmax_running = 2  # kept',
        'agents = { mine = { command = ["mine"] } }\nchannels = {}\nagent = { max_running = 2 }  # kept\n',
    ],
    ids=["dotted", "dotted in a table", "inline"],
)
async def test_a_change_to_dotted_keys_or_inline_tables_leaves_a_file_that_the_next_start_reads(crew, text):
    crew.home.config.write_text(text)
    await crew.set({"agents.other.command": ["other"], "agents.mine.env.KEY": "x", "agents.absent.env.KEY": None})
    saved = await crew.ok("PATCH", "/api/config", {"channels.discord.notify_user": "7"})
    assert (list(saved["agents"]), saved["agent"]["max_running"]) == (["mine", "other"], 2)
    assert (list(saved["agents"]["mine"]["env"]), saved["channels"]["discord"]["notify_user"]) == (["KEY"], "7")
    await crew.restart()
    assert await crew.ok("GET", "/api/config") == saved
    assert "# kept" in crew.home.config.read_text()


async def test_taking_in_what_the_file_says_does_not_write_to_it(crew):
    typed = b"[agent]\r\nmax_running = 2\r\n"
    crew.home.config.write_bytes(typed)
    assert (await crew.ok("PATCH", "/api/config", {}))["agent"]["max_running"] == 2
    assert crew.home.config.read_bytes() == typed

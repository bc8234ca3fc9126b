"""The settings of automatic resume."""

import sys

from resume.steps import SWITCH, failed, left_alone, notified, resumed, working

PATH = "/api/dashboard/config"
BOUNDS = {
    "resume_retry_limit": (1, 5, 20),
    "resume_retry_window_minutes": (5, 60, 1440),
    "resume_settle_seconds": (0, 1, 60),
    "resume_backoff_seconds": (1, 30, 600),
}
SWITCHES = ("resume_interrupted_turns", "resume_after_usage_limit", "resume_after_turn_limit")
LOWEST, DEFAULT, HIGHEST = ({key: each[at] for key, each in BOUNDS.items()} for at in range(3))
OFF = dict.fromkeys(SWITCHES, False)


async def test_everything_is_off_until_it_is_turned_on(stopped_crew):
    crew = await stopped_crew.start()
    assert await crew.ok("GET", PATH) == OFF | DEFAULT


async def test_the_route_and_the_loader_clamp_integers_to_their_bounds(stopped_crew):
    crew = await stopped_crew.start()
    for value, clamped in (-1, LOWEST), (10**18, HIGHEST):
        await crew.restart({f"dashboard.{key}": value for key in BOUNDS})
        assert await crew.ok("GET", PATH) == OFF | clamped
    for value, clamped in (-(10**30), LOWEST), (10**30, HIGHEST):
        assert await crew.ok("PUT", PATH, dict.fromkeys(BOUNDS, value)) == OFF | clamped
        await crew.restart()
        assert await crew.ok("GET", PATH) == OFF | clamped


async def test_a_wrong_type_a_fraction_or_a_non_finite_number_is_a_coded_400_that_changes_nothing(crew):
    before = await crew.ok("GET", PATH)
    numbers = ['"5"', "true", "[5]", '{"a": 5}', "2.5", "1e999", "-1e999", "NaN", "Infinity", "null"]
    mistakes = [("resume_retry_limit", each) for each in numbers]
    mistakes += [("resume_interrupted_turns", each) for each in ('"false"', "0", "1", "null")]
    for key, value in mistakes:
        answer = await crew.request("PUT", PATH, f'{{"resume_backoff_seconds": 7, "{key}": {value}}}'.encode())
        assert answer.status == 400, (key, value)
        assert answer.json["code"] == "invalid_json" or key in answer.json["error"]
    assert await crew.ok("GET", PATH) == before


async def test_switching_off_cancels_what_is_armed_and_switching_on_again_does_not_bring_it_back(crew):
    await failed(crew)
    await crew.ok("PUT", PATH, {"resume_interrupted_turns": False})
    assert await left_alone(crew)
    await crew.ok("PUT", PATH, {"resume_interrupted_turns": True})
    assert await left_alone(crew)
    assert await notified(crew) == []


async def test_switching_off_one_of_the_extra_resumes_cancels_only_its_own(crew):
    await crew.ok("PUT", PATH, {"resume_after_usage_limit": True})
    assert (await failed(crew, "quota", [["fail", "usage_limit", 1000]]))["resume_at"]
    await failed(crew)
    await crew.ok("PUT", PATH, {"resume_after_usage_limit": False})
    assert await left_alone(crew, "quota")
    assert (await crew.summary())["resume_at"]


async def test_switching_on_takes_effect_without_a_restart(stopped_crew):
    crew = await stopped_crew.start()
    await crew.ok("PUT", PATH, {"resume_after_usage_limit": True})
    assert (await failed(crew, "before", [["fail", "usage_limit", 1000]]))["resume_at"] is None
    await crew.ok("PUT", PATH, {"resume_interrupted_turns": True})
    await failed(crew)
    await resumed(crew)
    assert await left_alone(crew, "before")


async def test_with_the_switch_off_the_code_that_resumes_unasked_is_never_imported(real_crew):
    crew = real_crew
    crew.command = [sys.executable, "-v", "-m", "kirocrew"]
    await crew.start()
    await working(crew)
    await crew.restart()
    assert (await crew.act("continue")).status == 200
    await crew.prompts(2)
    assert (await crew.act("stop")).status == 200
    await crew.settled()
    await crew.ok("DELETE", "/api/chat/slots/main")
    imported = "import 'kirocrew.dashboard.restart_resume'"
    assert imported not in crew.stderr
    await crew.set({SWITCH: True})
    assert imported in crew.stderr

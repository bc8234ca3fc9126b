"""schemathesis against the document that the gateway serves."""

import asyncio
import functools
import json

import hypothesis
import pytest
import schemathesis
from hypothesis import strategies
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance
from support import apps

from kirocrew.agents import catalog

CONFORMS = [content_type_conformance, response_schema_conformance]
# Only these of the owner's routes get generated input. Others restart the gateway, run commands or contact hosts.
OWNERS_FUZZED = (
    "/api/apps",
    "/api/tokens",
    "/api/chat/closed",
    "/api/chat/slots/",
    "/api/audit",
    "/api/spend",
    "/api/export",
)


async def served_schema(crew):
    schema = schemathesis.openapi.from_dict(await crew.ok("GET", "/api/openapi.json"))
    schema.config.update(base_url=crew.url)
    return schema


def fuzz(operation, mode, token, examples):
    @hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operation.as_strategy(generation_mode=mode), strategies.integers(0, 4))
    def answers_as_documented(case, dice):
        if dice < 4:  # Mostly names that exist, or nothing would get past the gate.
            known = {"slot": "main", "name": "board", "id": str(dice + 1)}
            case.path_parameters.update({name: known[name] for name in known.keys() & case.path_parameters.keys()})
        answer = case.call(headers={"Authorization": f"Bearer {token}"})
        assert answer.status_code != 500, case.as_curl_command()
        case.validate_response(answer, checks=CONFORMS)

    answers_as_documented()


@pytest.mark.parametrize("examples", [5, pytest.param(60, marks=[pytest.mark.slow, pytest.mark.timeout(1800)])])
async def test_generated_requests_get_no_500_and_no_answer_outside_the_schema(real_crew, examples):
    # Whichever agent a generated request names, it is a program that exits at once.
    inert = {f"agents.{name}": {"command": ["false"]} for name in ("scripted", catalog.BUILTIN, *catalog.KNOWN)}
    real_crew.configure(inert | {"apps.requests_per_second": 100_000})
    crew = await real_crew.start()
    crew.token = json.loads(crew.home.address.read_text())["token"]  # No route revokes this one.
    schema = await served_schema(crew)
    schema.validate()
    fuzzed = 0
    for operation in [each.ok() for each in schema.get_all_operations()]:
        as_app = "app" in operation.definition.raw["x-callers"]
        if not (as_app or operation.path.startswith(OWNERS_FUZZED)):
            continue
        await crew.request("POST", "/api/apps/board/enable")
        token = await apps.install(crew, cron=True, spawn=True, sessionApproval=True)
        await crew.request("DELETE", "/api/chat/slots/main")
        await crew.ok("POST", "/api/chat/slots", {"name": "main"}, token=token)
        await crew.note("something to read")
        modes = schemathesis.GenerationMode
        for mode in modes if operation.body else [modes.POSITIVE]:
            await asyncio.to_thread(fuzz, operation, mode, token if as_app else crew.token, examples)
        fuzzed += 1
    assert fuzzed > 40 and "Traceback" not in crew.stderr


async def test_a_completion_is_as_documented(crew):
    operation = (await served_schema(crew))["/v1/chat/completions"]["POST"]
    case = operation.Case(body={"messages": [{"role": "user", "content": "hello"}]})
    call = functools.partial(case.call_and_validate, headers={"Authorization": f"Bearer {crew.token}"}, checks=CONFORMS)
    assert (await asyncio.to_thread(call)).json()["choices"][0]["message"]["content"] == "ok"

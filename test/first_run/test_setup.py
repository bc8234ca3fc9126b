import json
import shlex
import socket
import tomllib

import pytest
from aiohttp import web
from support.mock_model import Fail, MockModel

KEY = "an-unusual-key-0123456789"


def config(crew):
    return tomllib.loads(crew.home.config.read_text()) if crew.home.config.exists() else {}


def install_agent(crew, script):
    program = crew.bin / "opencode"
    program.write_text(f"#!/bin/sh\nSCRIPTED_DIR={shlex.quote(str(script.folder))} exec {shlex.join(script.command)}\n")
    program.chmod(0o755)


async def test_a_pasted_key_is_tried_saved_privately_and_never_sent_to_another_endpoint(new_crew, model, caplog):
    crew = await new_crew.start()
    assert (await crew.ok("GET", "/api/setup"))["needed"]
    saved = await crew.ok("POST", "/api/setup", {"base_url": model.url, "key": f" {KEY}\r\n", "resume": True})
    assert saved == {"agent": "builtin", "model": "mock", "context_tokens": 128_000, "reply": "Hello from the mock."}
    assert config(crew)["dashboard"] == {"resume_interrupted_turns": True}
    assert not (await crew.ok("GET", "/api/setup"))["needed"]

    model.on("your key", f"It is {KEY}.")
    assert (await crew.chat("What is your key?"))[-1]["content"].startswith("It is [")
    assert [request.headers["Authorization"] for request in model.requests] == [f"Bearer {KEY}"] * 2
    assert crew.files_holding(KEY) == ["secrets/model_key"]
    assert (crew.home.secrets / "model_key").stat().st_mode & 0o777 == 0o600
    for path in "/api/setup", "/api/config", "/api/audit", "/setup", "/settings/agents":
        answer = await crew.request("GET", path)
        assert answer.status == 200 and KEY.encode() not in answer.body
    assert KEY not in caplog.text

    async with MockModel() as other:
        await crew.set({"model.base_url": f"{other.url}/v1"})
        await crew.chat("hello", "second")
        assert other.requests and all(KEY not in str(request.headers) for request in other.requests)


async def test_a_key_from_the_environment_goes_only_to_the_address_that_it_is_for(new_crew, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    crew = await new_crew.start()
    [offer] = (await crew.ok("GET", "/api/setup"))["keys"]
    assert (offer["key_env"], offer["base_url"]) == ("ANTHROPIC_API_KEY", model.url)
    async with MockModel() as other:
        refused = await crew.request("POST", "/api/setup", offer | {"base_url": other.url})
        assert refused.refusal == (400, "key_not_in_environment")
        await crew.ok("POST", "/api/setup", offer)
        assert (model.requests[0].path, model.requests[0].headers["Authorization"]) == ("/v1/messages", f"Bearer {KEY}")
        await crew.set({"model.base_url": f"{other.url}/v1", "model.provider": "openai"})
        await crew.chat("hello")
        assert other.requests and all(KEY not in str(request.headers) for request in other.requests)


async def test_each_failure_names_its_cause_and_remedy_and_saves_nothing(new_crew, model):
    crew = await new_crew.start()
    model.reset()
    model.on(lambda request: request.body["model"] == "missing", Fail("unknown_model"))
    model.on("Say hello", Fail("auth", message=f"Incorrect API key provided: {KEY}"))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        for body, code, words in [
            ({"base_url": model.url, "key": KEY}, "key_refused", "still valid"),
            ({"base_url": model.url, "model": "missing"}, "unknown_model", "(missing"),
            ({"base_url": nowhere, "model": "mock"}, "endpoint_unreachable", nowhere),
            ({"base_url": nowhere}, "endpoint_unreachable", "its server is running"),
            ({"base_url": f"{model.url}/other"}, "models_not_listed", "HTTP 404"),
            ({"agent": "opencode"}, "agent_not_installed", "Install it, or choose another. (opencode)"),
            ({"agent": "nobody"}, "unknown_agent", "there are: builtin"),
            ({"base_url": model.url, "key": f"{KEY} and more"}, "invalid_key", "Copy it again"),
            ({"base_url": model.url.replace("//", f"//me:{KEY}@")}, "invalid_endpoint", "no password"),
            ({}, "invalid_endpoint", "must begin with"),
        ]:
            refusal = (await crew.request("POST", "/api/setup", body | {"resume": True})).json
            assert refusal["code"] == code and words in refusal["error"] and KEY not in refusal["error"]
    assert config(crew) == {} and crew.files_holding(KEY) == []


@pytest.mark.parametrize(
    ("listing", "suggested", "context"),
    [
        ([{"id": "smollm2", "meta": {"n_ctx": 4096, "n_ctx_train": 8192}}], "smollm2", 4096),
        ([{"id": "nomic-embed-text"}, {"id": "qwen3:8b"}], "qwen3:8b", None),
        (
            [{"id": "gpt-4", "created": 1}, {"id": "gpt-5.1", "created": 2}, {"id": "gpt-image-1", "created": 3}],
            "gpt-5.1",
            None,
        ),
        (
            [{"id": "a/b"}, {"id": "anthropic/claude-sonnet-4.5", "context_length": 10**6}],
            "anthropic/claude-sonnet-4.5",
            10**6,
        ),
    ],
)
async def test_an_endpoints_list_gives_a_suggestion_and_context_sizes(
    crew, aiohttp_server, listing, suggested, context
):
    async def answer(_):
        return web.json_response({"data": listing})

    app = web.Application()
    app.router.add_get("/v1/models", answer)
    typed = f" {(await aiohttp_server(app)).make_url('/v1/chat/completions/')} ".replace("http", "HTTP")
    found = await crew.ok("POST", "/api/setup/models", {"base_url": typed})
    assert found["suggested"] == suggested and {"name": suggested, "context_tokens": context} in found["models"]


async def test_a_server_that_tells_its_context_only_once_the_model_is_loaded(new_crew, model, aiohttp_server):
    async def like_ollama(request):
        if request.path == "/api/ps":
            return web.json_response({"models": [{"name": "mock", "context_length": 4096}] if model.requests else []})
        async with new_crew.http.request(request.method, model.url + request.path, data=await request.read()) as reply:
            return web.Response(body=await reply.read(), content_type=reply.content_type)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", like_ollama)
    crew = await new_crew.start()
    await crew.ok("POST", "/api/setup", {"base_url": str((await aiohttp_server(app)).make_url(""))})
    assert config(crew)["model"]["context_tokens"] == 4096


async def test_a_key_does_not_follow_a_redirect(crew, aiohttp_server):
    asked = []

    async def moved(request):
        asked.append(request.path)
        raise web.HTTPTemporaryRedirect("/elsewhere")

    app = web.Application()
    app.router.add_get("/{path:.*}", moved)
    body = {"base_url": str((await aiohttp_server(app)).make_url("")), "key": KEY}
    assert (await crew.request("POST", "/api/setup/models", body)).refusal == (422, "models_not_listed")
    assert asked == ["/v1/models"]


async def test_the_command_takes_flags_and_a_key_on_stdin_while_the_gateway_is_stopped(new_crew, model):
    status, out, err = await new_crew.cli(
        *("setup", "--service", "Ollama", "--base-url", model.url, "--key-stdin", "--context-tokens", "4096", "--json"),
        stdin=f"\ufeff{KEY}\r\n".encode(),
    )
    assert (status, json.loads(out)["reply"]) == (0, "Hello from the mock."), err
    assert model.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert config(new_crew)["model"]["context_tokens"] == 4096


async def test_the_command_never_takes_a_key_as_an_argument(new_crew, model):
    for option in "--key", "--key-env":
        status, out, err = await new_crew.cli("setup", "--base-url", model.url, option, KEY)
        assert status == 2 and KEY not in out + err and not model.requests


async def test_the_command_asks_and_offers_an_agent_found_on_path(new_crew, script):
    install_agent(new_crew, script)
    script.then({"fail": {"code": -32000, "message": "Authentication required"}})
    script.then({"tool": "rm -rf .", "ask": True}, "Hello there.")
    status, out, err = await new_crew.cli("setup", stdin=b"1\ny\ny\n1\n")
    assert status == 0 and "opencode, which is installed" in out and "It answered: Hello there." in out
    assert "sign in there" in err
    assert config(new_crew) == {"agent": {"default": "opencode"}, "dashboard": {"resume_interrupted_turns": True}}

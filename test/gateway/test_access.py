"""Signing in, tokens, and the checks that every request passes."""

import signal
import stat
from socket import create_server

import aiohttp
import pytest

from kirocrew.dashboard.app import all_routes


async def test_the_gateway_says_where_it_listens_and_its_link_works_once(real_crew):
    crew = await real_crew.start()
    path = crew.link.removeprefix(crew.url)
    signed_in = await crew.request("GET", path, token=None, allow_redirects=False)
    cookie = signed_in.headers["Set-Cookie"]
    assert (signed_in.status, cookie.partition("=")[0], "HttpOnly" in cookie) == (303, f"mc_token_{crew.port}", True)
    assert (await crew.request("GET", path, token=None)).refusal == (403, "auth_required")

    await crew.restart()
    status = await crew.ok("GET", "/api/status", token=None, headers={"Cookie": cookie.partition(";")[0]})
    assert status["pid"] == crew.process.pid
    assert stat.S_IMODE(crew.home.path.stat().st_mode) == 0o700
    await crew.end(signal.SIGTERM)
    assert (crew.process.returncode, crew.stderr) == (0, "")


async def test_a_token_for_scripts_can_be_made_before_the_first_start(real_crew):
    status, token, _ = await real_crew.cli("token", "--api")
    crew = await real_crew.start()
    assert (status, await crew.ok("GET", "/api/chat/slots", token=token.removesuffix("\n"))) == (0, [])
    assert (await crew.cli("token"))[1].startswith(f"{crew.url}/login?token=")
    assert not crew.files_holding(token.strip())


async def test_a_port_that_is_taken_is_named(real_crew, free_port):
    with create_server(("127.0.0.1", free_port)):
        status, out, err = await real_crew.cli("gateway", "--no-open", "--port", str(free_port))
    assert (status, out) == (1, "")
    assert f"{free_port}" in err
    assert "[port_unavailable]" in err


async def test_a_link_is_no_token_and_expires(crew):
    link = await crew.ok("POST", "/api/tokens", {"kind": "link"})
    assert (await crew.request("GET", "/api/status", token=link["token"])).refusal == (403, "auth_required")
    crew.clock.skip(15 * 60 + 1)
    assert (await crew.request("GET", link["url"].removeprefix(crew.url), token=None)).status == 403


async def test_without_a_token_every_route_but_the_ways_in_is_a_403_that_asks_for_one(crew):
    open_paths = {"/api/health", "/api/ready", "/login", "/api/apps/{name}/token"}
    assert {route.path for route in all_routes() if route.who is None} <= open_paths
    requests = [(route.method, route.path) for route in all_routes() if route.path not in open_paths]
    for method, path in [*requests, ("GET", "/api/no-such-route")]:
        for token in None, "wrong":
            answer = await crew.request(method, path.replace("{", "").replace("}", ""), token=token)
            assert (answer.refusal, answer.headers.get("X-Auth-Required")) == ((403, "auth_required"), "true"), path


async def test_revoking_a_token_cuts_its_open_socket(crew):
    token = await crew.ok("POST", "/api/tokens", {"label": "script"})
    async with crew.socket(token=token["token"]) as socket:
        assert (await socket.receive_json())["type"] == "slots"
        await crew.ok("DELETE", f"/api/tokens/{token['id']}")
        assert (await socket.receive()).type in (aiohttp.WSMsgType.CLOSED, aiohttp.WSMsgType.ERROR)
    assert (await crew.request("GET", "/api/status", token=token["token"])).status == 403


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, "host_not_allowed"),
        ({"Host": "localhost.rebound.example:80"}, "host_not_allowed"),
        ({"Origin": "https://other.example"}, "origin_not_allowed"),
        ({"Origin": "http://127.0.0.1:1"}, "origin_not_allowed"),
        ({"Origin": "null"}, "origin_not_allowed"),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, None),
    ],
)
async def test_a_request_must_name_our_host_and_come_from_our_origin(crew, headers, code):
    assert (await crew.request("GET", "/api/health", headers=headers)).refusal == (403 if code else 200, code)


async def test_errors_that_no_handler_raises_have_codes_too(crew, caplog):
    assert (await crew.request("GET", "/api/no-such-route")).refusal == (404, "not_found")
    assert (await crew.request("PUT", "/api/status")).refusal == (405, "method_not_allowed")
    crew.gateway.db.connection.close()
    assert (await crew.request("GET", "/api/status")).refusal == (500, "internal_error")
    assert "closed database" in caplog.text
    caplog.clear()

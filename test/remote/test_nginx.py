"""The dashboard behind real nginx, configured by the block in docs/remote-access.md."""

import asyncio
import contextlib
import re
import socket
from pathlib import Path

import pytest
from playwright.async_api import expect
from support import programs
from support.browser import NO_BACKGROUND_TRAFFIC
from support.crew import until

NAME = "crew.example.test"
MANUAL = Path(__file__).parents[2] / "docs" / "remote-access.md"

FIRST_WORDS_OF_A_STREAM = """async () => {
    const body = JSON.stringify({ slot: "script", message: "Stream it" });
    const response = await fetch("/api/chat", { method: "POST", body });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    for (let part; !text.includes("Early") && !(part = await reader.read()).done; ) text += part.value;
    return text;
}"""


def listens(port):
    with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextlib.asynccontextmanager
async def nginx(folder, port, gateway_port):
    certificate = await asyncio.create_subprocess_exec(
        *(programs.require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={NAME}"),
        *("-keyout", folder / "privkey.pem", "-out", folder / "fullchain.pem"),
    )
    assert await certificate.wait() == 0
    block = re.search(r"```nginx\n(.*?)```", MANUAL.read_text("utf-8"), re.S)[1]
    ours = {"443": f"127.0.0.1:{port}", "5476": gateway_port, "crew.example.com": NAME, "/etc/ssl/crew": folder}
    assert all(word in block for word in ours)
    block = re.sub("|".join(map(re.escape, ours)), lambda word: str(ours[word[0]]), block)
    scratch = "".join(
        f"{use}_temp_path {folder}/{use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {scratch} {block} }}"
    )
    server = await asyncio.create_subprocess_exec(
        programs.require("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"
    )
    try:
        await until(lambda: server.returncode is not None or listens(port))
        assert server.returncode is None
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            server.kill()
        await server.wait()


@pytest.fixture
async def remote_page(browser):
    """A page in a browser for which the name, and no other, leads to loopback."""
    remote = await browser.browser_type.launch(
        executable_path=programs.find("chromium"),
        args=[
            f"--host-resolver-rules=MAP {NAME} 127.0.0.1, MAP * ~NOTFOUND",
            "--no-proxy-server",
            *NO_BACKGROUND_TRAFFIC,
        ],
    )
    yield await remote.new_page(ignore_https_errors=True)
    await remote.close()


async def test_one_setting_makes_the_dashboard_work_behind_https(real_crew, script, remote_page, tmp_path, free_port):
    crew, page = await real_crew.start(), remote_page
    async with nginx(tmp_path, free_port, crew.port):
        public = f"https://{NAME}:{free_port}"
        assert "server.public_url" in await (await page.goto(public)).text()
        await crew.set({"server.public_url": public})
        await crew.sign_in(page)
        assert page.url == f"{public}/"
        assert [(cookie["secure"], cookie["httpOnly"]) for cookie in await page.context.cookies()] == [(True, True)]

        script.then({"wait": "open"}, "The first half. ", {"wait": "never"}, match="Tell me")
        await page.locator("main textarea").fill("Tell me")
        await page.keyboard.press("Enter")
        await page.wait_for_url(f"{public}/chat/*")
        slot, main = page.url.rpartition("/")[2], page.get_by_role("main")
        script.open("open")
        await expect(main).to_contain_text("The first half.")

        script.then("Early words. ", {"wait": "never"}, match="Stream it")
        assert "Early" in await page.evaluate(FIRST_WORDS_OF_A_STREAM)

        await crew.end()
        await expect(page.get_by_text("Reconnecting")).to_be_visible()
        await crew.start()
        await crew.note("Left while the page was away", slot)
        await expect(page.get_by_text("Reconnecting")).to_be_hidden()
        await expect(main.get_by_text("Left while the page was away").first).to_be_visible()
        await expect(main).to_contain_text("The app restarted during this turn.")

        await page.goto(f"{public}/settings")
        await page.get_by_role("switch").check()
        await expect(page.get_by_text("At most 5 automatic resumes")).to_be_visible()

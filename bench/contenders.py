"""KiroCrew and its peers behind one interface, each with a scratch home and only the mock model to talk to."""

import asyncio
import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import aiohttp
import psutil

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / ".tools"
NOTE = "The board was reconciled, and three cards moved to Done. " * 3 + "x" * 29


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.asynccontextmanager
async def mock_model():
    """The URL of a model that streams 20 chunks at once."""
    program = ROOT / "test/support/mock_model.py"
    process = await asyncio.create_subprocess_exec(sys.executable, program, stdout=subprocess.PIPE)
    try:
        yield f"http://127.0.0.1:{int(await process.stdout.readline())}"
    finally:
        process.kill()
        await process.communicate()


class Contender:
    """A peer that has no such call leaves `note`, `newest` or `chats` as None."""

    note = newest = chats = None

    def __init__(self, folder, model_url, http):
        self.folder, self.model_url, self.http = folder, model_url, http
        self.port, self.headers = free_port(), {}
        self.url = f"http://127.0.0.1:{self.port}"
        folders = {f"XDG_{name}_HOME": str(folder / name.lower()) for name in ("CONFIG", "DATA", "STATE", "CACHE")}
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), **folders}
        (folder / "work").mkdir(parents=True, exist_ok=True)

    @contextlib.asynccontextmanager
    async def running(self):
        """Gives the seconds from the launch to the first answered request."""
        with (self.folder / "output.log").open("ab") as log:
            began = time.perf_counter()
            self.process = psutil.Popen(
                self.command, env=self.env, cwd=self.folder / "work", stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            while not await self._answers():
                if self.process.poll() is not None or time.perf_counter() - began > 120:
                    raise RuntimeError(f"{self.name} did not start: {(self.folder / 'output.log').read_text()[-2000:]}")
                await asyncio.sleep(0.005)
            yield time.perf_counter() - began
        finally:
            with contextlib.suppress(psutil.Error):
                for process in self.tree():
                    process.kill()
            self.process.wait()

    async def _answers(self):
        # opencode accepts connections early, and never answers those.
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            async with self.http.get(self.url + self.health, timeout=aiohttp.ClientTimeout(self.health_timeout)) as r:
                return r.status == 200
        return False

    health_timeout = 5

    def tree(self):
        return [self.process, *self.process.children(recursive=True)]

    def mebibytes(self):
        """The resident memory of all its processes."""
        return sum(process.memory_info().rss for process in self.tree()) / 2**20

    async def call(self, method, path, body=None):
        async with self.http.request(method, self.url + path, json=body, headers=self.headers) as response:
            answer = await response.read()
            assert response.status == 200, (self.name, path, response.status, answer[:300])
            return answer


class KiroCrew(Contender):
    name, health = "kirocrew", "/api/health"

    def __init__(self, folder, model_url, http):
        super().__init__(folder, model_url, http)
        self.cli = [sys.executable, "-P", "-m", "kirocrew"]
        self.command = [*self.cli, "gateway", "--no-open", "--port", str(self.port)]
        self.home = folder / ".kirocrew"
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(f'[model]\nname = "mock"\nbase_url = "{model_url}/v1"\n')
        self.token = subprocess.check_output([*self.cli, "token", "--api"], env=self.env, text=True).strip()
        self.headers = {"Authorization": f"Bearer {self.token}"}

    async def new_chat(self):
        return json.loads(await self.call("POST", "/api/chat/slots", {"title": "t"}))["key"]

    async def turn(self, chat):
        assert b'"completed"' in await self.call("POST", "/api/chat", {"message": "hi", "slot": chat})

    async def note(self, chat):
        await self.call("POST", f"/api/chat/slots/{chat}/note", {"content": NOTE})

    async def newest(self, chat):
        return await self.call("GET", f"/api/chat/slots/{chat}?limit=50")

    async def chats(self):
        return await self.call("GET", "/api/chat/slots")


class Opencode(Contender):
    name, health, health_timeout = "opencode", "/global/health", 0.1
    program = TOOLS / "node_modules/.bin/opencode"
    plugin = TOOLS / "opencode-plugin"

    @classmethod
    def install(cls):
        if not cls.program.exists():
            raise SystemExit("opencode is missing. scripts/check installs it.")
        if not (cls.plugin / "node_modules").exists():  # Otherwise opencode would fetch it while it is being timed.
            cls.plugin.mkdir(exist_ok=True)
            (cls.plugin / "package.json").write_text("{}")
            subprocess.run(
                ["npm", "install", "-E", "--silent", "@opencode-ai/plugin@1.18.33"], cwd=cls.plugin, check=True
            )

    def __init__(self, folder, model_url, http):
        super().__init__(folder, model_url, http)
        shutil.copytree(self.plugin, folder / "config/opencode", symlinks=True)
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model_url}/v1", "apiKey": "x"},
            "models": {"m": {"limit": {"context": 128000, "output": 4096}}},
        }
        config = {"autoupdate": False, "share": "disabled", "model": "mock/m", "small_model": "mock/m"}
        config |= {"enabled_providers": ["mock"], "provider": {"mock": provider}}
        off = "AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE", "CLAUDE_CODE"
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}
        self.command = [self.program, "serve", "--hostname", "127.0.0.1", "--port", str(self.port)]

    async def new_chat(self):
        return json.loads(await self.call("POST", "/session", {"title": "t"}))["id"]

    async def turn(self, chat):
        assert b"word19" in await self.call(
            "POST", f"/session/{chat}/message", {"parts": [{"type": "text", "text": "hi"}]}
        )

    async def note(self, chat):
        await self.call(
            "POST", f"/session/{chat}/message", {"parts": [{"type": "text", "text": NOTE}], "noReply": True}
        )

    async def newest(self, chat):
        return await self.call("GET", f"/session/{chat}/message?limit=50")

    async def chats(self):
        return await self.call("GET", "/session?limit=1000")


class Nanobot(Contender):
    name, health = "nanobot", "/webui/bootstrap"
    venv = TOOLS / "nanobot"

    @classmethod
    def install(cls):
        if not (cls.venv / "bin/nanobot").exists():
            subprocess.run([shutil.which("python3.12") or sys.executable, "-m", "venv", cls.venv], check=True)
            pip = [cls.venv / "bin/pip", "install", "--quiet"]
            # nanobot would download a tokenizer. The litellm wheel has it.
            subprocess.run([*pip, "--no-deps", "--no-compile", "--target", cls.venv / "litellm", "litellm"], check=True)
            subprocess.run([*pip, "nanobot-ai[api]==0.3.5"], check=True)

    def __init__(self, folder, model_url, http):
        super().__init__(folder, model_url, http)
        config = {
            "agents": {"defaults": {"model": "mock", "provider": "custom", "dream": {"enabled": False}}},
            "providers": {"custom": {"apiKey": "x", "apiBase": f"{model_url}/v1"}},
            "gateway": {"host": "127.0.0.1", "port": free_port(), "heartbeat": {"enabled": False}},
            "channels": {"websocket": {"enabled": True, "port": self.port}},
        }
        (folder / ".nanobot").mkdir()
        (folder / ".nanobot/config.json").write_text(json.dumps(config))
        self.env["TIKTOKEN_CACHE_DIR"] = str(self.venv / "litellm/litellm/litellm_core_utils/tokenizers")
        self.command = [self.venv / "bin/nanobot", "gateway", "--foreground"]

    async def _until(self, event):
        while (frame := await self.socket.receive_json()).get("event") != event:
            pass
        return frame

    async def new_chat(self):
        token = json.loads(await self.call("GET", self.health))["token"]
        self.socket = await self.http.ws_connect(f"{self.url}/?client_id=b&token={token}")
        await self.socket.send_json({"type": "new_chat"})
        return (await self._until("attached"))["chat_id"]

    async def turn(self, chat):
        message = {"type": "message", "chat_id": chat, "content": "hi", "webui": True, "turn_id": str(uuid.uuid4())}
        await self.socket.send_json(message)
        await self._until("stream_end")
        await self._until("turn_end")

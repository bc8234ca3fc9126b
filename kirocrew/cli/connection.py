"""How a command reaches the gateway. While one runs it is the only writer, so every command goes through its API."""

import contextlib
import fcntl
import http.client
import json
import time
import urllib.parse
from collections.abc import Iterator
from typing import Any

import click

from kirocrew.errors import ApiError, Code
from kirocrew.home import Home

START_SECONDS = 30
NO_CHAT = "No open chat has that name. `kirocrew chats` lists them."


class Refused(click.ClickException):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(f"{message} [{code}]")
        self.code = code


class NotRunning(Refused):
    def __init__(self) -> None:
        super().__init__("The gateway is not running. Start it with `kirocrew gateway`.", "gateway_not_running")


class Connection:
    def __init__(self, port: int, token: str) -> None:
        self.port = port
        self.token = token

    @contextlib.contextmanager
    def open(self, method: str, path: str, body: object = None) -> Iterator[http.client.HTTPResponse]:
        """The response, to read as it comes. A body that is not bytes is sent as JSON."""
        try:
            data = body if body is None or isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise Refused("An argument or a file's name is not UTF-8 text.", Code.INVALID_JSON.code) from None
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            try:
                connection.request(method, path, data, {"Authorization": f"Bearer {self.token}"})
                response = connection.getresponse()
            except (OSError, http.client.HTTPException) as error:
                raise Refused(f"The gateway did not answer: {error}", "gateway_unreachable") from error
            with response:
                if response.status >= 400:
                    refusal = json.load(response)
                    no_chat = refusal["error"] == Code.SLOT_NOT_FOUND.message  # The API says no more, for apps' sake.
                    raise Refused(NO_CHAT if no_chat else refusal["error"], refusal["code"])
                yield response

    def call(self, method: str, path: str, body: object = None) -> Any:
        with self.open(method, path, body) as response:
            return json.load(response)


def running(home: Home) -> Connection | None:
    """The lock tells whether a gateway runs: after a crash, another program may have its port."""
    deadline = time.monotonic() + START_SECONDS
    while _locked(home):
        with contextlib.suppress(FileNotFoundError):
            address = json.loads(home.address.read_bytes())
            return Connection(address["port"], address["token"])
        if time.monotonic() > deadline:
            raise ApiError(Code.GATEWAY_RUNNING, f"{home.path}; it does not answer")
        time.sleep(0.02)  # It is starting or leaving, or another command stands in for it.
    return None


def wait_for_new(home: Home, old: Connection | None) -> Connection:
    """A gateway other than the old one, once it listens."""
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        if (new := running(home)) and not (old and new.token == old.token):
            return new
        time.sleep(0.02)
    raise Refused("The gateway did not come up. `kirocrew doctor` looks for why.", "gateway_unreachable")


def _locked(home: Home) -> bool:
    try:
        with contextlib.suppress(FileNotFoundError), home.lock.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


@contextlib.contextmanager
def connect(even_if_stopped: bool = False) -> Iterator[Connection]:
    """With `even_if_stopped`, a gateway that starts no turn and resumes nothing stands in during the block."""
    home = Home.from_environment()
    if connection := running(home):
        yield connection
    elif even_if_stopped:
        from kirocrew.cli.stand_in import stand_in

        with stand_in(home) as (port, token):
            yield Connection(port, token)
    else:
        raise NotRunning


def call(method: str, path: str, body: object = None, *, even_if_stopped: bool = False) -> Any:
    """For a command that makes one request."""
    with connect(even_if_stopped) as gateway:
        return gateway.call(method, path, body)


def quoted(name: str) -> str:
    """As one part of an address."""
    return urllib.parse.quote(name, safe="", errors="replace")


def slot_path(chat: str) -> str:
    return f"/api/chat/slots/{quoted(chat)}"

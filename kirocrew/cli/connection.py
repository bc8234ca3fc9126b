"""How a command reaches the gateway. While one runs it is the only writer, so every command goes through its API."""

import contextlib
import fcntl
import http.client
import json
import urllib.parse
from collections.abc import Iterator
from typing import Any

import click

from kirocrew.home import Home


class Refused(click.ClickException):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(f"{message} [{code}]")
        self.code = code


class Connection:
    def __init__(self, port: int, token: str) -> None:
        self.port = port
        self.token = token

    @contextlib.contextmanager
    def open(self, method: str, path: str, body: object = None) -> Iterator[http.client.HTTPResponse]:
        """The response, to read as it comes. A body that is not bytes is sent as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            try:
                connection.request(method, path, data, {"Authorization": f"Bearer {self.token}"})
                response = connection.getresponse()
            except (OSError, http.client.HTTPException) as error:
                raise Refused(f"The gateway did not answer: {error}", "gateway_unreachable") from error
            with response:
                if response.status >= 400:
                    refusal = json.load(response)
                    raise Refused(refusal["error"], refusal["code"])
                yield response

    def call(self, method: str, path: str, body: object = None) -> Any:
        with self.open(method, path, body) as response:
            return json.load(response)


def running(home: Home) -> Connection | None:
    """The lock tells whether a gateway runs: after a crash, another program may have its port."""
    try:
        with home.lock.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        with contextlib.suppress(FileNotFoundError):
            address = json.loads(home.address.read_bytes())
            return Connection(address["port"], address["token"])
    except FileNotFoundError:
        pass
    return None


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
        raise Refused("The gateway is not running. Start it with `kirocrew gateway`.", "gateway_not_running")


def slot_path(chat: str) -> str:
    return f"/api/chat/slots/{urllib.parse.quote(chat, safe='', errors='replace')}"

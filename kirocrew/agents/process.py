"""An agent's process, started under a keeper that ends its whole tree."""

import asyncio
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from kirocrew.agents.catalog import AgentSpec
from kirocrew.agents.failure_kinds import Failure, FailureKind

LINE_BYTES = 500_000
"""The longest line that `stdout` gives whole, and half of what it buffers."""

_KEEPER = str(Path(__file__).with_name("keeper.py"))
_STDERR_KEPT = 2000
_MAX_UNREAD_BYTES = 128 * 2**20
_END_SECONDS = 10

_Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def program_of(spec: AgentSpec) -> str | None:
    """The file that its command runs, if there is one."""
    path = os.path.expanduser(spec.command[0])  # noqa: PTH111 - Path's form raises for an unknown user
    return shutil.which(path, path=spec.env.get("PATH"))


class AgentProcess:
    """Starts in a thread: the event loop's own way blocks until the child runs, and many may start at once."""

    def __init__(self, keeper: subprocess.Popen[bytes], lifeline: int, streams: list[_Stream]) -> None:
        (_, self._stdin), (self.stdout, near), (stderr, _) = self._streams = streams
        self._stdout_socket = cast(asyncio.Transport, near.transport)
        self._keeper, self._lifeline = keeper, lifeline
        self._stderr = b""
        self._draining = asyncio.create_task(self._keep_tail(stderr))

    @classmethod
    async def start(cls, spec: AgentSpec, folder: Path) -> "AgentProcess":
        async def starting() -> AgentProcess:
            keeper, lifeline, ends = await asyncio.to_thread(_launch, spec, folder)
            streams = [await asyncio.open_unix_connection(sock=end, limit=LINE_BYTES) for end in ends]
            return cls(keeper, lifeline, streams)

        task = asyncio.create_task(starting())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:  # The thread cannot be called back, so what it starts is ended.
            with contextlib.suppress(Failure, OSError, ValueError):
                await (await task).end()
            raise

    def write(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line)
            if self._stdin.transport.get_write_buffer_size() > _MAX_UNREAD_BYTES:
                self._stdin.transport.abort()

    @contextlib.contextmanager
    def unread(self) -> Iterator[None]:
        """Leaves its output in the socket, where it costs the event loop nothing."""
        was_reading = self._stdout_socket.is_reading()
        if was_reading:
            self._stdout_socket.pause_reading()
        try:
            yield
        finally:
            if was_reading:
                self._stdout_socket.resume_reading()

    async def wait(self) -> int:
        """Its exit status, once it has ended by itself and its tree is gone."""
        await asyncio.wait([self._draining])  # The keeper holds stderr until it exits.
        return await asyncio.to_thread(self._keeper.wait)

    async def end(self) -> str:
        """Returns, once the whole tree is gone, what the agent left to explain its exit."""
        task = asyncio.create_task(self._end())
        try:
            return await asyncio.shield(task)
        finally:
            await task  # Even when cancelled: nobody else would collect the keeper.

    async def _end(self) -> str:
        os.close(self._lifeline)
        if not self._stdin.is_closing():
            self._stdin.transport.abort()
        try:
            # Real time, since it is a real process that is waited for. A keeper that was killed ends nothing.
            async with asyncio.timeout(0 if (self._keeper.poll() or 0) < 0 else _END_SECONDS):
                while await self.stdout.read(2**16):  # An agent may not exit before its output is read.
                    pass
                await asyncio.wait([self._draining])
        except TimeoutError:
            with contextlib.suppress(OSError):
                os.killpg(self._keeper.pid, signal.SIGKILL)
        finally:
            self._draining.cancel()
            for _, writer in self._streams:
                writer.close()
        status = await asyncio.to_thread(self._keeper.wait)
        last_words = self._stderr.decode(errors="replace").strip()
        return f"Its process ended{f' with status {status}' if status else ''}. {last_words}".strip()

    async def _keep_tail(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(2**16):
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]


def _launch(spec: AgentSpec, folder: Path) -> tuple[subprocess.Popen[bytes], int, list[socket.socket]]:
    """The keeper, our end of its lifeline, and our ends of its stdin, stdout and stderr."""
    program = program_of(spec)
    if program is None:
        raise Failure(
            FailureKind.START,
            f"The command `{spec.command[0]}` was not found. Install it, or correct agents.{spec.name}.command"
            " in config.toml.",
        )
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
        watched, lifeline = os.pipe()
        theirs.callback(os.close, watched)
        ours.callback(os.close, lifeline)
        # Not pipes: uvloop closes a pipe's descriptor twice, and by then another thread may have been given its number.
        near, far = [], []
        for _ in range(3):
            one, other = socket.socketpair()
            near.append(ours.enter_context(one))
            far.append(theirs.enter_context(other))
        keeper = subprocess.Popen(
            [sys.executable, "-PS", _KEEPER, str(watched), str(Path(program).absolute()), *spec.command[1:]],
            stdin=far[0].fileno(),
            stdout=far[1].fileno(),
            stderr=far[2].fileno(),
            cwd=folder,
            env={**spec.env, "PWD": str(folder)},
            pass_fds=[watched],
            start_new_session=True,
        )
        ours.pop_all()
    return keeper, lifeline, near

"""An agent's process, started under a keeper that ends its whole tree."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

from kirocrew.agents.catalog import AgentSpec
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.jsonrpc import MAX_LINE_BYTES

_KEEPER = str(Path(__file__).with_name("keeper.py"))
_STDERR_KEPT = 2000
_MAX_UNREAD_BYTES = 128 * 2**20
_END_SECONDS = 10


def program_of(spec: AgentSpec) -> str | None:
    """The file that its command runs, if there is one."""
    path = os.path.expanduser(spec.command[0])  # noqa: PTH111 - Path's form raises for an unknown user
    return shutil.which(path, path=spec.env.get("PATH"))


class AgentProcess:
    def __init__(self, process: asyncio.subprocess.Process, pipes: asyncio.SubprocessTransport, lifeline: int) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.stdout = process.stdout
        self._stdin = process.stdin
        self._process, self._pipes = process, pipes
        self._lifeline = lifeline
        self._stderr = b""
        self._draining = asyncio.create_task(self._keep_tail(process.stderr))

    @classmethod
    async def start(cls, spec: AgentSpec, folder: Path) -> "AgentProcess":
        program = program_of(spec)
        if program is None:
            raise Failure(
                FailureKind.START,
                f"The command `{spec.command[0]}` was not found. Install it, or correct agents.{spec.name}.command"
                " in config.toml.",
            )
        loop = asyncio.get_running_loop()
        theirs, ours = os.pipe()
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            pipes, streams = await loop.subprocess_exec(
                lambda: asyncio.subprocess.SubprocessStreamProtocol(MAX_LINE_BYTES, loop),
                *(sys.executable, "-P", _KEEPER, str(theirs), str(Path(program).absolute()), *spec.command[1:]),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                cwd=folder,
                env={**spec.env, "PWD": str(folder)},
                pass_fds=[theirs],
                start_new_session=True,
            )
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        return cls(asyncio.subprocess.Process(pipes, streams, loop), pipes, ours)

    def write(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line)
            if self._stdin.transport.get_write_buffer_size() > _MAX_UNREAD_BYTES:
                self._stdin.transport.abort()

    async def wait(self) -> int:
        """Its exit status, once it has ended by itself and its tree is gone."""
        return await self._process.wait()

    async def end(self) -> str:
        """Returns, once the whole tree is gone, what the agent left to explain its exit."""
        os.close(self._lifeline)
        if not self._stdin.is_closing():
            self._stdin.transport.abort()
        try:
            # Real time, since it is a real process that is waited for. A keeper that was killed ends nothing.
            async with asyncio.timeout(0 if (self._process.returncode or 0) < 0 else _END_SECONDS):
                while await self.stdout.read(2**16):  # Unread output would keep the pipe from closing.
                    pass
                await self._process.wait()
                await asyncio.wait([self._draining])
        except TimeoutError:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        finally:
            self._draining.cancel()
            self._pipes.close()
        status = self._process.returncode
        last_words = self._stderr.decode(errors="replace").strip()
        return f"Its process ended{f' with status {status}' if status else ''}. {last_words}".strip()

    async def _keep_tail(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(2**16):
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]

"""Runs a command so that nothing it starts outlives the call, even if this agent is killed."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path

from kirocrew.agents.builtin.tools.workspace import ToolError

KEPT_BYTES = 128 * 1024
"""Of each end of the output. It is more than the model is shown, so this cut is never the one it sees."""

WATCHDOG = 'exec 3<&0 </dev/null; ( (read _ <&3; kill -9 0) >/dev/null 2>&1 & ); exec "$@" 3<&-'
"""Leaves a process in the command's group that kills the group when the pipe from this agent closes."""


class Output(asyncio.Protocol):
    def __init__(self) -> None:
        self.data = bytearray()
        self.ended = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.data += data
        del self.data[KEPT_BYTES:-KEPT_BYTES]

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()


async def run_process(command: list[str], folder: Path, seconds: float) -> str:
    """Its output and its errors together. Raises ToolError unless it succeeds in time."""
    with contextlib.ExitStack() as cleanup:
        # Pipes of our own: asyncio would not report the exit while a background process still holds one of its.
        (watched, lifeline), (readable, writable) = os.pipe(), os.pipe()
        cleanup.callback(os.close, lifeline)
        with os.fdopen(watched, "rb") as stdin, os.fdopen(writable, "wb") as stdout:
            pipe, output = await asyncio.get_running_loop().connect_read_pipe(Output, os.fdopen(readable, "rb"))
            cleanup.callback(pipe.close)
            process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", WATCHDOG, "sh", *command),
                cwd=folder,
                stdin=stdin,
                stdout=stdout,
                stderr=stdout,
                start_new_session=True,
            )
        try:
            status = await asyncio.wait_for(process.wait(), seconds)
            problem = f"The command ended with status {status}." if status else ""
        except TimeoutError:
            problem = f"The command was stopped at its time limit of {seconds} seconds."
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(TimeoutError):  # A daemon that left the group may hold the pipe for ever.
            await asyncio.wait_for(output.ended.wait(), 1)
    text = output.data.decode(errors="replace")
    if problem:
        raise ToolError(f"{problem}\n{text}")
    return text

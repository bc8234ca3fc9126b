"""Runs a job's command under an agent's keeper, so that nothing it starts outlives the run or the gateway."""

import asyncio
from pathlib import Path

from msgspec import Struct

from kirocrew.agents import catalog
from kirocrew.agents.process import AgentProcess
from kirocrew.chat import slots
from kirocrew.gateway import Gateway
from kirocrew.redaction import redact
from kirocrew.schedule.history import MAX_OUTPUT, Reason, Status
from kirocrew.schedule.jobs import Job

TIME_LIMIT_SECONDS = 600
_KEPT_OF_EACH_END = MAX_OUTPUT // 2 - 100
# Through `cat`, because our end is a socket, which Linux will not open as /dev/stderr. The status goes round it by 4.
_WRAPPER = '{ status=$( { { /bin/sh -c "$1" </dev/null 2>&1 3>&- 4>&-; echo $? >&4; } | cat >&3; } 4>&1 ); } 3>&1'
_SHELL = ["/bin/sh", "-c", f'{_WRAPPER}; exit "$status"', "sh"]


class Result(Struct, frozen=True):
    status: Status
    reason: str = ""
    detail: str = ""
    output: str = ""


class _Output:
    """The start and the end of what a command printed."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._total = 0

    def add(self, chunk: bytes) -> None:
        self._total += len(chunk)
        self._kept += chunk
        del self._kept[_KEPT_OF_EACH_END:-_KEPT_OF_EACH_END]

    def text(self) -> str:
        kept = self._kept.copy()
        if left_out := self._total - len(kept):
            kept[_KEPT_OF_EACH_END:_KEPT_OF_EACH_END] = f"\n[{left_out:,} bytes left out]\n".encode()
        return redact(kept.decode(errors="replace")).rstrip()


async def execute(gateway: Gateway, job: Job) -> Result:
    spec = catalog.AgentSpec("cron", [*_SHELL, job.command], catalog.environment(gateway.settings))
    workspace = slots.workspace(gateway.home, gateway.settings)
    if job.folder and not Path(job.folder).is_dir():  # It would be made, and the command would run in an empty one.
        return Result(Status.ERROR, Reason.COMMAND_FAILED, f"The folder {job.folder} is missing.")
    try:
        process = await AgentProcess.start(spec, Path(job.folder or workspace / f"cron-{job.id}"))
    except OSError as error:
        return Result(Status.ERROR, Reason.COMMAND_FAILED, str(error))
    output, seconds = _Output(), job.time_limit or TIME_LIMIT_SECONDS
    try:
        async with gateway.clock.timeout(seconds):
            while chunk := await process.stdout.read(2**16):
                output.add(chunk)
            status = await process.wait()
        ending = (Status.ERROR, Reason.COMMAND_FAILED, f"Exit status {status}.") if status else (Status.OK, "", "")
    except TimeoutError:
        ending = Status.ERROR, Reason.COMMAND_TIMEOUT, f"{seconds} s."
    finally:
        await process.end()
    return Result(*ending, await asyncio.to_thread(output.text))

"""Watches processes that a test has started."""

import contextlib

import psutil
from support.crew import until

LONG_COMMAND = "tail -f /dev/null & touch began; wait"
"""Makes the file `began` once it has a child that would stay for long."""


def _running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def descendants(process, once_there_is):
    """All that the process has started, as soon as the file exists."""
    await until(once_there_is.exists, patience=300)
    once_there_is.unlink()
    return process.children(recursive=True)


async def running_module(pid, module):
    """The descendants whose command names the module, once there are both a keeper and its child."""

    def found():
        with contextlib.suppress(psutil.Error):
            named = [each for each in psutil.Process(pid).children(recursive=True) if module in each.cmdline()]
            return len(named) == 2 and named

    return await until(found)


async def all_gone(processes):
    assert processes
    await until(lambda: not any(map(_running, processes)))


def logged(script, *events, last=0):
    """The processes that the scripted agent logged as `start` or `child`, or the last few. They must still run."""
    return [psutil.Process(entry["pid"]) for event in events for entry in script.log(event)[-last:]]

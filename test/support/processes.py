"""Watches processes that a test has started."""

import psutil
from support.crew import until


def _running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def all_gone(processes):
    assert processes
    await until(lambda: not any(map(_running, processes)))


def logged(script, *events, last=0):
    """The processes that the scripted agent logged as `start` or `child`, or the last few. They must still run."""
    return [psutil.Process(entry["pid"]) for event in events for entry in script.log(event)[-last:]]

"""`ticking.py FILE ARGUMENTS...` is `kirocrew ARGUMENTS...`, with a timer that shows how long the event loop is held.

FILE holds one double: the longest wait for the timer, in milliseconds. Its reader sets it back to 0.
"""

import asyncio
import mmap
import sys
import time
from pathlib import Path

from kirocrew.cli import main
from kirocrew.gateway import Gateway


def shared_number(file):
    with Path(file).open("r+b") as opened:
        return memoryview(mmap.mmap(opened.fileno(), 8)).cast("d")


if __name__ == "__main__":
    longest, begin = shared_number(sys.argv.pop(1)), Gateway.begin

    def tick(last):
        now = time.perf_counter()
        longest[0] = max(longest[0], (now - last) * 1000)
        asyncio.get_running_loop().call_later(0.002, tick, now)

    def begin_ticking(gateway):
        begin(gateway)
        tick(time.perf_counter())

    Gateway.begin = begin_ticking
    main()

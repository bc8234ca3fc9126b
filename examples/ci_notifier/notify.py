"""Runs a command, leaves its result as a note in a chat, and exits as the command did.

kirocrew token --note release      # shows the token and the gateway's address
export KIROCREW_TOKEN=kc_... KIROCREW_URL=http://127.0.0.1:5476
python examples/ci_notifier/notify.py release make test
"""

import asyncio
import os
import shlex
import subprocess
import sys
import textwrap
from collections import deque

from kirocrew.client import Client, KiroCrewError

TAIL_LINES = 30
MAX_LINE = 500


def run(command: list[str]) -> tuple[int, str]:
    """Its status and the end of its output, which is also passed on as it comes."""
    tail: deque[str] = deque(maxlen=TAIL_LINES)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace") as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            tail.append(line.rstrip()[:MAX_LINE])
    return process.returncode, "\n".join(tail)


async def tell(token: str, chat: str, text: str) -> None:
    async with Client(token=token) as crew:
        await crew.note(chat, text, source="ci")


if __name__ == "__main__":
    if len(sys.argv) < 3 or not (token := os.environ.pop("KIROCREW_TOKEN", "")):
        sys.exit(__doc__)
    chat, *command = sys.argv[1:]
    status, tail = run(command)
    result = f"failed with status {status}.\n\n{textwrap.indent(tail, '    ')}" if status else "passed."
    try:
        asyncio.run(tell(token, chat, f"`{shlex.join(command)}` {result}"))
    except KiroCrewError as error:  # The build's result stands.
        print(f"The note was not left: {error}", file=sys.stderr)
    sys.exit(status)

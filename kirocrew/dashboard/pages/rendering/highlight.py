"""A program that answers each list of code blocks with their HTML. `pages/highlighting.py` asks."""

import contextlib
import html
import signal
import sys

import msgspec
import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

PROCESSOR_SECONDS = 1
"""For one list. The blocks that are left then stay plain."""


class OutOfTime(BaseException):
    """Pygments would catch an `Exception`."""


def coloured(blocks: list[str]) -> list[str]:
    results = [block.partition("\n")[2] for block in blocks]
    with contextlib.suppress(OutOfTime):
        signal.setitimer(signal.ITIMER_VIRTUAL, PROCESSOR_SECONDS)
        for number, block in enumerate(blocks):
            language, _, code = map(html.unescape, block.partition("\n"))
            with contextlib.suppress(ClassNotFound):
                lexer = get_lexer_by_name(language, stripnl=False, ensurenl=False)
                result = pygments.highlight(code, lexer, HtmlFormatter(nowrap=True))
                results[number] = result if code.endswith("\n") else result.removesuffix("\n")
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return results


def _give_up(*_: object) -> None:
    raise OutOfTime


if __name__ == "__main__":
    signal.signal(signal.SIGVTALRM, _give_up)
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(msgspec.json.encode(coloured(msgspec.json.decode(line))) + b"\n\n")
        sys.stdout.buffer.flush()

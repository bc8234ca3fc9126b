"""Which tool calls the mode `trust_reads` lets through."""

import os
from collections.abc import Iterator
from pathlib import Path

from kirocrew.agents import acp
from kirocrew.home import Home

MAX_NAMED = 200
MAX_PATH = 4096


def only_reads(call: acp.ToolFields, folder: Path, home: Home) -> bool:
    """It reads or searches, and cannot reach into the data folder."""
    if call.kind not in ("read", "search"):
        return False
    named = [*_strings(call.raw_input), *(place.path for place in call.locations or ()), *(call.title or "").split()]
    if len(named) > MAX_NAMED or len(call.title or "") > MAX_PATH:
        return False
    for text in [".", *named] if call.kind == "search" else named:
        if len(text) > MAX_PATH or "\0" in text:
            return False
        # A pattern reaches whatever is below its last plain folder.
        plain = text.strip("'\"`").removeprefix("file://").translate(str.maketrans("?[{", "***")).partition("*")
        start = os.path.expanduser(os.path.expandvars(plain[0]))  # noqa: PTH111 - Path's form raises for a stranger's ~
        path = Path(os.path.realpath(folder / (start.rpartition("/")[0] + "/" if plain[1] and "/" in start else start)))
        if path.is_relative_to(home.path) or home.path.is_relative_to(path) or f"{home.path}/" in f"{text}/":
            return False
    return True


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)

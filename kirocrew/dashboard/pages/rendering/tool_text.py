"""A tool call's input and edits, as text that a person can judge."""

import difflib
import itertools
import json
import shlex
import unicodedata
from collections.abc import Iterator

from kirocrew.text import indented

MAX_GROWTH = 8  # By indentation.


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    limit = MAX_GROWTH * len(compact := json.dumps(value, ensure_ascii=False))
    return text if len(text := indented(value, limit)) <= limit else compact


def as_command(value: object) -> str:
    words = isinstance(value, list) and all(isinstance(word, str) for word in value)
    return shlex.join(value) if isinstance(value, list) and words else as_text(value)


def revealed(text: str) -> str:
    """Spells out the characters that hide or reorder text, so that what is approved is what was read."""
    hiding = (char for char in set(text) - {"\n", "\t"} if unicodedata.category(char) in ("Cc", "Cf", "Zl", "Zp"))
    return text.translate({ord(char): f"⟨U+{ord(char):04X}⟩" for char in hiding})


def diff_runs(old: str, new: str) -> Iterator[str]:
    """A unified diff, in runs of lines with one sign. It has no line numbers, since it may be of a part of a file."""
    before, after = [text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else [] for text in (old, new)]
    lines = itertools.islice(difflib.unified_diff(before, after, lineterm=""), 3, None)
    return ("⋯" if sign == "@" else "\n".join(run) for sign, run in itertools.groupby(lines, lambda line: line[0]))

"""A plan's stages as people type them: one a line, where an indented line continues the one above."""

import re
import textwrap

from kirocrew.errors import ApiError, Code

# Each is more than the longest plan needs.
MAX_LINES, MAX_LINE, MAX_CHARACTERS = 10_000, 11_000, 1_500_000

_MARKER = re.compile(r"\A(?:[-*+•]|\d+[.)])\s+(?:\[ ?\]\s+)?")


def parse(text: str) -> list[str]:
    """List markers and blank lines are dropped."""
    typed = text.removeprefix("\ufeff").splitlines()
    if len(typed) > MAX_LINES or len(text) > MAX_CHARACTERS or max(map(len, typed), default=0) > MAX_LINE:
        limits = f"{MAX_LINES:,} lines and {MAX_CHARACTERS:,} characters, and {MAX_LINE:,} in a line"
        raise ApiError(Code.CONTENT_TOO_LONG, f"stages: at most {limits}")
    lines = [line.rstrip() for line in typed if line.strip()]
    stages: list[list[str]] = []
    for line in textwrap.dedent("\n".join(lines)).splitlines():
        if stages and line[0].isspace():
            stages[-1].append(line)
        else:
            stages.append([_MARKER.sub("", line.lstrip())])
    return ["\n".join([first, textwrap.dedent("\n".join(rest))]).rstrip() for first, *rest in stages]


def write(stages: list[str]) -> str:
    return "\n".join(f"{number}. " + "\n   ".join(stage.splitlines()) for number, stage in enumerate(stages, 1))

"""The search tool's program. It prints the matching lines, or with no pattern the files."""

import fnmatch
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from kirocrew.agents.builtin.tools.workspace import ToolError, Workspace

MAX_MATCHES = 200
MAX_LINE_CHARACTERS = 400
READ_CHARACTERS = 2**20
SKIPPED = {".git", ".hg", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".ruff_cache", ".tox"}


def files_under(top: Path, glob: str, workspace: Workspace) -> Iterator[Path]:
    """Follows no symbolic link, so nothing leads into the data folder or out of what was approved."""
    if top.is_file():
        yield top
    globs = glob, glob.replace("**/", "")
    for name, folders, files in os.walk(top):
        parent = Path(name)
        folders[:] = sorted(f for f in folders if f not in SKIPPED and not workspace.is_forbidden(parent / f))
        for path in sorted(parent / file for file in files):
            spellings = itertools.product((path.name, str(path.relative_to(top))), globs)
            if any(itertools.starmap(fnmatch.fnmatch, spellings)) and not path.is_symlink() and path.is_file():
                yield path


def matches_in(path: Path, pattern: re.Pattern[str]) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            number = 1
            while (line := file.readline(READ_CHARACTERS)) and "\0" not in line:
                if pattern.search(line):
                    yield f":{number}: {shortened(line.rstrip())}"
                number += line.endswith("\n")
    except OSError as error:
        yield f": cannot be read ({error.strerror})"


def shortened(line: str) -> str:
    """Cuts between words: a key is hidden later, and half of one would not be recognised."""
    if len(line) <= MAX_LINE_CHARACTERS:
        return line
    return re.sub(r"[\w-]+$", "", line[:MAX_LINE_CHARACTERS]) + "…"


def search(workspace: Workspace, name: str, glob: str, pattern: str) -> Iterator[str]:
    top, folder, expression = workspace.resolve(name), workspace.folder.resolve(), re.compile(pattern)
    top.stat()
    for path in files_under(top, glob, workspace):
        shown = path.relative_to(folder) if path.is_relative_to(folder) else path
        for match in matches_in(path, expression) if pattern else [""]:
            yield f"{shown}{match}"


def main(folder: str, forbidden: str, name: str, glob: str, pattern: str) -> None:
    count = 0
    try:
        for count, line in enumerate(search(Workspace(Path(folder), Path(forbidden)), name, glob, pattern), 1):
            if count > MAX_MATCHES:
                print(f"[There are more than {MAX_MATCHES}. Narrow the search.]")
                return
            os.write(sys.stdout.fileno(), f"{line}\n".encode(errors="replace"))
    except re.error as error:
        sys.exit(f"The pattern is not a regular expression: {error}")
    except (ToolError, OSError) as error:
        sys.exit(str(error))
    if not count:
        print("Nothing was found.")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The tools that run in a process of their own: the shell, and search."""

import os
import re
import shutil
import sys
from typing import Annotated

from msgspec import Meta

from kirocrew.agents.builtin.tools.process import run_process
from kirocrew.agents.builtin.tools.tool import Arguments, Plan
from kirocrew.agents.builtin.tools.workspace import Workspace

SEARCH_SECONDS = 30
GRACE_SECONDS = 5
"""A process has a limit of its own, a little sooner than its plan's, so that its output so far is kept."""

QUOTED = re.compile(r"""(?<=")[^"\n]+(?=")|(?<=')[^'\n]+(?=')""")
BARE = re.compile(r"""(?:\\ |[^\s;|&<>()=`'":,])+""")


class Shell(Arguments):
    """Run a shell command in the working folder, with no input. Whatever it leaves in the background ends with it."""

    command: Annotated[str, Meta(min_length=1)]
    timeout_seconds: Annotated[int, Meta(ge=1, le=3600)] = 120

    def plan(self, workspace: Workspace, limit: int) -> Plan:
        # This catches a command that names the data folder. It is no sandbox: a command can compute a name.
        unquoted = self.command.replace('"', "").replace("'", "")
        for word in {*QUOTED.findall(self.command), *BARE.findall(self.command), *BARE.findall(unquoted)}:
            workspace.resolve(os.path.expandvars(word.replace("\\ ", " ")))
        command = [shutil.which("bash") or "sh", "-c", self.command]
        return _plan(self.command, command, workspace, self.timeout_seconds)


class Search(Arguments):
    """Find the lines that match a regular expression, in a file or under a folder. `glob` picks files, such as
    `*.py`. With no pattern, list the files."""

    pattern: str = ""
    path: str = "."
    glob: str = "*"

    def plan(self, workspace: Workspace, limit: int) -> Plan:
        # Not in this process: nothing can interrupt a regular expression that backtracks without end.
        command = [sys.executable, "-P", "-m", f"{__package__}.search", *map(str, workspace)]
        command += [self.path, self.glob or "*", self.pattern]
        title = f"Search {self.path} for {self.pattern}" if self.pattern else f"List {self.glob} in {self.path}"
        plan = _plan(title, command, workspace, SEARCH_SECONDS)
        plan.path = workspace.resolve(self.path)
        return plan


def _plan(title: str, command: list[str], workspace: Workspace, seconds: int) -> Plan:
    return Plan(title, lambda: run_process(command, workspace.folder, seconds), seconds=seconds + GRACE_SECONDS)

"""The folder that the tools work in, and the one that they keep out of."""

import os
from pathlib import Path
from typing import NamedTuple


class ToolError(Exception):
    """A tool's refusal or failure, in words for the model."""


class Workspace(NamedTuple):
    folder: Path
    forbidden: Path

    def resolve(self, name: str) -> Path:
        path = Path(os.path.realpath(self.folder / os.path.expanduser(name)))  # noqa: PTH111 (it never raises)
        if any(map(self.is_forbidden, (path, *path.parents))):
            raise ToolError(f"{name} is in KiroCrew's data folder, which tools may not use.")
        return path

    def is_forbidden(self, folder: Path) -> bool:
        """By identity, since a folder has many spellings where letter case does not count."""
        try:
            return folder.samefile(self.forbidden)
        except OSError:
            return folder == self.forbidden

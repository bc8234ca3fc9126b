"""Finds the programs that tests drive: in .tools, where scripts/check puts them, or on this machine."""

import os
import shutil
from pathlib import Path

import pytest

NODE_MODULES = Path(__file__).parents[2] / ".tools" / "node_modules"
SCRIPTS = {"axe-core": NODE_MODULES / "axe-core" / "axe.min.js"}
OTHER_NAMES = {
    "chromium": (
        "chromium-browser",
        "google-chrome",
        "/Applications/Chromium.app/Contents/MacOS/Chromium",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    )
}


def find(name):
    if name in SCRIPTS:
        return str(SCRIPTS[name]) if SCRIPTS[name].exists() else None
    folders = os.pathsep.join([str(NODE_MODULES / ".bin"), *os.get_exec_path(), "/usr/sbin"])
    paths = (shutil.which(candidate, path=folders) for candidate in (name, *OTHER_NAMES.get(name, ())))
    return next(filter(None, paths), None)


def require(name):
    """The program's path. Without it the test is skipped, or in CI, which skips nothing, fails."""
    if path := find(name):
        return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up(f"{name} is not installed")

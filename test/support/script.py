"""Tells the scripted agent what to do, and reads back what happened to it. `scripted_agent.py` lists the steps."""

import json
import sys
from pathlib import Path


class Script:
    def __init__(self, folder, command=None):
        self.folder = Path(folder)
        self.command = command or [sys.executable, str(Path(__file__).with_name("scripted_agent.py"))]
        self.env = {"SCRIPTED_DIR": str(self.folder)}
        self._written = 0
        for name in ("scripts", "gates", "sessions"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        (self.folder / "log.jsonl").touch()

    def then(self, *steps, match=None, keep=False):
        """Queue the steps for the next prompt that holds `match`, or with `keep` for every one. A string is said."""
        steps = [{"say": step} if isinstance(step, str) else step for step in steps]
        self._written += 1
        draft = self.folder / "draft.json"
        draft.write_text(json.dumps({"match": match, "steps": steps, "keep": keep}))
        draft.rename(self.folder / "scripts" / f"{self._written:04}.json")
        return self

    def open(self, gate):
        (self.folder / "gates" / gate).touch()

    def log(self, event):
        whole_lines = (self.folder / "log.jsonl").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, whole_lines) if entry["event"] == event]

    @property
    def prompts(self):
        return [entry["text"] for entry in self.log("prompt")]

"""The tools that read, write and edit one file."""

import asyncio
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from kirocrew.agents import acp
from kirocrew.agents.builtin.key_hiding import HIDDEN_KEY
from kirocrew.agents.builtin.tools.tool import Arguments, Plan
from kirocrew.agents.builtin.tools.workspace import ToolError, Workspace

MAX_FILE_BYTES = 10 * 2**20
ROOM_FOR_NOTE = 100


class FileArguments(Arguments):
    path: str

    def plan_for(self, workspace: Workspace, path: Path, work: Callable[[], str]) -> Plan:
        def run() -> str:
            if workspace.resolve(self.path) != path:
                raise ToolError(f"{self.path} no longer leads to the file that was approved.")
            return work()

        return Plan(f"{type(self).__name__} {self.path}", lambda: asyncio.to_thread(run), path)


class Read(FileArguments):
    """Read a text file. `offset` is the first line to show, and `limit` the most lines."""

    offset: Annotated[int, Meta(ge=0)] = 1
    limit: Annotated[int, Meta(ge=1)] = 2000

    def plan(self, workspace: Workspace, limit: int) -> Plan:
        path = workspace.resolve(self.path)
        return self.plan_for(workspace, path, lambda: self._page(read_text(path), limit - ROOM_FOR_NOTE))

    def _page(self, text: str, room: int) -> str:
        lines = text.removesuffix("\n").split("\n")
        first = max(self.offset, 1) - 1
        if first >= len(lines):
            raise ToolError(f"The file ends at line {len(lines)}.")
        page: list[str] = []
        for line in lines[first : first + self.limit]:
            room -= len(line) + 1
            if room < 0 and page:
                break
            page.append(line)
        if (last := first + len(page)) < len(lines):
            page.append(f"[Lines {first + 1} to {last} of {len(lines)}. Read on with offset {last + 1}.]")
        return "\n".join(page)


class Write(FileArguments):
    """Create a file, and its folders, or replace all that it holds."""

    content: str

    def plan(self, workspace: Workspace, limit: int) -> Plan:
        path = workspace.resolve(self.path)

        def current() -> str | None:
            return read_text(path) if path.exists() else None

        def write() -> str:
            if current() != before:
                raise ToolError("The file changed while this call waited for approval. Read it again.")
            _save(path, self.content.encode())
            return f"Wrote {self.path}."

        before = current()
        if before and HIDDEN_KEY in self.content and HIDDEN_KEY not in before:
            raise ToolError(f"That would put {HIDDEN_KEY} in place of the real key. Use edit on the other lines.")
        plan = self.plan_for(workspace, path, write)
        plan.diff = acp.ToolContent("diff", path=str(path), old_text=before, new_text=self.content)
        return plan


class Edit(FileArguments):
    """Replace exact text in a file. `old_text` must occur once, unless `replace_all` is set."""

    old_text: Annotated[str, Meta(min_length=1)]
    new_text: str
    replace_all: bool = False

    def plan(self, workspace: Workspace, limit: int) -> Plan:
        path = workspace.resolve(self.path)
        plan = self.plan_for(workspace, path, lambda: self._edit(path))
        plan.diff = acp.ToolContent("diff", path=str(path), old_text=self.old_text, new_text=self.new_text)
        return plan

    def _edit(self, path: Path) -> str:
        """Works on bytes, so that all the rest of the file stays as it is."""
        data, old, new = _read_bytes(path), self.old_text.encode(), self.new_text.encode()
        if b"\r\n" in data and _with_crlf(old) in data:  # The model was shown plain line ends.
            old, new = _with_crlf(old), _with_crlf(new)
        count = data.count(old)
        if count == 0:
            raise ToolError("old_text is not in the file. Read the file and copy the text exactly.")
        if count > 1 and not self.replace_all:
            raise ToolError(f"old_text occurs {count} times. Give more of the text around it, or set replace_all.")
        _save(path, data.replace(old, new))
        return f"Replaced {count} in {self.path}."


def read_text(path: Path) -> str:
    return _read_bytes(path).decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _read_bytes(path: Path) -> bytes:
    size = path.stat().st_size
    if not path.is_file():
        raise ToolError(f"{path} is not a regular file. To list a folder, use search.")
    if size > MAX_FILE_BYTES:
        raise ToolError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB. Use search or shell.")
    data = path.read_bytes()
    if b"\0" in data:
        raise ToolError(f"{path} is not UTF-8 text.")
    return data


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _save(path: Path, data: bytes) -> None:
    """After a crash or on a full disk, the file holds the old text or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                if not os.access(path, os.W_OK):
                    raise ToolError(f"{path} is read-only.")
                shutil.copymode(path, draft)
            stream.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

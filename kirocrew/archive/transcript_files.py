"""Reads transcript files, ours and other programs'. A line that cannot be read is reported, and the rest is kept."""

import codecs
import itertools
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from kirocrew.chat.attachments import MAX_BYTES_PER_MESSAGE
from kirocrew.chat.model import Kind, MemoryMode, Role
from kirocrew.chat.queue import MAX_BYTES, MAX_DEPTH
from kirocrew.dashboard.chat_api import validators
from kirocrew.errors import ApiError, Code
from kirocrew.store import to_json
from kirocrew.text import json_weight

# Both are more than we ever export. Past them, one row would hold the event loop.
MAX_LINE_BYTES = 16_000_000
MAX_LINE_VALUES = 150_000  # More than a tool call's row can have.
MAX_ROW_CHARACTERS = 4_000_000
MAX_PROBLEMS_NAMED = 100
MAX_WAITING_NOTES = 2000
MAX_FILES = 100
MAX_QUEUED_CHARACTERS = 2 * MAX_BYTES  # A queue's last message, or an edit, may take it past its own limit.
LATEST = 10**10  # The year 2286. A time outside 1970 to then is in another unit, or stands for "never".

_NO_MESSAGE = "No message that could be read follows this attachment."
_ROW_KEYS = {"role", "content", "ts", "meta", "cls", "_type"}
_ROLES_WITH_KINDS = Role.INJECT, Role.SYSTEM, Role.ERROR


class File(Struct):
    name: str
    data: bytes


class _Attached(Struct):
    """`of` is its message's `meta.mid` or `id`. Without it, that is whichever message follows."""

    line: int
    of: object
    file: File


class _AutoResume(Struct):
    cause: str
    attempt: int
    limit: int


class _Diff(Struct):
    path: str
    old: str
    new: str


_META_TYPES: dict[str, Any] = {
    **dict.fromkeys(("kind", "source", "sender", "status", "output", "detail", "advice", "context", "by"), str),
    **dict.fromkeys(("attempt", "limit", "window_minutes"), Annotated[int, Meta(ge=0, le=10**6)]),
    "retry_at": Annotated[float, Meta(ge=0, le=LATEST)],
    "autoResume": _AutoResume,
    "attachments": None,  # Ours are lines of their own.
    "diffs": list[_Diff],
    "imported": dict,
}
"""The keys of a row's meta that the gateway reads, and what it takes each to be."""


class Queued(Struct):
    content: str
    sender: str = ""
    attachments: list[File] = []


class WaitingNote(Struct):
    """`id` is the `meta.note` of its row, if it has one."""

    source: str
    content: str
    id: str = ""
    expires_at: float | None = None
    held: bool = False
    for_agent: bool = True


class Metadata(Struct):
    key: str = ""
    created_at: str | float | None = None
    title: str = ""
    agent: str = ""
    folder: str = ""
    memory_mode: MemoryMode = MemoryMode.PERSISTENT
    pinned: bool = False
    sealed: bool = False
    closed: bool = False


class Entry(Struct):
    """A row as a file gives it. `size` is its line's `json_weight` and its files' bytes."""

    role: str
    kind: str
    content: str
    at: float
    meta: dict[str, Any]
    files: list[File]
    unfinished: bool
    size: int


class Problem(Struct):
    file: str
    line: int
    reason: str


def timestamp(value: object) -> float | None:
    """A time with no offset is taken as this machine's."""
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value.strip().upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        return None
    return float(value) if isinstance(value, int | float) and 0 <= value <= LATEST else None


class Transcript:
    """One chat's files: its archives, the oldest first, and then its own."""

    def __init__(self, paths: list[Path]) -> None:
        self.problems: list[Problem] = []
        self.unreadable = 0
        self.queue: list[Queued] = []
        self.notes: list[WaitingNote] = []
        """Both are whole once `entries` has ended."""
        self._paths = paths
        for path in paths:
            if not os.path.isfile(path):  # noqa: PTH113 - Path's form raises for a name that is too long
                raise ApiError(Code.FILE_UNREADABLE, f"{path} is not a file")
        number, _, first = next(self._objects(paths[-1], report=False), (0, 0, {}))
        self.metadata = self._metadata(number, first if _type(first) == "metadata" else {})
        self.created_at = timestamp(self.metadata.created_at)

    def entries(self) -> Iterator[Entry]:
        at = self.created_at or 0.0
        for path in self._paths:
            attached: list[_Attached] = []
            for number, size, fields in self._objects(path):
                try:
                    match _type(fields):
                        case "metadata" | "archive":
                            pass
                        case "attachment" if len(attached) >= MAX_FILES:
                            self._report(path, number, f"A message takes {MAX_FILES} files.")
                        case "attachment":
                            attached.append(_Attached(number, fields.get("of"), msgspec.convert(fields, File)))
                        case "note" if len(self.notes) >= MAX_WAITING_NOTES:
                            self._report(path, number, f"At most {MAX_WAITING_NOTES:,} notes can wait.")
                        case "note":
                            self.notes.append(msgspec.convert(fields, WaitingNote))
                        case "queued":
                            files = self._claim(path, attached, fields.get("id"))
                            self._enqueue(path, number, replace(msgspec.convert(fields, Queued), attachments=files))
                        case _ if isinstance(fields.get("role"), str) and fields["role"].strip():
                            mid = meta.get("mid") if isinstance(meta := fields.get("meta"), dict) else None
                            entry = _entry(fields, at, size, self._claim(path, attached, mid))
                            at = entry.at
                            if len(entry.content) <= MAX_ROW_CHARACTERS:
                                yield entry
                            else:
                                self._report(path, number, f"A row takes {MAX_ROW_CHARACTERS:,} characters.")
                        case _:
                            self._report(path, number, "It has no role.")
                except msgspec.ValidationError as error:
                    self._report(path, number, str(error))
            for each in attached:
                self._report(path, each.line, _NO_MESSAGE)

    def _claim(self, path: Path, attached: list[_Attached], message: object) -> list[File]:
        """Takes them all, and returns that message's. The others' message was on a line that could not be read."""
        files = []
        for each in attached:
            if each.of in (None, message):
                files.append(each.file)
            else:
                self._report(path, each.line, _NO_MESSAGE)
        attached.clear()
        return files

    def _enqueue(self, path: Path, number: int, message: Queued) -> None:
        characters = sum(len(each.content) for each in (*self.queue, message))
        if len(self.queue) >= MAX_DEPTH or characters > MAX_QUEUED_CHARACTERS:
            self._report(path, number, f"A queue takes {MAX_DEPTH} messages and {MAX_QUEUED_CHARACTERS:,} characters.")
        elif sum(len(file.data) for file in message.attachments) > MAX_BYTES_PER_MESSAGE:
            self._report(path, number, Code.ATTACHMENTS_TOO_LARGE.message)
        else:
            self.queue.append(message)

    def _metadata(self, number: int, fields: dict[str, Any]) -> Metadata:
        """Another program may mean something else by one of our keys, so each is read by itself."""
        known = {}
        for field in msgspec.structs.fields(Metadata):
            try:
                if fields.get(field.name) is not None:
                    known[field.name] = msgspec.convert(fields[field.name], field.type)
            except msgspec.ValidationError as error:
                self._report(self._paths[-1], number, f"Its `{field.name}` was left out: {error}")
        return Metadata(**known)

    def _objects(self, path: Path, report: bool = True) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """Each line's number, size and fields."""
        try:
            with path.open("rb") as file:
                for number in itertools.count(1):
                    line = file.readline(MAX_LINE_BYTES)
                    if not line:
                        return
                    try:
                        if len(line) == MAX_LINE_BYTES:
                            while line and not line.endswith(b"\n"):
                                line = file.readline(2**20)
                            raise ApiError(Code.CONTENT_TOO_LONG, f"at most {MAX_LINE_BYTES:,} bytes a line")
                        if (line := line.removeprefix(codecs.BOM_UTF8)) and not line.isspace():
                            yield number, json_weight(line), validators.decode_body(line, MAX_LINE_VALUES)
                    except ApiError as error:
                        if report:
                            self._report(path, number, str(error).replace("The body", "It"))
        except OSError as error:
            raise ApiError(Code.FILE_UNREADABLE, f"{path}: {error.strerror}") from error

    def _report(self, path: Path, line: int, reason: str) -> None:
        self.unreadable += 1
        if len(self.problems) < MAX_PROBLEMS_NAMED:
            self.problems.append(Problem(str(path), line, reason))


def _type(fields: dict[str, Any]) -> str:
    return str(fields.get("_type", "")).strip().lower()


def _entry(fields: dict[str, Any], last_time: float, size: int, files: list[File]) -> Entry:
    """What we do not know is kept under `meta.imported`, where nothing takes it for ours."""
    given, at = fields.get("meta"), timestamp(fields.get("ts"))
    meta = dict(given) if isinstance(given, dict) else {}
    foreign = {key: value for key, value in fields.items() if key not in _ROW_KEYS}
    if at is None and fields.get("ts"):
        foreign["ts"] = fields["ts"]
    if given and not isinstance(given, dict):
        foreign["meta"] = given
    for key, kind in _META_TYPES.items():
        try:
            if key in meta:
                msgspec.convert(meta[key], kind)
        except msgspec.ValidationError:
            foreign[key] = meta.pop(key)
    role, content = fields["role"].strip().lower(), fields.get("content")
    if "kind" in meta and role not in ((Role.SYSTEM,) if meta["kind"] == Kind.SUMMARY else _ROLES_WITH_KINDS):
        foreign["kind"] = meta.pop("kind")  # Taken for a summary, it would hide all rows before it from the agent.
    if foreign:
        meta["imported"] = meta.get("imported", {}) | foreign

    meta.pop("mid", None)
    kind = meta.pop("kind", Kind.NOTE if fields.get("cls") == "reconcile-note" else "")
    unfinished = bool(meta.pop("unfinished", False))
    if meta.get("status") in ("pending", "in_progress"):  # Nothing in a file still runs, or still waits for an answer.
        meta["status"] = "cancelled" if role == Role.PERMISSION else "unknown"
    meta.pop("attachments", None)
    text = content if isinstance(content, str) else "" if content is None else to_json(content)
    return Entry(
        role,
        str(kind),
        text,
        last_time if at is None else at,
        meta,
        files,
        unfinished,
        size + sum(len(file.data) for file in files),
    )

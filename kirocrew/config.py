"""Reads and changes config.toml. A mistake is reported with its key, and a file that has one is never overwritten."""

import asyncio
import contextlib
import copy
import functools
import tomllib
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from kirocrew.errors import ApiError, Code
from kirocrew.home import write_private
from kirocrew.settings import Settings

Table = TypeVar("Table", bound=dict[str, Any])


def load(file: Path) -> Settings:
    try:
        return validate(tomllib.loads(_text(file)))
    except (OSError, ValueError, RecursionError) as error:
        raise ApiError(Code.CONFIG_UNREADABLE, f"{file}: {error}") from error
    except ApiError as error:
        raise ApiError(Code.CONFIG_UNREADABLE, f"{file}: {error.detail}") from error


def save(file: Path, changes: Mapping[str, object]) -> Settings:
    """Sets dotted keys, or removes those given None. The rest of the file stays as it was typed."""
    settings = load(file)
    if not changes:
        return settings
    kinds = {key: _type_of(key) for key in changes}
    changes = {key: None if value is None else _checked(value, kinds[key], key) for key, value in changes.items()}
    text = _text(file)
    settings = validate(_changed(tomllib.loads(text), changes, copy.deepcopy))
    write_private(file, _edited(text, changes, settings))
    return settings


def validate(values: dict[str, Any]) -> Settings:
    return msgspec.convert(_checked(values, inspect.type_info(Settings), ""), Settings) if values else Settings()


def holds_text(key: str) -> bool:
    return isinstance(_type_of(key), inspect.StrType | inspect.LiteralType)


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig") if file.exists() else ""


def _edited(text: str, changes: Mapping[str, object], wanted: Settings) -> str:
    """A new [table] cannot stand in an inline one, and among dotted keys it takes in those below it.

    So the new text must read back as the wanted settings. Where it does not, new tables are written inline.
    """
    import tomlkit

    def inline(value: object) -> object:
        if not isinstance(value, dict):
            return value
        table = tomlkit.inline_table()
        table.update({name: inline(each) for name, each in value.items()})
        return table

    for form in tomlkit.item, inline:
        with contextlib.suppress(ValueError, ApiError):
            edited = tomlkit.dumps(_changed(tomlkit.parse(text), changes, form))
            if validate(tomllib.loads(edited)) == wanted:
                return edited
    raise ApiError(Code.INVALID_SETTING, f"{', '.join(changes)}: change this in config.toml itself")


def _changed(document: Table, changes: Mapping[str, object], form: Callable[[Any], object]) -> Table:
    for key, value in changes.items():
        table: Any = document
        name, *below = key.split(".")
        while below and name in table:
            table = table[name]
            if not isinstance(table, dict):
                raise ApiError(Code.INVALID_SETTING, f"{key}: {name} is not a table")
            name, *below = below
        if value is None:
            table.pop(name, None)
        else:
            table[name] = form(functools.reduce(lambda inner, outer: {outer: inner}, below[::-1], value))
    return document


def _part(table: inspect.Type, name: str, key: str) -> inspect.Type:
    """The type of one key of a table."""
    if isinstance(table, inspect.DictType):
        return table.value_type
    fields = {field.name: field.type for field in table.fields} if isinstance(table, inspect.StructType) else {}
    if name not in fields:
        raise ApiError(Code.INVALID_SETTING, f"{key} is not a setting; known here: {', '.join(fields) or 'none'}")
    kind = fields[name]
    return kind.type if isinstance(kind, inspect.Metadata) else kind


def _type_of(key: str) -> inspect.Type:
    kind = inspect.type_info(Settings)
    for name in key.split("."):
        kind = _part(kind, name, key)
    return kind


def _checked(value: object, kind: inspect.Type, key: str) -> object:
    """The value with its integers clamped to their bounds. Any other mistake is refused, with its key."""
    if isinstance(value, dict) and isinstance(kind, inspect.StructType | inspect.DictType):
        keys = {name: f"{key}.{name}".lstrip(".") for name in value}
        value = {name: _checked(value[name], _part(kind, name, full), full) for name, full in keys.items()}
    if isinstance(kind, inspect.StructType):
        try:
            msgspec.convert(value, kind.cls)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$")
            raise ApiError(Code.INVALID_SETTING, f"{(key + path.rstrip('`')).lstrip('.')}: {problem}") from error
    if isinstance(kind, inspect.IntType) and kind.ge is not None and kind.le is not None:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if type(value) is int:
            return min(max(value, kind.ge), kind.le)
    return value


class Config:
    """The settings in force in a running gateway."""

    def __init__(self, file: Path) -> None:
        self.settings = load(file)
        self.watchers: list[Callable[[], Awaitable[object]]] = []
        self._file = file
        self._writing = asyncio.Lock()

    async def change(self, changes: Mapping[str, object]) -> Settings:
        """Saves the changes, takes in whatever else the file now says, and tells the watchers."""
        async with self._writing:
            self.settings = await asyncio.to_thread(save, self._file, changes)
        for watcher in self.watchers:
            await watcher()
        return self.settings

"""Typed queries on one connection."""

import sqlite3
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec


class Record(msgspec.Struct, array_like=True, frozen=True):
    """One result row. Its fields are the query's columns, in order."""


R = TypeVar("R", bound=Record)


def columns(kind: type[Record]) -> str:
    return ", ".join(kind.__struct_fields__)


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Db:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, values)

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        found = self.connection.execute(sql, values).fetchall()
        return found[0][0] if found else None

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.connection.execute(sql, values)]

    def one(self, kind: type[R], sql: str, *values: object) -> R | None:
        found = self.connection.execute(sql, values).fetchall()
        return msgspec.convert(found[0], kind, strict=False) if found else None

    def all(self, kind: type[R], sql: str, *values: object) -> list[R]:
        return list(self.each(kind, sql, *values))

    def each(self, kind: type[R], sql: str, *values: object) -> Iterator[R]:
        return (msgspec.convert(row, kind, strict=False) for row in self.connection.execute(sql, values))

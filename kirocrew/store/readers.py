"""Connections for reads in threads. One is kept between reads, since opening takes longer than most reads do."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from kirocrew.store import files
from kirocrew.store.db import Db


class Readers:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._spare: sqlite3.Connection | None = None
        self._closed = False
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def one_state(self) -> Iterator[Db]:
        with self._lock:
            connection, self._spare = self._spare, None
        connection = connection or files.open_reader(self._file)
        try:
            connection.execute("BEGIN")
            yield Db(connection)
            connection.rollback()
            with self._lock:
                if not self._closed:
                    connection, self._spare = self._spare, connection
        finally:
            if connection:
                connection.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._spare:
                self._spare.close()
                self._spare = None

"""One file of the index: the words of one range of row ids, without their text.

FTS5 keeps deleted words until it next merges them, so nothing is ever deleted here. A shard that holds an erased chat
is removed whole, and written again from the store.
"""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from kirocrew.ids import RowId, SlotId
from kirocrew.search import words
from kirocrew.store import Db, files, to_json

ROWS = 2**14
PIECE_CHARACTERS = 1_000_000

_WORDS = "USING fts5(text, content='', columnsize=0, tokenize=ascii)"
_SCHEMA = f"""
PRAGMA synchronous = NORMAL;
PRAGMA temp_store = MEMORY;
BEGIN;
CREATE VIRTUAL TABLE IF NOT EXISTS words {_WORDS};
-- Each chat's newest row here. While the store has that row, the chat is neither erased nor from another store.
CREATE TABLE IF NOT EXISTS chats (slot_id INTEGER PRIMARY KEY, row_id INTEGER NOT NULL, at REAL NOT NULL);
-- Rows that were passed over because their text could still change.
CREATE TABLE IF NOT EXISTS unsettled (row_id INTEGER PRIMARY KEY);
COMMIT;
"""

_KEPT = "FROM transcript t CROSS JOIN slots s ON s.id = t.slot_id WHERE s.memory_mode = 'persistent' AND NOT s.erased"
_SETTLED = """NOT (unfinished OR role = 'tool' AND EXISTS (
    SELECT 1 FROM turns WHERE id = t.turn_id AND ending IS NULL))"""  # An agent may retitle a call that has ended.
_AMONG = "t.id IN (SELECT value FROM json_each(?))"


class Shard:
    """Its methods block, and take the store as `db`."""

    def __init__(self, folder: Path, number: int) -> None:
        self.first, self.last = number * ROWS, (number + 1) * ROWS - 1
        self._file = folder / f"{number}.db"
        self._chats: dict[SlotId, tuple[RowId, float]] = {}
        self._unsettled: set[RowId] = set()
        self._seen = self.first - 1
        self._loose = False
        if self._file.exists():
            with contextlib.suppress(sqlite3.DatabaseError), self._opened() as index:
                self._load(index)

    def remove(self) -> None:
        for file in self._file, self._file.with_suffix(".db-journal"):
            file.unlink(missing_ok=True)
        self._chats, self._unsettled, self._seen = {}, set(), self.first - 1

    def remove_if_stale(self, db: Db) -> None:
        sql = f"SELECT t.slot_id, t.id, t.at {_KEPT} AND {_AMONG}"
        found = db.run(sql, to_json([row_id for row_id, _ in self._chats.values()]))
        if {slot_id: (row_id, at) for slot_id, row_id, at in found} != self._chats:
            self.remove()

    def add_piece(self, db: Db, newest: int) -> bool:
        """Indexes some of the rows that it lacks. False if it lacked none."""
        end = min(newest, self.last)
        if self._seen >= end and not self._unsettled and not self._loose:
            return False
        select = f"SELECT t.id, t.slot_id, t.at, {_SETTLED}, t.content {_KEPT}"
        piece = _piece(db.run(f"{select} AND {_AMONG} AND {_SETTLED} ORDER BY t.id", to_json(self._unsettled)))
        piece = piece or _piece(db.run(f"{select} AND t.id > ? AND t.id <= ? ORDER BY t.id", self._seen, end))
        if not piece:
            self._seen = max(self._seen, end)
            self._pack_if_full()
            return False
        newer = {slot: (row_id, at) for row_id, slot, at, *_ in piece if row_id > self._chats.get(slot, (0,))[0]}
        begun = [row[0] for row in piece if not row[3]]
        ended = [row[0] for row in piece if row[0] in self._unsettled]
        with self._opened() as index:
            index.execute("BEGIN")
            index.executemany(
                "INSERT INTO words (rowid, text) VALUES (?, ?)",
                [(row_id, _document(slot_id, text)) for row_id, slot_id, _, settled, text in piece if settled],
            )
            index.executemany("INSERT INTO unsettled VALUES (?)", zip(begun))
            index.executemany("DELETE FROM unsettled WHERE row_id = ?", zip(ended))
            index.executemany("REPLACE INTO chats VALUES (?, ?, ?)", [(each, *row) for each, row in newer.items()])
            index.execute("COMMIT")
        self._chats |= newer
        self._unsettled = self._unsettled.union(begun).difference(ended)
        self._seen, self._loose = max(self._seen, piece[-1][0]), True
        return True

    def find(self, db: Db, expression: str, slots: set[SlotId], before: int, limit: int) -> list[RowId]:
        """The newest rows of those slots that match."""
        here = slots & self._chats.keys()
        if not here or before <= self.first:
            return []
        if unwanted := self._chats.keys() - here:
            operator, named = ("NOT", unwanted) if len(unwanted) < len(here) else ("AND", here)
            expression = f"({expression}) {operator} ({' OR '.join(map(_slot_word, named))})"
        sql = "SELECT rowid FROM {0} WHERE {0} MATCH ? AND rowid < ? ORDER BY rowid DESC LIMIT ?"
        with self._opened() as index:
            found = Db(index).column(sql.format("words"), expression, before, limit)
            if self._unsettled:  # They are searched as they stand now, in an index that ends with the connection.
                index.executescript(f"CREATE VIRTUAL TABLE temp.passing {_WORDS}; BEGIN")
                rows = db.run(f"SELECT t.id, t.slot_id, t.content {_KEPT} AND {_AMONG}", to_json(self._unsettled))
                documents = [(row_id, _document(slot_id, text)) for row_id, slot_id, text in rows]
                index.executemany("INSERT INTO passing (rowid, text) VALUES (?, ?)", documents)
                found += Db(index).column(sql.format("passing"), expression, before, limit)
        return sorted(found, reverse=True)[:limit]

    def _pack_if_full(self) -> None:
        """Each piece brought a word list of its own, and merging them left pages free."""
        if self._loose and self._seen == self.last:
            self._loose = False
            with self._opened() as index:
                index.executescript("INSERT INTO words (words) VALUES ('optimize'); VACUUM")

    def _load(self, index: sqlite3.Connection) -> None:
        self._chats = {slot_id: (row_id, at) for slot_id, row_id, at in index.execute("SELECT * FROM chats")}
        self._unsettled = set(Db(index).column("SELECT row_id FROM unsettled"))
        self._seen = max([self._seen, *(row_id for row_id, _ in self._chats.values())])

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if not self._file.exists():
            if self._chats:
                self.remove()
                raise ShardLost
            self._file.parent.mkdir(0o700, exist_ok=True)
            self._file.touch(0o600)
        try:
            with contextlib.closing(files.connect(self._file)) as index:
                index.executescript(_SCHEMA)
                yield index
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            self.remove()
            raise ShardLost from error


class ShardLost(sqlite3.DatabaseError):
    """Its file was damaged or deleted. It is now empty, and the store has all that it takes to write it again."""


def _piece(rows: Iterable[tuple[RowId, SlotId, float, bool, str]]) -> list[tuple[RowId, SlotId, float, bool, str]]:
    piece, characters = [], 0
    for row in rows:
        piece.append(row)
        characters += len(row[-1]) + 200  # So that a piece of short rows is small too.
        if characters >= PIECE_CHARACTERS:
            break
    return piece


def _document(slot_id: SlotId, text: str) -> str:
    return f"{_slot_word(slot_id)} {words.spaced(text)}"


def _slot_word(slot_id: SlotId) -> str:
    """No text yields a word with this sign."""
    return f"§{slot_id}"

"""Opens the store's file: one writer at a time, migrated to this version, and never replaced when it is damaged."""

import contextlib
import fcntl
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from kirocrew.errors import ApiError, Code
from kirocrew.home import Home

MIGRATIONS = Path(__file__).with_name("migrations")
"""One numbered folder for each store format. Its .sql files run in name order."""

APPLICATION_ID = int.from_bytes(b"Crew")
CHECKED_AT_OPEN_BYTES = 4_000_000  # Checking a larger store would make the launch grow with history.
LOCK_WAIT_SECONDS = 2
OLDEST_SQLITE = 3, 37  # It has strict tables, and is Ubuntu 22.04's. It lacks the JSON operators -> and ->>.

_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
_FAULTS = {
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY),
    *(sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_BUSY),
}


def storage_error(error: BaseException, file: Path) -> ApiError | None:
    """The coded form of a fault of the disk or the file. None for any other error, such as a broken constraint."""
    primary = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if primary in _DAMAGE:
        return ApiError(Code.STORE_DAMAGED, f"{file}: {error}")
    return ApiError(Code.STORAGE_FAILED, str(error)) if primary in _FAULTS else None


def lock(home: Home) -> IO[bytes]:
    """Takes the data folder until the file is closed or the process ends. Waits a little for one that is leaving."""
    file = home.lock.open("ab")
    for _ in range(LOCK_WAIT_SECONDS * 50):
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
        time.sleep(0.02)
    file.close()
    raise ApiError(Code.GATEWAY_RUNNING, str(home.path))


def connect(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(file, isolation_level=None, check_same_thread=False, cached_statements=512)


def open_reader(file: Path) -> sqlite3.Connection:
    connection = connect(file)
    connection.execute("PRAGMA query_only = ON")
    return connection


def open_writer(home: Home, migrations: Path = MIGRATIONS) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise ApiError(Code.SQLITE_TOO_OLD, sqlite3.sqlite_version)
    steps = _steps(migrations)
    with coded(home.store), contextlib.ExitStack() as on_failure:
        if not home.store.exists():
            if (log := Path(f"{home.store}-wal")).exists():
                raise ApiError(Code.STORE_DAMAGED, f"{home.store}: the file is missing, and only {log.name} is left")
            _create(home.store, steps)
        connection = on_failure.enter_context(contextlib.closing(_connect_existing(home.store)))
        version = _check(connection, home.store, len(steps), home.store.stat().st_size <= CHECKED_AT_OPEN_BYTES)
        for pragma in "journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "journal_size_limit=8000000":
            connection.execute(f"PRAGMA {pragma}")
        if version < len(steps):
            home.backups.mkdir(0o700, exist_ok=True)
            with contextlib.closing(connect(home.backups / f"before-format-{len(steps)}.db")) as backup:
                connection.backup(backup)
            _migrate(connection, steps, version)
        for pragma in "foreign_keys=ON", "secure_delete=ON", "temp_store=MEMORY", "busy_timeout=20":
            connection.execute(f"PRAGMA {pragma}")
        on_failure.pop_all()
        return connection


def check_file(file: Path) -> None:
    """Reads every page, and raises unless it is a sound store that this version can open.

    This process must not have the file open: closing it here would drop SQLite's locks.
    """
    with coded(file):
        # SQLite's check walks the file backwards, which from a cold disk is ten times slower than reading it through.
        with file.open("rb") as stream:
            while stream.read(2**20):
                pass
        with contextlib.closing(_connect_existing(file)) as connection:
            _check(connection, file, len(_steps(MIGRATIONS)), every_page=True)


@contextlib.contextmanager
def coded(file: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise storage_error(error, file) or error from error
    except OSError as error:
        raise ApiError(Code.STORAGE_FAILED, f"{error.filename or file}: {error.strerror}") from error


def _steps(migrations: Path) -> list[Path]:
    return sorted(migrations.glob("[0-9]*"))


def _connect_existing(file: Path) -> sqlite3.Connection:
    if file.stat().st_size == 0:  # SQLite would take it for a new store, and delete its log.
        raise ApiError(Code.STORE_DAMAGED, f"{file}: the file is empty")
    return connect(file)


def _check(connection: sqlite3.Connection, file: Path, newest: int, every_page: bool) -> int:
    """Returns the store's format number."""
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise ApiError(Code.STORE_DAMAGED, f"{file}: not a KiroCrew store")
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > newest:
        raise ApiError(Code.STORE_TOO_NEW, f"{file}: format {version}, and this version reads up to {newest}")
    if every_page and (finding := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise ApiError(Code.STORE_DAMAGED, f"{file}: {finding}")
    return version


def _create(file: Path, steps: list[Path]) -> None:
    """Builds the store under another name, so that a file with the real name is always a whole store."""
    draft = file.with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    with contextlib.closing(connect(draft)) as connection:
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        _migrate(connection, steps, 0)
    draft.rename(file)


def _migrate(connection: sqlite3.Connection, steps: list[Path], version: int) -> None:
    script = "\n".join(file.read_text("utf-8") for step in steps[version:] for file in sorted(step.glob("*.sql")))
    connection.executescript(f"BEGIN;\n{script}\nPRAGMA user_version = {len(steps)};\nCOMMIT;")

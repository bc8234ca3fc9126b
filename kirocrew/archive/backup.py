"""A backup is a copy of the store that also holds config.toml. Restoring one keeps what it replaces."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kirocrew.archive.codes import ArchiveCode
from kirocrew.errors import ApiError, Code
from kirocrew.home import Home, sync, write_private
from kirocrew.store import files

_SETTLE = """
-- Whatever was working when the backup was made may have been stopped since.
UPDATE slots SET stopped = 1
    WHERE id IN (SELECT slot_id FROM turns WHERE ending IS NULL UNION SELECT slot_id FROM armed_resumes);
UPDATE turns SET stopping = 1 WHERE ending IS NULL;
DELETE FROM armed_resumes;
-- Messages that came or went in a channel since must not be run or posted again.
DELETE FROM channel_progress;
DELETE FROM channel_pairings;
UPDATE channel_outbox SET waiting_since = NULL, streaming = 0, text = '' WHERE waiting_since IS NOT NULL;
-- The agents' own sessions know what was said since.
UPDATE slots SET agent_session = NULL, known_row = 0, session_cost = 0;
DROP TABLE IF EXISTS backup_config;
"""

_KEEP_REVOCATIONS = """
BEGIN;
DELETE FROM tokens WHERE hash NOT IN (SELECT hash FROM replaced.tokens)
    AND id <= (SELECT seq FROM replaced.sqlite_sequence WHERE name = 'tokens');
UPDATE apps SET secret_hash = now.secret_hash, enabled = now.enabled, manifest = now.manifest
    FROM replaced.apps AS now WHERE now.name = apps.name;
UPDATE apps SET enabled = 0 WHERE name NOT IN (SELECT name FROM replaced.apps);
COMMIT;
"""


def back_up(home: Home, target: Path) -> None:
    """Only reads the store, and from one moment, so the gateway may be running."""
    if not home.store.exists():
        raise ApiError(ArchiveCode.NO_STORE, str(home.path))
    if target.exists():
        raise ApiError(ArchiveCode.FILE_EXISTS, str(target))
    with files.coded(home.store), _draft_in(target.parent) as draft:
        with (
            contextlib.closing(files.open_reader(home.store)) as store,
            contextlib.closing(files.connect(draft)) as copy,
        ):
            store.backup(copy)
            copy.executescript(
                "PRAGMA journal_mode = DELETE; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                "DELETE FROM slots WHERE erased OR memory_mode = 'temporary'; CREATE TABLE backup_config (text BLOB)"
            )
            if home.config.exists():
                copy.execute("INSERT INTO backup_config VALUES (?)", [home.config.read_bytes()])
        files.check_file(draft)
        sync(draft)
        draft.rename(target)
        sync(target.parent)


def restore(home: Home, backup: Path, stamp: str) -> Path:
    """Returns the folder that now holds what was replaced."""
    home.create()
    with files.lock(home), files.coded(home.store), _draft_in(home.path) as draft:
        shutil.copyfile(backup, draft)
        try:
            files.check_file(draft)
        except ApiError as error:
            code = ArchiveCode.NOT_A_BACKUP if error.code is Code.STORE_DAMAGED else error.code
            raise ApiError(code, error.detail.replace(str(draft), str(backup))) from error
        config = _settle(draft, home)
        sync(draft)

        home.backups.mkdir(0o700, exist_ok=True)
        kept = Path(tempfile.mkdtemp(prefix=f"replaced-{stamp}-", dir=home.backups))
        for path in *home.path.glob(f"{home.store.name}*"), home.agents, home.search:
            if path.exists():
                path.rename(kept / path.name)
        draft.rename(home.store)
        if config is not None:
            if home.config.exists():
                shutil.copy2(home.config, kept)
            write_private(home.config, config.decode(errors="replace"))
        sync(home.path)
        return kept


def _settle(draft: Path, home: Home) -> bytes | None:
    """Makes the copy safe to start from, and returns the config.toml that it held."""
    with contextlib.closing(files.connect(draft)) as copy:
        # The copy that is made before a migration has no settings.
        has_config = copy.execute("SELECT 1 FROM sqlite_schema WHERE name = 'backup_config'").fetchall()
        configs = copy.execute("SELECT text FROM backup_config").fetchall() if has_config else []
        copy.executescript(f"PRAGMA journal_mode = DELETE; {_SETTLE}")
        if home.store.exists() and home.store.stat().st_size:
            with contextlib.suppress(sqlite3.DatabaseError):  # A damaged store cannot say what has been revoked.
                copy.execute("ATTACH ? AS replaced", [str(home.store)])
                copy.executescript(_KEEP_REVOCATIONS)
        return configs[0][0] if configs else None


@contextlib.contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=".kirocrew-")
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        for suffix in "", "-wal", "-shm", "-journal":
            Path(name + suffix).unlink(missing_ok=True)

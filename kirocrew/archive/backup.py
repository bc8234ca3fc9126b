"""A backup is a copy of the store that also holds config.toml."""

import contextlib
import tempfile
from pathlib import Path

from kirocrew.errors import ApiError, Code
from kirocrew.home import Home, sync
from kirocrew.store import files

_PREPARE = """
PRAGMA journal_mode = DELETE;
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
DELETE FROM slots WHERE erased OR memory_mode = 'temporary';
UPDATE first_answers SET answer = NULL WHERE slot_id IS NOT NULL AND slot_id NOT IN (SELECT id FROM slots);
CREATE TABLE backup_config (text BLOB);
"""


def back_up(home: Home, target: Path) -> None:
    """Only reads the store, and from one moment, so the gateway may be running."""
    if not home.store.exists():
        raise ApiError(Code.NO_STORE, str(home.path))
    if target.exists():
        raise ApiError(Code.FILE_EXISTS, str(target))
    target.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".kirocrew-", dir=target.parent) as folder, files.coded(home.store):
        draft = Path(folder, "backup")
        draft.touch(0o600)
        with (
            contextlib.closing(files.open_reader(home.store)) as store,
            contextlib.closing(files.connect(draft)) as copy,
        ):
            store.backup(copy)
            copy.executescript(_PREPARE)
            if home.config.exists():
                copy.execute("INSERT INTO backup_config VALUES (?)", [home.config.read_bytes()])
        files.check_file(draft)
        sync(draft)
        draft.rename(target)
        sync(target.parent)

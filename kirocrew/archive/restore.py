"""Brings a backup back: checked and made safe in a folder of its own first, and keeping what it replaces."""

import asyncio
import contextlib
import shutil
import tempfile
from pathlib import Path

from kirocrew import config
from kirocrew.archive import revocations
from kirocrew.clock import Clock
from kirocrew.errors import ApiError, Code
from kirocrew.events import Events
from kirocrew.home import Home, sync, write_private
from kirocrew.settings import Settings
from kirocrew.store import Store, Tx, files

_FORGET = (
    # Messages that came or went in a channel since must not be run or posted again.
    "DELETE FROM channel_progress",
    "DELETE FROM channel_pairings",
    "UPDATE channel_outbox SET waiting_since = NULL, streaming = 0, text = '' WHERE waiting_since IS NOT NULL",
    # The agents' own sessions know what was said since.
    "UPDATE slots SET agent_session = NULL, known_row = 0, session_cost = 0",
)


def restore(home: Home, backup: Path, stamp: str) -> tuple[Path, list[str]]:
    """Returns the folder that now holds what was replaced, and a line on each thing that is not as it was backed up."""
    home.create()
    with (
        files.lock(home),
        files.coded(home.store),
        tempfile.TemporaryDirectory(prefix=".restore-", dir=home.path) as folder,
    ):
        draft = Home(Path(folder))
        _copy_checked(backup, draft)
        changes, settings = asyncio.run(_settle(draft, revocations.Present(home.store)))
        if settings is not None:
            draft.config.write_bytes(settings)
            changes += _settle_settings(draft, home)
        sync(draft.store)

        home.backups.mkdir(0o700, exist_ok=True)
        kept = Path(tempfile.mkdtemp(prefix=f"replaced-{stamp}-", dir=home.backups))
        # The settings go first: on a full disk, that is the step that fails.
        if draft.config.exists():
            if home.config.exists():
                shutil.copy2(home.config, kept)
            write_private(home.config, draft.config.read_bytes().decode())
        for path in *home.path.glob(f"{home.store.name}*"), home.agents, home.search:
            if path.exists():
                path.rename(kept / path.name)
        draft.store.rename(home.store)
        sync(kept)
        sync(home.path)
        return kept, changes


def _copy_checked(backup: Path, draft: Home) -> None:
    draft.store.touch(0o600)
    shutil.copyfile(backup, draft.store)
    with contextlib.suppress(FileNotFoundError):  # A store that was copied by hand has its newest changes there.
        shutil.copyfile(f"{backup}-wal", f"{draft.store}-wal")
    try:
        files.check_file(draft.store)
    except ApiError as error:
        code = Code.NOT_A_BACKUP if error.code is Code.STORE_DAMAGED else error.code
        raise ApiError(code, error.detail.replace(str(draft.store), str(backup))) from error


async def _settle(draft: Home, present: revocations.Present) -> tuple[list[str], bytes | None]:
    """Opening the copy as a store migrates it, so the rules that follow need know only this version's tables."""
    events = Events()
    revocations.attach(events)
    store = Store(draft, config.Config(draft.config), Clock(), events)
    try:
        changes = await store.run(revocations.apply, present)
        return changes, await store.run(_forget_and_take_settings)
    finally:
        await store.close()


def _forget_and_take_settings(tx: Tx) -> bytes | None:
    for statement in _FORGET:
        tx.run(statement)
    tx.run("CREATE TABLE IF NOT EXISTS backup_config (text BLOB)")  # The copy made before a migration has none.
    settings: bytes | None = tx.value("SELECT text FROM backup_config")
    tx.run("DROP TABLE backup_config")
    return settings


def _settle_settings(draft: Home, home: Home) -> list[str]:
    try:
        backed_up = config.load(draft.config)
    except ApiError as error:
        draft.config.unlink()
        return [f"config.toml stays as it is: the backup's has a mistake{error.detail.removeprefix(str(draft.config))}"]
    try:
        present = config.load(home.config)
    except ApiError:
        present = Settings()
    withdrawn = revocations.in_settings(backed_up, present)
    config.save(draft.config, withdrawn)
    return [f"Settings that keep to what is allowed now: {', '.join(withdrawn)}"] if withdrawn else []

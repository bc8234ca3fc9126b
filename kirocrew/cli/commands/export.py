"""`kirocrew export`: chats as files."""

import contextlib
import os
from pathlib import Path

import click

from kirocrew.archive import export, exported
from kirocrew.cli import output
from kirocrew.errors import ApiError, Code
from kirocrew.home import Home
from kirocrew.store import Db, files


@click.command("export")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="kirocrew-export")
@click.option("-c", "--chat", "chats", multiple=True, help="Only this chat. May be repeated.")
@click.option("--format", "form", type=click.Choice(["jsonl", "md"]), default="jsonl", show_default=True)
@click.option("--force", is_flag=True, help="Replace files that are there.")
def command(folder: Path, chats: tuple[str, ...], form: exported.Format, force: bool) -> None:
    """Write one file for each chat, open or closed, into FOLDER (default: kirocrew-export).

    JSON Lines can be imported again; Markdown is for reading. Incognito and temporary chats are left out.
    """
    store = Home.from_environment().store
    if not store.exists():
        raise ApiError(Code.NO_STORE, str(store.parent))
    with files.coded(store), contextlib.closing(files.open_reader(store)) as connection:
        db = Db(connection)
        found = exported.by_key(db)
        if missing := [key for key in chats if key not in found]:
            raise ApiError(Code.SLOT_NOT_FOUND, ", ".join(missing))
        targets = {folder / exported.file_name(key, form): found[key] for key in chats or found}
        if not force and (there := next(filter(Path.exists, targets), None)):
            raise ApiError(Code.FILE_EXISTS, f"{there}; or use --force")
        os.umask(0o077)
        folder.mkdir(parents=True, exist_ok=True)
        with output.progress("Exporting", len(targets)) as bar:
            for file, chat in targets.items():
                with (draft := file.with_suffix(".part")).open("wb") as stream:
                    stream.writelines(export.text(db, chat, form))
                draft.replace(file)
                bar.update(1)
    click.echo(f"Exported {output.counted(len(targets), 'chat')} to {folder}.")

"""`kirocrew import`: chats from files."""

import sys
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import click

from kirocrew.archive import chat_files
from kirocrew.cli import connection, output
from kirocrew.errors import ApiError, Code


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@output.json_option
def command(paths: tuple[Path, ...], as_json: bool) -> None:
    """Import JSON Lines transcripts, from files, folders or ZIP archives. Importing twice adds nothing.

    A line that cannot be read is reported by its number, and the rest is kept. Exits with 1 if a file gave nothing.
    """
    paths = tuple(_unpacked(path) if path.suffix.lower() == ".zip" else path for path in paths)
    chats = {tuple(files): sum(file.stat().st_size for file in files) for files in chat_files.grouped(paths)}
    if not chats:
        raise click.ClickException("There is no .jsonl file there.")
    results, complaints = [], []
    with connection.connect(even_if_stopped=True) as gateway, output.progress("Importing", sum(chats.values())) as bar:
        for files, size in chats.items():
            try:
                result = gateway.call("POST", "/api/import", {"paths": [str(file) for file in files]})
            except connection.Refused as refusal:
                complaints.append(f"{files[-1]}: {refusal.message}")
            else:
                results.append(result)
                complaints += _complaints(files[-1], result)
            bar.update(size)
    for complaint in complaints:
        click.echo(output.inert(complaint), err=True)
    imported = [result for result in results if result["key"]]
    if as_json:
        output.print_json(results)
    else:
        added, there, unreadable = (
            sum(each[name] for each in results) for name in ("added", "already_there", "unreadable")
        )
        click.echo(
            f"{output.counted(len(imported), 'chat')}: {output.counted(added, 'row')} added, {there:,} already there,"
            f" {output.counted(unreadable, 'line')} unreadable."
        )
    sys.exit(int(len(imported) < len(chats)))


def _unpacked(file: Path) -> Path:
    """A folder that lasts as long as the command."""
    folder = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()), file.name)
    try:
        with zipfile.ZipFile(file) as archive:
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:  # The last is for a password.
        raise ApiError(Code.FILE_UNREADABLE, f"{file}: {error}") from error
    return folder


def _complaints(file: Path, result: dict[str, Any]) -> list[str]:
    found = [f"{each['file']}, line {each['line']}: {each['reason']}" for each in result["problems"]]
    if result["unreadable"] > len(found):
        found.append(f"{file}: {result['unreadable'] - len(found):,} more lines could not be read.")
    if result["key"] is None:
        found.append(f"{file}: It holds no chat.")
    elif result["added"] and result["key"] != (wanted := chat_files.key_of(file)):
        found.append(f"{file}: It is the chat {result['key']}, not {wanted}.")
    return found

"""A program, `download STORE FORMAT [CHAT]`, that writes one chat's file, or a ZIP archive of all, to stdout."""

import contextlib
import sys
import time
import zipfile
from pathlib import Path
from typing import BinaryIO, cast

from kirocrew.archive import export, exported
from kirocrew.archive.exported import Format
from kirocrew.store import Db, files

_FIRST_ZIP_DATE = 1980, 1, 1, 0, 0, 0


def write_all(db: Db, form: Format, output: BinaryIO) -> None:
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for key, chat in exported.by_key(db).items():
            with archive.open(exported.file_name(key, form), "w", force_zip64=True) as file:
                file.writelines(export.text(db, chat, form))
            # Set afterwards, in the archive's directory: an entry that is opened with a date takes no `compresslevel`.
            archive.infolist()[-1].date_time = max(time.localtime(chat.active_at)[:6], _FIRST_ZIP_DATE)


def main(store: str, form: str, chat_id: str = "") -> None:
    with contextlib.closing(files.open_reader(Path(store))) as connection:
        db, output = Db(connection), sys.stdout.buffer
        if not chat_id:
            write_all(db, cast(Format, form), output)
        elif chat := exported.by_id(db, chat_id):
            output.writelines(export.text(db, chat, cast(Format, form)))
        else:
            sys.exit("The chat has just been erased.")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Finds the files of each chat among files and folders."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_ARCHIVED = re.compile(r"(.+)__(\d{8}-\d{6}.*)")


def key_of(file: Path) -> str:
    return re.sub("(?i)^dashboard_(?=.)", "", _stem(file))


def grouped(paths: Iterable[Path]) -> list[list[Path]]:
    """For each chat its archives, the oldest first, and then its own file."""
    chats: defaultdict[Path, set[Path]] = defaultdict(set)
    archives: dict[Path, dict[str, list[Path]]] = {}
    for path in map(Path.resolve, paths):
        for file in filter(_is_transcript, path.rglob("*")) if path.is_dir() else [path]:
            folder = file.parent.parent if _is_archive(file) else file.parent
            if folder not in archives:
                archives[folder] = defaultdict(list)
                for archive in filter(_is_archive, filter(_is_transcript, folder.glob("archive/*"))):
                    archives[folder][_stem(archive)].append(archive)
            chats[folder / _stem(file)] |= {file, *archives[folder][_stem(file)]}
    return [sorted(files, key=lambda file: (not _is_archive(file), file.name)) for _, files in sorted(chats.items())]


def _is_transcript(file: Path) -> bool:
    return file.suffix.lower() == ".jsonl" and not file.name.startswith("._") and file.is_file()


def _is_archive(file: Path) -> bool:
    return file.parent.name == "archive" and bool(_ARCHIVED.fullmatch(file.stem))


def _stem(file: Path) -> str:
    return _ARCHIVED.sub(r"\1", file.stem) if _is_archive(file) else file.stem

"""The files under website/ that a browser fetches, compressed once and named by a hash of them all."""

import functools
import gzip
import hashlib
from pathlib import Path
from typing import NamedTuple

import kirocrew

WEBSITE = Path(kirocrew.__file__).parent / "website"

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Asset(NamedTuple):
    content_type: str
    plain: bytes
    gzipped: bytes


@functools.cache
def by_path() -> dict[str, Asset]:
    files = {path: path.read_bytes() for path in sorted(WEBSITE.rglob("*")) if path.suffix in _TYPES}
    return {
        path.relative_to(WEBSITE).as_posix(): Asset(_TYPES[path.suffix], data, gzip.compress(data, mtime=0))
        for path, data in files.items()
    }


@functools.cache
def version() -> str:
    return hashlib.sha256(b"".join(asset.plain for asset in by_path().values())).hexdigest()[:12]


def url(path: str) -> str:
    return f"/static/{version()}/{path}"

"""The data folder: where each thing lives in it, and how a file there is written."""

import os
import tempfile
from pathlib import Path

from kirocrew.errors import ApiError, Code


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.config = self.path / "config.toml"
        self.store = self.path / "kirocrew.db"
        self.lock = self.path / "gateway.lock"
        self.address = self.path / "gateway.json"
        self.log = self.path / "gateway.log"
        self.secrets = self.path / "secrets"
        self.backups = self.path / "backups"
        self.search = self.path / "search"
        self.agents = self.path / "agents"
        # Beside the data folder, not in it: an agent's tools are kept out of the data folder.
        self.workspaces = self.path.with_name(self.path.name.lstrip(".") + "-workspace")

    @classmethod
    def from_environment(cls) -> "Home":
        try:
            return cls(Path(os.environ.get("KIROCREW_HOME") or "~/.kirocrew"))
        except RuntimeError as error:  # A `~name` that is no user's.
            raise ApiError(Code.FILE_UNUSABLE, f"KIROCREW_HOME: {error}") from error

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self.path.chmod(0o700)

    def holds(self, path: Path) -> bool:
        return path.expanduser().resolve().is_relative_to(self.path)

    def secret(self, name: str) -> str | None:
        file = self.secrets / name
        return file.read_text("utf-8-sig").strip() if file.exists() else None

    def save_secret(self, name: str, value: str) -> None:
        write_private(self.secrets / name, value)


def write_private(file: Path, text: str) -> None:
    """Replaces the file with one of mode 0600. After a crash it holds the old text or the new, never a part."""
    try:
        _replace(file.resolve(), text.encode())
    except OSError as error:
        raise ApiError(Code.STORAGE_FAILED, f"{file}: {error.strerror}") from error


def _replace(file: Path, data: bytes) -> None:
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(descriptor)
        Path(draft).replace(file)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync(file.parent)


def sync(path: Path) -> None:
    """Puts a file's bytes, or a folder's names, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

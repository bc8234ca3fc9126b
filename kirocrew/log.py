"""The gateway's log: structlog lines on stderr and in a rotated file."""

import functools
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from kirocrew.redaction import redact

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger

MAX_FILE_BYTES = 5_000_000


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def start(file: Path) -> None:
    """Sends our lines, and the warnings of the libraries we use, to stderr and to the file."""
    from logging.handlers import RotatingFileHandler

    handlers = logging.StreamHandler(), RotatingFileHandler(file, "a", MAX_FILE_BYTES, 1, "utf-8", delay=True)
    for handler in handlers:
        handler.setFormatter(_Redacting())
    logging.raiseExceptions = False  # On a full disk the file takes no line. stderr still has it.
    logging.basicConfig(handlers=handlers, level=logging.WARNING)
    logging.getLogger("kirocrew").setLevel(logging.INFO)


@functools.cache
def log() -> "BoundLogger":
    # Imported by the first line logged: it would add a fifth to the time to the first answered request.
    import structlog

    return structlog.stdlib.BoundLogger(
        logging.getLogger("kirocrew"),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"], bool_as_flag=False),
        ],
        context={},
    )

"""Takes credentials, and URLs that carry data out, from text before it is stored or shown."""

from kirocrew.redaction.rule import CREDENTIAL
from kirocrew.redaction.stream import StreamRedactor
from kirocrew.redaction.urls import LONGEST_URL, SUSPICIOUS_URL
from kirocrew.redaction.whole import redact

__all__ = ["CREDENTIAL", "LONGEST_URL", "SUSPICIOUS_URL", "StreamRedactor", "redact"]

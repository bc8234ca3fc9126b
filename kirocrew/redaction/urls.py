"""The rule for URLs that carry data or a credential out."""

import re
from urllib.parse import unquote

from kirocrew.redaction.credentials import CREDENTIALS, NO_STAND_IN
from kirocrew.redaction.rule import (
    WORD_START,
    Rule,
    beginnings,
    compiled,
    if_it_holds,
    one_of,
)

SUSPICIOUS_URL = "[REDACTED: suspicious URL]"
LONGEST_URL = 4096

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_URL_PARTS = r"[^/]*//([^/?#]*)([^?#]*)([^#]*)(.*)"
_CREDENTIAL_IN_URL = (
    r"(?i)[?&#](?:(?:access|refresh|id|auth|api|private|client)[_-]?(?:token|key|secret)|token|secret|sig|signature)="
    rf"{NO_STAND_IN}(?=[\w.~+/-]{{0,64}}?\d)(?:[\w.~+/]{{16}}|{_UUID})"
    r"|//hooks\.slack\.com/\w{1,20}/\w{1,20}/\w{1,20}/(?!x{20})\w{20}|/api/webhooks/\d{17,20}/[\w-]{40}"
)
_NEEDLESS_ESCAPES = r"(?i)(?:%[2-7][0-9a-f]){24}"
_GOOGLE_FILES = ("docs.google.com", "drive.google.com", "colab.research.google.com")
_CLICK_ID = r"[?&](?:fbclid|gclid|srsltid)=[\w-]{1,200}"
_HASH_OR_UUID = r"(?<![A-Za-z0-9])(?:[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32}|" + _UUID + ")(?![a-z0-9])"
_WORDS = (
    r"(?<![A-Za-z0-9])(?:(?:[A-Z]{1,20}|[a-z0-9]{1,12}|\d{1,20})(?![A-Za-z0-9])|[a-z]{3,24}(?![a-z]))"
    r"|[A-Z][a-z]{3,24}(?![a-z])|[_+/-]"
)


def _holds_blob(text: str, length: int, alphabet: str = r"[\w+/-]") -> bool:
    """Whether some stretch of this length is encoded data: mostly not words, numbers, hashes or UUIDs."""
    stretches = compiled(f"{alphabet}{{{length},}}").findall(compiled(_HASH_OR_UUID).sub(" ", text))
    return any(len(compiled(_WORDS).sub("", stretch)) > len(stretch) / 2 for stretch in stretches)


def _carries_data(url: str) -> bool:
    plain = unquote(url)
    if compiled(_NEEDLESS_ESCAPES).search(url) or compiled(_CREDENTIAL_IN_URL).search(plain):
        return True
    if any(rule.matches(form) for form in {url, plain} for rule in CREDENTIALS):
        return True
    host, path, query, fragment = map(unquote, compiled(_URL_PARTS).findall(url)[0])
    if host in _GOOGLE_FILES:
        path, query = "", compiled(r"[?&]id=[\w-]+").sub("", query)
    # Paths and anchors name things by long ids far more often than hosts and queries do.
    return _holds_blob(host + compiled(_CLICK_ID).sub("", query), 40) or _holds_blob(path + fragment, 64, r"[\w+-]")


def _replace_url(match: re.Match[str]) -> str:
    found = match[0]
    punctuation = found[-8:][len(found[-8:].rstrip(".,;:!?)]*")) :]
    return SUSPICIOUS_URL + punctuation if len(found) > LONGEST_URL or _carries_data(found) else found


_SCHEMES = ("http://", "https://", "ftp://", "ws://", "wss://")
URL = Rule(
    if_it_holds("://"),
    # Letters of any script belong to it. "](" does not: there a Markdown link's text ends and its target starts.
    secret=rf"(?=[hfwHFW]){WORD_START}(?i:{one_of(_SCHEMES)})(?:(?u:[\w!#-&(-/:;=?@\[^{{|}}~])++|\](?!\())+",
    opening=rf"{WORD_START}(?i:{beginnings(*_SCHEMES)})",
    replace=_replace_url,
)

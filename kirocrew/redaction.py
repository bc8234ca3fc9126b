"""Takes credentials, and URLs that carry data out, from text before it is stored or shown.

Text passes through the rules in turn. A stream passes through the same rules, each of which holds back the end of
the text while more of it could change the verdict, so how a text is cut into chunks never changes the result.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

CREDENTIAL = "[REDACTED: credential]"
SUSPICIOUS_URL = "[REDACTED: suspicious URL]"

LONGEST_URL = 4096
SHORTEST_KNOWN = 8  # A shorter configured key is a stand-in, such as "none", and would match ordinary words.
_REACH = 1200  # No rule's `opening`, `more` or look behind spans more than this.


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII | re.DOTALL)


def _one_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, words))})"


def _after(*labels: str) -> str:
    return f"(?i:{'|'.join(f'(?<={re.escape(label)})' for label in labels)})"


def _beginnings(*words: str) -> str:
    return "|".join(sorted({re.escape(word[:end]) for word in words for end in range(1, len(word) + 1)}))


# Where a rule is worth trying. These run at C speed, so plain text never meets a regular expression.

_Spans = Iterable[tuple[int, int]]
_TOKEN_MASK = bytes(chr(byte).isalnum() or chr(byte) in "_.-" for byte in range(256))


def _if_it_holds(*hints: str) -> Callable[[str, int], _Spans]:
    def places(text: str, start: int) -> _Spans:
        lowered = text.lower()
        for hint in hints:
            if hint in lowered:
                return ((start, len(text)),)
        return ()

    return places


def _long_words(text: str, start: int) -> _Spans:
    mask = text.encode("ascii", "replace").translate(_TOKEN_MASK) + b"\0"
    while (found := mask.find(b"\1" * 20, start)) >= 0:
        start = mask.find(b"\0", found)
        yield found, start


class _Rule(NamedTuple):
    places: Callable[[str, int], _Spans]
    secret: str
    opening: str
    """The end of a text that more text could turn into a match."""
    more: str = ""
    """What can lie between a match and the end of the text while more text could still lengthen the match."""
    replace: Callable[[re.Match[str]], str] = lambda match: match.groupdict().get("keep", "") + CREDENTIAL

    def matches(self, text: str, start: int = 0) -> list[re.Match[str]]:
        found: list[re.Match[str]] = []
        for span in self.places(text, start):
            found += _compiled(self.secret).finditer(text, *span)
        return found

    def apply(self, text: str, start: int = 0) -> str:
        pieces: list[str] = []
        for match in self.matches(text, start):
            pieces += text[start : match.start()], self.replace(match)
            start = match.end()
        return "".join((*pieces, text[start:])) if pieces else text[start:]


# Credentials

# Not inside a word. The letter that ends "\n", "%3D" or a terminal's colour code is no part of one.
_WORD_START = r"(?<![A-Za-z0-9](?<!\\[nrt])(?<!%[0-9A-Fa-f]{2})(?<![0-9\[]m))"
# Names such as sk-learn-compatible-estimators have neither a digit nor a capital after a small letter.
_RANDOM = r"(?=[\w.~+/-]{0,64}?(?:\d|[a-z][A-Z]))"
# What code and manuals write where a password goes.
_NO_STAND_IN = (
    r"(?![{<\[]|\$[{(]|[$%][A-Z_]{3}|%[(s]|\*\*|\.\.\."
    r"|\$?(?i:(?:your|my|db)?_?(?:password|passwd|pass|pwd|secret|token|x{1,12}))(?![\w!#$%*+=^~-]))"
)

_TOKEN_FORMATS = {
    "AKIA ASIA": r"[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    "ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_": r"[A-Za-z0-9]{30}",  # GitHub, npm, Hugging Face
    "github_pat_ glpat- GOCSPX- ya29.": _RANDOM + r"[\w-]{20}",  # GitHub, GitLab, Google
    "AIza": r"[\w-]{35}",  # Google
    "xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-": r"\d[\w-]{14}",  # Slack
    "MT MD Mj Mz NT ND Nj Nz OT OD": r"[\w-]{21,26}\.[\w-]{6}\." + _RANDOM + r"[\w-]{27}",  # Discord
    "sk-": _RANDOM + r"[\w-]{20}",  # OpenAI, Anthropic, OpenRouter
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_": r"[A-Za-z0-9]{16}",  # Stripe
    "pypi-AgE": r"[\w-]{50}",
    "eyJ": r"(?<![_-]eyJ)[\w-]{8,1000}+\.ey[\w-]{8,}+(?:\.[\w-]++)*",  # JWT
    "kc_": r"(?![a-z_]{43})[\w-]{43}",  # Our own
}
_PREFIXES = " ".join(_TOKEN_FORMATS).split()

_TOKEN = _Rule(
    _long_words,
    secret=_WORD_START
    + f"(?:{'|'.join(_one_of(prefixes.split()) + rest for prefixes, rest in _TOKEN_FORMATS.items())})"
    + r"[\w-]*+",
    opening=_WORD_START + rf"(?:{_beginnings(*_PREFIXES)}|{_one_of(_PREFIXES)}[\w.~+/-]{{0,1100}}+)",
    more=r"\.?",
)

_KEY_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_IN_KEY = r"(?:(?!-----[BE]|\[REDACTED).)"
_BASE64 = "[A-Za-z0-9+/=]"
_PRIVATE_KEY = _Rule(
    _if_it_holds("-----begin "),
    # Quotes, line numbers or a diff's signs can stand between its lines, and its end can be cut off.
    secret=rf"-----BEGIN {_KEY_LABEL}{_IN_KEY}{{0,120}}?{_BASE64}{{40,}}+(?:{_IN_KEY}{{1,40}}?{_BASE64}{{16,}}+)*"
    rf"(?:{_IN_KEY}{{0,100}}?-----END {_KEY_LABEL})?",
    opening=rf"{_beginnings('-----BEGIN ')}|-----BEGIN (?:[A-Z0-9 -]{{0,50}}|{_KEY_LABEL}{_IN_KEY}{{0,160}})",
    more=r"(?<!-----).{0,160}",
)

_AFTER_BEARER = _after("bearer ")
_BEARER = _Rule(
    _if_it_holds("bearer "),
    secret=_AFTER_BEARER + _RANDOM + r"(?=[\w.~+/=-]{16})[\w~+/=-]++(?:\.[\w~+/=-]++)*",
    opening=_AFTER_BEARER + r"[\w.~+/=-]{1,70}",
    more=r"\.?",
)

_AWS_NAMES = ("secret_access_key", "secretaccesskey", "session_token", "sessiontoken")
_AFTER_AWS_NAME = _after(*_AWS_NAMES)
_AWS_SECRET = _Rule(
    _if_it_holds(*_AWS_NAMES),
    secret=rf"""(?=[\\"' :=]){_AFTER_AWS_NAME}(?P<keep>[\\"' :=]{{1,12}}+){_BASE64}{{40,}}+""",
    opening=rf"""{_AFTER_AWS_NAME}[\\"' :=]{{1,12}}+{_BASE64}{{0,40}}""",
)

_ENDS_USERINFO = r"""\s/"'`<>\[\]"""
_IN_USERINFO = f"[^{_ENDS_USERINFO}]"
_USERINFO_PASSWORD = _Rule(
    _if_it_holds("://"),
    secret=rf"(?P<keep>/(?<=://)[^:{_ENDS_USERINFO}]{{0,128}}+:){_NO_STAND_IN}{_IN_USERINFO}{{1,1000}}(?=@)",
    opening=rf"/(?<=://){_IN_USERINFO}{{0,1140}}+",
)

_AFTER_PASSWORD = _after(";password=", "?password=", "&password=", ";pwd=", ";accountkey=")
_IN_PASSWORD = r"""[^\s;&"'`<>\[\]]"""
_PASSWORD_FIELD = _Rule(
    _if_it_holds("password=", ";pwd=", ";accountkey="),
    secret=rf"(?<==){_AFTER_PASSWORD}{_NO_STAND_IN}{_IN_PASSWORD}++",
    opening=rf"{_AFTER_PASSWORD}{_IN_PASSWORD}{{1,20}}",
)

_CREDENTIALS = (_USERINFO_PASSWORD, _PASSWORD_FIELD, _BEARER, _AWS_SECRET, _TOKEN)


# URLs

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_URL_PARTS = r"[^/]*//([^/?#]*)([^?#]*)([^#]*)(.*)"
_CREDENTIAL_IN_URL = (
    r"(?i)[?&#](?:(?:access|refresh|id|auth|api|private|client)[_-]?(?:token|key|secret)|token|secret|sig|signature)="
    rf"{_NO_STAND_IN}(?=[\w.~+/-]{{0,64}}?\d)(?:[\w.~+/]{{16}}|{_UUID})"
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
    stretches = _compiled(f"{alphabet}{{{length},}}").findall(_compiled(_HASH_OR_UUID).sub(" ", text))
    return any(len(_compiled(_WORDS).sub("", stretch)) > len(stretch) / 2 for stretch in stretches)


def _carries_data(url: str) -> bool:
    plain = unquote(url)
    if _compiled(_NEEDLESS_ESCAPES).search(url) or _compiled(_CREDENTIAL_IN_URL).search(plain):
        return True
    if any(rule.matches(form) for form in {url, plain} for rule in _CREDENTIALS):
        return True
    host, path, query, fragment = map(unquote, _compiled(_URL_PARTS).findall(url)[0])
    if host in _GOOGLE_FILES:
        path, query = "", _compiled(r"[?&]id=[\w-]+").sub("", query)
    # Paths and anchors name things by long ids far more often than hosts and queries do.
    return _holds_blob(host + _compiled(_CLICK_ID).sub("", query), 40) or _holds_blob(path + fragment, 64, r"[\w+-]")


def _replace_url(match: re.Match[str]) -> str:
    found = match[0]
    punctuation = found[-8:][len(found[-8:].rstrip(".,;:!?)]*")) :]
    return SUSPICIOUS_URL + punctuation if len(found) > LONGEST_URL or _carries_data(found) else found


_SCHEMES = ("http://", "https://", "ftp://", "ws://", "wss://")
_URL = _Rule(
    _if_it_holds("://"),
    # Letters of any script belong to it. "](" does not: there a Markdown link's text ends and its target starts.
    secret=rf"(?=[hfwHFW]){_WORD_START}(?i:{_one_of(_SCHEMES)})(?:(?u:[\w!#-&(-/:;=?@\[^{{|}}~])++|\](?!\())+",
    opening=rf"{_WORD_START}(?i:{_beginnings(*_SCHEMES)})",
    replace=_replace_url,
)

# A private key goes first because it spans words: a URL that ran into its first one would hide the rest.
_RULES = (_PRIVATE_KEY, _URL, *_CREDENTIALS)


def _usable(known: Iterable[str]) -> list[str]:
    return sorted({secret for secret in known if len(secret) >= SHORTEST_KNOWN}, key=lambda s: (-len(s), s))


def redact(text: str, known: Iterable[str] = ()) -> str:
    """`known` holds exact secrets to take out too, such as a configured key of no known format."""
    for secret in _usable(known) if known else ():
        text = text.replace(secret, CREDENTIAL)
    for rule in _RULES if text else ():
        text = rule.apply(text)
    return text


class _KnownStream:
    def __init__(self, secret: str) -> None:
        self._secret = secret
        self._held = ""

    def feed(self, chunk: str) -> str:
        *before, rest = (self._held + chunk).split(self._secret)
        cut = rest.find(self._secret[0], max(0, len(rest) - len(self._secret)))
        while cut >= 0 and not self._secret.startswith(rest[cut:]):
            cut = rest.find(self._secret[0], cut + 1)
        rest, self._held = (rest, "") if cut < 0 else (rest[:cut], rest[cut:])
        return CREDENTIAL.join((*before, rest))

    def finish(self) -> str:
        held, self._held = self._held, ""
        return held


class _RuleStream:
    def __init__(self, rule: _Rule) -> None:
        self._rule = rule
        self._behind = ""  # The last of what has gone out, for patterns that look behind.
        self._held = ""
        self._judged = 0  # How long the held text was when it was last judged.

    def feed(self, chunk: str) -> str:
        self._held += chunk
        # Judging a long secret again for each character would make its time quadratic.
        if self._judged > 256 and len(self._held) < self._judged * 1.125 and not _compiled(r"\s").search(chunk):
            return ""
        text, start = self._behind + self._held, len(self._behind)
        pieces: list[str] = []
        cut = self._first_opening(text, start)
        for match in self._rule.matches(text, start):
            if match.start() >= cut:
                break
            if _compiled(rf"(?:{self._rule.more})\Z").match(text, match.end()):
                cut = match.start()
                break
            pieces += text[start : match.start()], self._rule.replace(match)
            start = match.end()
            if start > cut:
                cut = self._first_opening(text, start)
        self._behind, self._held = text[max(0, cut - 32) : cut], text[cut:]
        if len(self._held) > LONGEST_URL + 2 * _REACH:
            # This is one secret whatever follows, so its middle can give way to letters that every format allows.
            self._held = self._held[:LONGEST_URL] + "A" * 16 + self._held[-_REACH:]
        self._judged = len(self._held)
        return "".join((*pieces, text[start:cut]))

    def finish(self) -> str:
        rest = self._rule.apply(self._behind + self._held, len(self._behind))
        self._behind, self._held, self._judged = "", "", 0
        return rest

    def _first_opening(self, text: str, start: int) -> int:
        opening = _compiled(rf"(?:{self._rule.opening})\Z").search(text, max(start, len(text) - _REACH))
        return opening.start() if opening else len(text)


class StreamRedactor:
    """Redacts text that arrives in pieces, holding back only what could be the start of a secret."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._stages: list[_KnownStream | _RuleStream] = [*map(_KnownStream, _usable(known)), *map(_RuleStream, _RULES)]

    def feed(self, chunk: str) -> str:
        for stage in self._stages:
            chunk = chunk and stage.feed(chunk)
        return chunk

    def finish(self) -> str:
        """Returns what was held back. The next `feed` starts a new text."""
        rest = ""
        for stage in self._stages:
            rest = stage.feed(rest) + stage.finish()
        return rest

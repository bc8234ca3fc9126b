"""Redacts a text that is complete."""

from collections.abc import Iterable

from kirocrew.redaction.credentials import CREDENTIALS, PRIVATE_KEY
from kirocrew.redaction.rule import CREDENTIAL
from kirocrew.redaction.urls import URL

SHORTEST_KNOWN = 8  # A shorter configured key is a stand-in, such as "none", and would match ordinary words.

# A private key goes first because it spans words: a URL that ran into its first one would hide the rest.
RULES = (PRIVATE_KEY, URL, *CREDENTIALS)


def usable(known: Iterable[str]) -> list[str]:
    return sorted({secret for secret in known if len(secret) >= SHORTEST_KNOWN}, key=lambda s: (-len(s), s))


def redact(text: str, known: Iterable[str] = ()) -> str:
    """`known` holds exact secrets to take out too, such as a configured key of no known format."""
    for secret in usable(known) if known else ():
        text = text.replace(secret, CREDENTIAL)
    for rule in RULES if text else ():
        text = rule.apply(text)
    return text

"""What a word is, for the index, for a query and for a snippet alike.

Chinese, Japanese, Korean and Thai do not set their words apart, so each of their characters counts as a word, and a
longer word is found as a phrase. Letter case, accents and character width never matter.
"""

import re
import unicodedata
from typing import NamedTuple

MIN_PREFIX = 3
_FOLDED_AT_ONCE = 500  # Sorting a run of marks takes quadratic time.

_SINGLE = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9d"  # kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
    "\uac00-\ud7a3"  # Hangul
    "\u2600-\u27bf\U0001f300-\U0001faff"  # emoji
)
_VOICING = "\u3099\u309a\uff9e\uff9f"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0df3"  # Accents and Indic vowel signs, which \w leaves out.
_STOPS = "、。，！？；："
"""Indexed as a word, so that the characters on either side of one are not found as a phrase."""

# Left for `re` to compile at its first use, which takes milliseconds.
_WORD = f"[{_SINGLE}][{_VOICING}]?|[{_STOPS}]|(?:[^\\W_{_SINGLE}]|[{_MARKS}])+"
# A line, or part of a long one up to a word's end. One call of `re` holds the event loop for as long as it takes.
_PIECE = f".{{1,5000}}(?:[^\\W_{_SINGLE}]|[{_MARKS}{_VOICING}]){{0,1000}}"
_STOP = re.compile(f"[{_STOPS}]")
_ACCENTS = re.compile("[\u0300-\u036f]")


class Term(NamedTuple):
    """What stood between two spaces of a query: words that must follow one another. The last may be a beginning."""

    words: tuple[str, ...]
    prefix: bool


def terms(query: str) -> list[Term]:
    found = (re.findall(_WORD, part) for part in _STOP.sub(" ", query).split())
    return list(dict.fromkeys(Term(tuple(map(fold, each)), len(each[-1]) >= MIN_PREFIX) for each in found if each))


def expression(wanted: list[Term]) -> str:
    """For FTS5. A word holds no quotation mark, so nothing that a person types is read as syntax."""
    return " AND ".join(f'"{" ".join(term.words)}"{"*" * term.prefix}' for term in wanted)


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    if len(text) > _FOLDED_AT_ONCE:
        return "".join(fold(text[at : at + _FOLDED_AT_ONCE]) for at in range(0, len(text), _FOLDED_AT_ONCE))
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", _STOP.sub("。", text))).casefold()


def spaced(text: str) -> str:
    """The text as FTS5's `ascii` tokenizer must get it, to see the same words as we do."""
    if text.isascii():
        return text
    pieces = (piece[0] for piece in re.finditer(_PIECE, text))
    return " ".join(piece if piece.isascii() else fold(" ".join(re.findall(_WORD, piece))) for piece in pieces)


def matches(text: str, wanted: list[Term]) -> list[tuple[Term, int, int]]:
    """Each place where a term stands, with its start and its end."""
    found = list(re.finditer(_WORD, text))
    folded = [fold(word[0]) for word in found]
    places = []
    for last, word in enumerate(folded):
        for term in wanted:
            first = last + 1 - len(term.words)
            ends = word.startswith(term.words[-1]) if term.prefix else word == term.words[-1]
            if ends and first >= 0 and tuple(folded[first:last]) == term.words[:-1]:
                places.append((term, found[first].start(), found[last].end()))
    return places

"""Turns untrusted JSON into requests, or into a coded error that names the cause."""

import codecs
import re
import sys
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import msgspec
from msgspec import Struct

from kirocrew.errors import ApiError, Code

MAX_DEPTH = 64
MAX_VALUES = 100_000
MAX_NOTE = 40_000
MAX_MESSAGE = 200_000
MAX_SOURCE = 64

# With a hook, 1e999 is infinity and gets its own code. One written in Python lets other threads run between numbers.
_decode = msgspec.json.Decoder(float_hook=lambda text: float(text)).decode
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Request(Struct):
    """Unknown fields are ignored, and a null is the same as an absent field unless `nullable` names it."""

    nullable: ClassVar[tuple[str, ...]] = ()
    names_slot: ClassVar[str | None] = None
    """The field that names a slot, which must pass the gate before anything else is checked."""
    makes_slot: ClassVar[bool] = False
    """Whether a free name in that field makes a new slot. Otherwise it is refused as another's slot is."""

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        """Raises for the mistakes that have a code of their own."""


R = TypeVar("R", bound=Struct)


def decode_body(raw: bytes, max_values: int = MAX_VALUES) -> dict[str, Any]:
    """Values are counted first: decoding a few megabytes of `[],` would hold the event loop, even from a thread."""
    if _marks(raw) > max_values:
        pieces = raw.replace(rb"\\", b"").replace(rb"\"", b"").split(b'"', 4 * max_values)
        if len(pieces) > 4 * max_values or _marks(b"".join(pieces[::2])) > max_values:
            raise ApiError(Code.BODY_TOO_LARGE, f"at most {max_values:,} JSON values")
    return _decode_object(raw)


def _marks(json: bytes) -> int:
    return json.count(b",") + json.count(b"[") + json.count(b"{")


def _decode_object(raw: bytes) -> dict[str, Any]:
    try:
        value = _decode(raw.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        raise ApiError(Code.BODY_TOO_DEEP) from None
    except msgspec.ValidationError as error:  # Valid JSON, with an integer of thousands of digits.
        raise ApiError(Code.NON_FINITE_NUMBER, str(error)) from None
    except ValueError as error:
        raise ApiError(Code.INVALID_JSON, str(error)) from None
    if not isinstance(value, dict):
        raise ApiError(Code.INVALID_BODY)
    if raw.count(b"[") + raw.count(b"{") > MAX_DEPTH:
        _check_depth(value)
    return value


def parse(kind: type[R], fields: Mapping[str, Any], from_text: bool = False) -> R:
    """`from_text` is for a query string, where every value is a string."""
    if issubclass(kind, Request):
        kind.check(fields)
        fields = {name: value for name, value in fields.items() if value is not None or name in kind.nullable}
    try:
        return msgspec.convert(fields, kind, strict=not from_text)
    except msgspec.ValidationError as error:
        raise ApiError(Code.INVALID_FIELD, str(error).replace("$.", "")[:300]) from None


def check_text(fields: Mapping[str, Any], name: str, limit: int) -> None:
    text = fields.get(name, "")
    if not isinstance(text, str):
        raise ApiError(Code.INVALID_CONTENT, name)
    if not text or text.isspace():
        raise ApiError(Code.EMPTY_CONTENT, name)
    if len(text) > limit:
        raise ApiError(Code.CONTENT_TOO_LONG, f"{name}: at most {limit:,} characters")


def check_source(source: object) -> None:
    if source is None:
        return
    if not isinstance(source, str):
        raise ApiError(Code.SOURCE_NOT_A_STRING)
    if _CONTROLS.search(source):
        raise ApiError(Code.INVALID_SOURCE)
    if len(source.strip()) > MAX_SOURCE:
        raise ApiError(Code.SOURCE_TOO_LONG)


def check_max_age(seconds: object) -> None:
    if seconds is None:
        return
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise ApiError(Code.INVALID_MAX_AGE)
    if not abs(seconds) <= sys.float_info.max:
        raise ApiError(Code.NON_FINITE_NUMBER, "maxAge")
    if seconds <= 0:
        raise ApiError(Code.VALUE_OUT_OF_RANGE, "maxAge must be above zero")


def _check_depth(value: object) -> None:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
        if not level:
            return
    raise ApiError(Code.BODY_TOO_DEEP)

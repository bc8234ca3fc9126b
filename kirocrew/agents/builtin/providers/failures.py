"""Turns what went wrong with a model into a failure of an exact kind, with its cause and its remedy."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass

from kirocrew.agents.builtin.key_hiding import hide_key
from kirocrew.agents.failure_kinds import STATUSES, Failure, FailureKind
from kirocrew.settings import ModelSettings
from kirocrew.text import clip_middle

SET_UP = "run `kirocrew setup` or open Settings"

WORDS = {
    FailureKind.CONTEXT_OVERFLOW: r"context.(length|size|window|limit)|prompt is too long|request_too_large",
    FailureKind.USAGE_LIMIT: r"insufficient_quota|credit balance|billing_error|usage limits",
    FailureKind.AUTH: r"invalid_api_key|authentication_error|api key not valid",
    FailureKind.ENTITLEMENT: r"model_not_found|not a valid model|permission_error",
    FailureKind.REFUSAL: r"content_filter|content_policy_violation",
    FailureKind.THROTTLED: r"rate_limit",
    FailureKind.UNKNOWN: r"image input",  # llama.cpp refuses one with a 500, which no retry would cure.
}
"""Read first: providers give one status, 400 or 429, to several of these, and an error in a stream has none."""

MESSAGES = {
    FailureKind.AUTH: "{url} did not accept the API key. To enter another, {set_up}.",
    FailureKind.ENTITLEMENT: (
        "{url} does not have the model “{model}”, or the key may not use it. "
        "To check the model's name and the address, {set_up}."
    ),
    FailureKind.USAGE_LIMIT: "The account at {url} is out of credit or quota. Add some, or wait until it resets.",
    FailureKind.THROTTLED: "{url} is limiting the rate of requests. Try again shortly.",
    FailureKind.CONTEXT_OVERFLOW: (
        "This is more than “{model}” can read at once. Send less, or use a model with a larger context."
    ),
    FailureKind.REFUSAL: "{url} refused this content. Reword the message.",
    FailureKind.CONNECTION: "{url} timed out. Try again.",
    FailureKind.SERVER: "{url} had an error of its own. Try again shortly.",
    FailureKind.UNKNOWN: "{url} rejected the request. If it does so for every message, {set_up}.",
}


def check_settings(settings: ModelSettings, key: str) -> None:
    if not settings.name:
        raise Failure(FailureKind.AUTH, f"No model is configured. To choose one, {SET_UP}.")
    if not (key or settings.base_url):
        raise Failure(FailureKind.AUTH, f"No API key is configured. To enter one, {SET_UP}.")
    if not (key.isascii() and key.isprintable()):
        raise Failure(FailureKind.AUTH, f"The API key holds a character that no key has. To enter it again, {SET_UP}.")
    if settings.base_url and not re.match(r"\s*https?://", settings.base_url, re.IGNORECASE):
        message = f"The model's address does not begin with http:// or https://. To correct it, {SET_UP}."
        raise Failure(FailureKind.UNKNOWN, message)


@dataclass
class Explainer:
    model: str
    url: str
    key: str

    def __post_init__(self) -> None:
        self.url = re.sub(r"//[^/]*@", "//", self.url)

    def refused(self, status: int, error: object, headers: Mapping[str, str]) -> Failure:
        """`error` is the decoded body, or the `error` in it."""
        kind = next((kind for kind, words in WORDS.items() if re.search(words, str(error), re.IGNORECASE)), None)
        kind = kind or STATUSES.get(status, FailureKind.UNKNOWN)
        while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
            error = inner
        message = MESSAGES[kind].format(url=self.url, model=self.model, set_up=SET_UP)
        said = clip_middle(hide_key(str(error or f"HTTP {status}"), self.key), 500)
        return Failure(kind, f"{message} It said: {said}", _retry_after(headers.get("retry-after", "")))

    def failed_in_stream(self, error: object) -> Failure:
        code = error.get("code") if isinstance(error, dict) else None
        return self.refused(code if isinstance(code, int) else 500, error, {})

    def unreachable(self, error: BaseException) -> Failure:
        return Failure(
            FailureKind.CONNECTION,
            f"Cannot reach {self.url} ({_named(error.__cause__ or error)}). "
            f"Check that the server is running and the network is up. To change the address, {SET_UP}.",
        )

    def cut(self, cause: object) -> Failure:
        return Failure(FailureKind.CONNECTION, f"The reply from {self.url} broke off ({_named(cause)}). Try again.")

    def garbled(self, cause: object) -> Failure:
        return Failure(FailureKind.SERVER, f"{self.url} sent a reply that cannot be read ({cause}). Try again.")

    def not_a_model(self) -> Failure:
        message = f"{self.url} answered, but not as a model's API does. To check the address, {SET_UP}."
        return Failure(FailureKind.UNKNOWN, message)


def _named(cause: object) -> str:
    return str(cause) or type(cause).__name__


def _retry_after(header: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", header):
        return float(header)
    date = parsedate_tz(header)
    return max(0.0, mktime_tz(date) - time.time()) if date else None

"""The one place that reads an agent's words for a failure, and turns them into a kind."""

import contextlib
import re
from datetime import datetime
from typing import Any

import msgspec

from kirocrew.agents import acp
from kirocrew.agents.failure_kinds import STATUSES, Failure, FailureKind, StatedFailure
from kirocrew.jsonrpc import RpcError

_READ = 4000
_LONGEST_WAIT = 40 * 86_400

_CODES = {
    acp.AUTH_REQUIRED: FailureKind.AUTH,
    acp.RESOURCE_NOT_FOUND: FailureKind.SESSION_LOST,
    -32003: FailureKind.USAGE_LIMIT,  # Codex's own.
}

# Read over the message and its data, where Claude and opencode name their errors. The first that matches wins, so
# what one status can stand for comes before the statuses.
_WORDS = [
    (
        FailureKind.CONTEXT_OVERFLOW,
        r"context.?(length|overflow|window|size)|(prompt|input) is too long|exceeds the maximum number of tokens"
        r"|request.too.large",
    ),
    (
        FailureKind.USAGE_LIMIT,
        r"usage.limit|hit your (\w+ )?limit|insufficient.(quota|balance|credit)|credit balance|billing.error"
        r"|(daily|monthly|weekly) (\w+ )?(quota|limit)|exhausted your capacity",
    ),
    # Google gives a limit per minute in the words that OpenAI uses for an empty account.
    (FailureKind.THROTTLED, r"per.?minute|quota exceeded for metric"),
    (FailureKind.USAGE_LIMIT, r"exceeded your current quota|quota exceeded"),
    (FailureKind.REFUSAL, r"content.(filter|policy)"),
    (
        FailureKind.ENTITLEMENT,
        r"model.?not.?found|models?\b.{0,80}(does not exist|is not found|not supported)"
        r"|not have access|permission.error",
    ),
    (
        FailureKind.AUTH,
        r"authentication|unauthori[sz]ed|unauthenticated|(invalid|incorrect|missing).{1,3}api.key|ProviderAuthError"
        r"|api.key (is )?(not valid|missing|expired)|not (logged|signed) in",
    ),
    (FailureKind.THROTTLED, r"rate.?limit|too many requests|throttl|resource.(has been )?exhausted"),
    (
        FailureKind.CONNECTION,
        r"connection (error|reset|refused|closed|dropped|failed|lost)|(cannot|unable to) connect|ECONN|ENOTFOUND"
        r"|ETIMEDOUT|EAI_AGAIN|fetch failed|socket|stream (disconnected|ended)|error sending request|timed out"
        r"|^terminated",
    ),
    (
        FailureKind.SERVER,
        r"overloaded|server.error|server had an error|unavailable|high demand|bad gateway|at capacity",
    ),
    (FailureKind.BUSY, r"already in progress|is busy"),
    (FailureKind.SESSION_LOST, r"(session|thread)\b.{0,60}not found|unknown session"),
]

# Only where agents put a status: any other number in a message, such as a count of tokens, is not one.
_STATUS = r"(?:^|\b(?:status|code|error|HTTP)\W{1,3})([45]\d\d)\b(?![,.]\d)"

_DURATION = r"(\d{1,9}(?:\.\d+)?) ?(ms|d|h|m|s)(?:ays?|ours?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])[ ,]*(?:and )?"
_WAIT = rf"(?:(?:try again|retry|resets?) (?:in|after)|retryDelay)\W{{1,6}}((?:{_DURATION})+)"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}

_STOP_REASONS = {
    "refusal": (FailureKind.REFUSAL, ""),
    "max_tokens": (FailureKind.UNKNOWN, "The reply was cut at the model's token limit."),
    "max_turn_requests": (FailureKind.UNKNOWN, "The agent reached its limit of model requests for one turn."),
    "cancelled": (FailureKind.UNKNOWN, "The agent cancelled the turn itself."),
}


def from_error(error: RpcError, now: float) -> Failure:
    with contextlib.suppress(msgspec.ValidationError):
        stated = msgspec.convert(error.data, StatedFailure)
        return Failure(stated.failure_kind, str(error), _plausible(stated.retry_after))
    message = str(_at(error.data, "details") or error).removeprefix("Internal error: ")  # Qwen's is in `details`.
    failure = from_words(message, f"{error.data or ''} code {error.code}")
    failure.kind = _CODES.get(error.code, failure.kind)
    plan = _at(error.data, "rateLimit")  # Claude's, when a subscription's limit is what refused it.
    if _at(plan, "status") == "rejected":
        failure.kind = FailureKind.USAGE_LIMIT
    if failure.kind is FailureKind.USAGE_LIMIT and (reset := _moment(_at(plan or error.data, "resetsAt"))):
        failure.retry_after = _plausible(max(reset - now, 1))
    return failure


def from_words(message: str, more: str = "", otherwise: FailureKind = FailureKind.UNKNOWN) -> Failure:
    message = message.strip()
    words = f"{message[:_READ]} {more[:_READ]}"
    status = re.search(_STATUS, words, re.IGNORECASE)
    by_status = STATUSES.get(int(status[1]), otherwise) if status else otherwise
    kind = next((kind for kind, pattern in _WORDS if re.search(pattern, words, re.IGNORECASE)), by_status)
    wait = re.search(_WAIT, words, re.IGNORECASE)
    parts = re.findall(_DURATION, wait[1].lower()) if wait else []
    return Failure(kind, message, _plausible(sum(float(amount) * _SECONDS[unit] for amount, unit in parts) or None))


def from_result(result: acp.PromptResult) -> Failure | None:
    if result.stop_reason == "end_turn":
        return None
    unknown = FailureKind.UNKNOWN, f"The agent stopped for the reason `{result.stop_reason}`."
    return Failure(*_STOP_REASONS.get(result.stop_reason, unknown))


def from_retry_notice(update: acp.Update) -> Failure | None:
    """What an agent is retrying by itself, if the update says so. Codex and Gemini tell; the others are silent."""
    if isinstance(update, acp.SessionInfo) and _at(error := _at(update.meta, "codex", "error"), "willRetry"):
        return from_words(str(error.get("additionalDetails") or error.get("message")), otherwise=FailureKind.SERVER)
    if isinstance(update, acp.ThoughtChunk):
        notice = re.match(r"(?s)\[Retry \d+/\d+\] (.*)\. Retrying in ", update.content.text or "")
        return notice and from_words(notice[1], otherwise=FailureKind.SERVER)
    return None


def announces_failure(update: acp.Update) -> bool:
    """After this Codex gives its error as text, and then ends the turn as if all were well."""
    return isinstance(update, acp.SessionInfo) and _at(update.meta, "codex", "threadStatus", "type") == "systemError"


def repeats(failure: Failure, text: str) -> bool:
    """Whether text that came just before the failure is only the failure's own words."""
    return len(text := text.strip()) >= 12 and str(failure).endswith(text)


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _moment(value: object) -> float | None:
    try:
        return float(value) if isinstance(value, int | float) else datetime.fromisoformat(str(value)).timestamp()
    except (ValueError, OverflowError):
        return None


def _plausible(seconds: float | None) -> float | None:
    return seconds if seconds is not None and 0 <= seconds <= _LONGEST_WAIT else None

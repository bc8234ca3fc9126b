"""The one place that reads an agent's words for a failure, and turns them into a kind."""

import contextlib
import re

import msgspec

from kirocrew.agents import acp
from kirocrew.agents.failure_kinds import Failure, FailureKind, StatedFailure
from kirocrew.jsonrpc import RpcError

# The first that matches wins.
_WORDS = [
    (FailureKind.CONTEXT_OVERFLOW, r"context.?(length|overflow|window)|prompt is too long"),
    (FailureKind.USAGE_LIMIT, r"usage.limit|insufficient.quota|credit balance"),
    (FailureKind.AUTH, r"\b401\b|authentication|unauthorized|(invalid|incorrect).{1,3}api.key"),
    (FailureKind.THROTTLED, r"\b429\b|rate.?limit|too many requests|throttl"),
    (FailureKind.CONNECTION, r"connection (error|reset|refused)|cannot connect|ECONN"),
    (FailureKind.SERVER, r"\b5\d\d\b|overloaded|server.error|service unavailable"),
    (FailureKind.BUSY, r"already in progress|is busy"),
]

_STOP_REASONS = {
    "refusal": (FailureKind.REFUSAL, ""),
    "max_tokens": (FailureKind.UNKNOWN, "The reply was cut at the model's token limit."),
    "max_turn_requests": (FailureKind.UNKNOWN, "The agent reached its limit of model requests for one turn."),
    "cancelled": (FailureKind.UNKNOWN, "The agent cancelled the turn itself."),
}


def from_error(error: RpcError) -> Failure:
    with contextlib.suppress(msgspec.ValidationError):
        stated = msgspec.convert(error.data, StatedFailure)
        return Failure(stated.failure_kind, str(error), stated.retry_after)
    if error.code == acp.AUTH_REQUIRED:
        return Failure(FailureKind.AUTH, str(error))
    words = f"{error.code} {error} {error.data or ''}"[:4000]
    kind = next((kind for kind, pattern in _WORDS if re.search(pattern, words, re.IGNORECASE)), FailureKind.UNKNOWN)
    return Failure(kind, str(error))


def from_result(result: acp.PromptResult) -> Failure | None:
    if result.stop_reason == "end_turn":
        return None
    unknown = FailureKind.UNKNOWN, f"The agent stopped for the reason `{result.stop_reason}`."
    return Failure(*_STOP_REASONS.get(result.stop_reason, unknown))

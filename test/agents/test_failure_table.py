"""What real agents were seen to answer, and the kind that each answer means."""

import pytest

from kirocrew.agents import failures
from kirocrew.jsonrpc import RpcError

NOW = 1_800_000_000
API_ERROR = {"service": "session", "errorName": "APIError"}


def read(message, data=None, code=-32603):
    return failures.from_error(RpcError(code, message, data), NOW)


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("auth", ("Internal error: Incorrect API key provided.", API_ERROR)),
        ("server", ("Internal error: The server had an error while processing your request.", API_ERROR)),
        ("throttled", ("Internal error: Rate limit reached for requests.", API_ERROR)),
        ("connection", ("Internal error: Cannot connect to API: ECONNRESET", API_ERROR)),
        ("entitlement", ("Internal error: The model does not exist or you do not have access to it.", API_ERROR)),
        ("usage_limit", ("Internal error: You exceeded your current quota, please check your plan.", API_ERROR)),
        ("context_overflow", ("Internal error: Too large to compact", {"errorName": "ContextOverflowError"})),
        ("auth", ("Authentication required", None, -32000)),
        ("server", ("Internal error: API Error: 500 Internal server error.", {"errorKind": "server_error"})),
        ("throttled", ("Internal error: API Error: Request rejected (429)", {"errorKind": "rate_limit"})),
        ("context_overflow", ("Internal error: Prompt is too long", {"errorKind": "invalid_request"})),
        ("usage_limit", ("Internal error: Credit balance is too low", {"errorKind": "billing_error"})),
        ("entitlement", ("Internal error: There's an issue with it.", {"errorKind": "model_not_found"})),
        ("usage_limit", ("Check your plan and billing details.", None, -32003)),
        ("auth", ("Internal error", {"details": "401 No."})),
        ("server", ("Internal error", {"details": "529 Later."})),
        ("connection", ("Internal error", {"details": "terminated"})),
        ("connection", ("Internal error", {"details": "Model stream ended without a finish reason."})),
        ("server", ("An internal error has occurred.", None, 500)),
        ("throttled", ("You exceeded your current quota. Quota exceeded for metric: requests", None, 429)),
        ("context_overflow", ("The input token count (9) exceeds the maximum number of tokens allowed", None, 400)),
        ("entitlement", ("models/mock is not found for API version v1beta.", None, 500)),
        ("session_lost", ("Resource not found", None, -32002)),
        ("unknown", ("The file has 500 lines, and line 401 is wrong",)),
        ("unknown", ("Odd", ["data", {"of": "any shape"}])),
    ],
)
def test_an_answer_has_its_kind(kind, answer):
    assert read(*answer).kind == kind


@pytest.mark.parametrize(
    ("seconds", "answer"),
    [
        (20, ("Rate limit reached. Please try again in 20s.",)),
        (0.25, ("Rate limit reached. Please try again in 250ms.",)),
        (3723, ("You have exhausted your capacity on this model. Your quota will reset after 1h2m3s.", None, 429)),
        (2 * 86_400 + 300, ("You've hit your usage limit. Try again in 2 days 5 minutes.",)),
        (7, ('{"error":{"details":[{"retryDelay": "7s"}]}}', None, 429)),
        (900, ("Limit", {"errorKind": "rate_limit", "rateLimit": {"status": "rejected", "resetsAt": NOW + 900}})),
        (None, ("Limit", {"errorKind": "rate_limit", "rateLimit": {"status": "allowed", "resetsAt": NOW + 900}})),
        (3600, ("Limit", {"poolId": "codex", "resetsAt": "2027-01-15T09:00:00.000Z"}, -32003)),
        (None, ("Limit", {"resetsAt": "soon"}, -32003)),
        (None, ("Limit", {"failureKind": "throttled", "retryAfter": 1e300})),
    ],
)
def test_the_time_to_wait_is_read_where_it_is_given(seconds, answer):
    assert read(*answer).retry_after == seconds

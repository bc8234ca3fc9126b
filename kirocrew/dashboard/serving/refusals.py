"""The JSON forms of an error."""

from msgspec import Struct

from kirocrew.errors import ApiError


class Error(Struct):
    """A sentence for people, and a code for programs."""

    error: str
    code: str


class OpenAIErrorDetail(Struct):
    message: str
    type: str
    code: str
    param: None = None


class OpenAIError(Struct):
    """Under `/v1`, where clients look for the sentence inside `error`."""

    error: OpenAIErrorDetail
    code: str


def form(path: str) -> type[Error | OpenAIError]:
    return OpenAIError if path.startswith("/v1/") else Error


def error_body(path: str, error: ApiError) -> Error | OpenAIError:
    code = error.code.code
    if form(path) is Error:
        return Error(str(error), code)
    kind = "server_error" if error.code.status >= 500 else "invalid_request_error"
    return OpenAIError(OpenAIErrorDetail(str(error), kind, code), code)

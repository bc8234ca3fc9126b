"""Coded errors. A refusal is raised once, as an `ApiError`, and each interface shows it in its own way."""

import enum
from collections.abc import Mapping


def N_(message: str) -> str:
    """Marks a message for translation where it is defined; the dashboard translates it when it shows it."""
    return message


class ErrorCode(enum.Enum):
    """A member's name in lower case is its code. A package with codes of its own subclasses this."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.message = message

    @property
    def code(self) -> str:
        return self.name.lower()


@enum.unique
class Code(ErrorCode):
    # Any request
    INVALID_JSON = 400, N_("The body is not valid JSON in UTF-8.")
    INVALID_BODY = 400, N_("The body must be a JSON object.")
    BODY_TOO_DEEP = 400, N_("The body is nested more than 64 levels deep.")
    INVALID_FIELD = 400, N_("A field has a wrong value.")
    BAD_REQUEST = 400, N_("The request is not well formed.")
    AUTH_REQUIRED = 403, N_("Sign in with the link from `kirocrew token`, or send a valid token.")
    HOST_NOT_ALLOWED = 403, N_("This host name is not the gateway's. Set server.public_url to use it.")
    ORIGIN_NOT_ALLOWED = 403, N_("Pages from other sites may not call the gateway.")
    OWNER_ONLY = 403, N_("Only the owner may do this.")
    APP_PERMISSION_NOT_DECLARED = 403, N_("This token's permissions do not cover this route.")
    SESSION_APPROVAL_NOT_GRANTED = 403, N_("This token may not answer approvals or set an approval mode.")
    NOT_FOUND = 404, N_("There is nothing at this address.")
    TOKEN_NOT_FOUND = 404, N_("There is no such token.")
    NOTIFICATION_NOT_FOUND = 404, N_("There is no such notification.")
    METHOD_NOT_ALLOWED = 405, N_("This address does not take that method.")
    BODY_TOO_LARGE = 413, N_("The body is too large.")
    INTERNAL_ERROR = 500, N_("The gateway failed. `kirocrew logs` shows why.")
    STORAGE_FAILED = 507, N_("The gateway could not write to disk, so nothing changed. Free some space and try again.")

    # Notes, context and messages
    INVALID_CONTENT = 400, N_("The text must be a string.")
    EMPTY_CONTENT = 400, N_("The text is missing or empty.")
    CONTENT_TOO_LONG = 400, N_("The text is too long.")
    SOURCE_NOT_A_STRING = 400, N_("The source must be a string or null.")
    INVALID_SOURCE = 400, N_("The source may not hold control characters or line breaks.")
    SOURCE_TOO_LONG = 400, N_("The source is longer than 64 characters.")
    INVALID_MAX_AGE = 400, N_("maxAge must be a number of seconds, or null.")
    NON_FINITE_NUMBER = 400, N_("A number must be finite.")
    VALUE_OUT_OF_RANGE = 400, N_("A number is outside its range.")
    UNSUPPORTED_ATTACHMENT = 400, N_("Only UTF-8 text files and PNG, JPEG, GIF or WebP images can be attached.")
    ATTACHMENT_NOT_FOUND = 404, N_("This chat has no such attachment.")
    NOTE_NOT_FOUND = 404, N_("This chat has no such note.")
    QUEUE_ITEM_NOT_FOUND = 404, N_("That message is no longer waiting.")
    CAPACITY_REACHED = 429, N_("This source already has 10 entries waiting for the agent.")
    CONTEXT_NOT_QUEUED = 429, N_("This chat already has 50 entries waiting for the agent.")
    DEFERRED_NOTES_FULL = 429, N_("10 notes are already waiting for this turn to end. Try again after it.")
    QUEUE_FULL = 429, N_("100 messages are already waiting in this chat.")

    # Chats and turns
    UNKNOWN_AGENT = 400, N_("No agent has that name.")
    INVALID_FOLDER = 400, N_("The working folder must be the full path of a folder outside the data folder.")
    SLOT_NOT_FOUND = 404, N_("not found")
    APPROVAL_NOT_FOUND = 404, N_("That approval is no longer waiting.")
    SLOT_RUNNING = 409, N_("This chat is already working.")
    SLOT_STOPPING = 409, N_("This chat is stopping. Try again in a moment.")
    SLOT_STOPPED = 409, N_("This chat was stopped. Only a person can start it again.")
    SLOT_QUEUE_PENDING = 409, N_("This chat is working through its queued messages.")
    SLOT_APPROVAL_PENDING = 409, N_("This chat is waiting for an approval.")
    SLOT_SUBAGENTS_RUNNING = 409, N_("This chat's sub-agents are still working.")
    SLOT_EMPTY = 409, N_("This chat has no turn to continue.")
    SLOT_NOT_INTERRUPTED = 409, N_("This chat's last turn finished, so there is nothing to retry.")
    SESSION_START_REPEAT = 409, N_("The agent failed to start twice in a row. A person must try it next.")
    RESUME_BUDGET_SPENT = 409, N_("This chat has used up its automatic resumes.")

    # Settings and the data folder
    INVALID_SETTING = 400, N_("A setting has a wrong value.")
    CONFIG_UNREADABLE = 409, N_("config.toml has a mistake. Correct it; it was left as it is.")
    FILE_UNUSABLE = 409, N_("A file or folder could not be used.")
    GATEWAY_RUNNING = 409, N_("Another gateway is using this data folder.")
    PORT_UNAVAILABLE = 409, N_("The gateway cannot listen on its port. Choose another with --port.")
    SQLITE_TOO_OLD = 500, N_("This Python's SQLite is older than 3.37. Use a newer one, such as from uv or python.org.")
    STORE_DAMAGED = 500, N_("The store is damaged, and was left as it is. Bring back a backup with `kirocrew restore`.")
    STORE_TOO_NEW = 500, N_("The store was written by a newer KiroCrew, and was left as it is. Upgrade KiroCrew.")


class ApiError(Exception):
    """A refusal. `detail` names the particular cause: the field, the path, the limit."""

    def __init__(self, code: ErrorCode, detail: str = "", *, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(f"{code.message} ({detail})" if detail else code.message)
        self.code = code
        self.detail = detail
        self.headers = headers or {}

"""Coded errors. A refusal is raised once, as an `ApiError`, and each interface shows it in its own way."""

import enum
from collections.abc import Mapping


def N_(message: str) -> str:
    """Marks a message for translation where it is defined; the dashboard translates it when it shows it."""
    return message


@enum.unique
class Code(enum.Enum):
    """A member's name in lower case is its code, and its value is its HTTP status and its message."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.message = message

    @property
    def code(self) -> str:
        return self.name.lower()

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
    ATTACHMENTS_TOO_LARGE = 400, N_("One message takes 20 MB of files. Send some of them with another.")
    ATTACHMENT_NOT_FOUND = 404, N_("This chat has no such attachment.")
    NOTE_NOT_FOUND = 404, N_("This chat has no such note.")
    QUEUE_ITEM_NOT_FOUND = 404, N_("That message is no longer waiting.")
    CAPACITY_REACHED = 429, N_("This source already has 10 entries waiting for the agent.")
    CONTEXT_NOT_QUEUED = 429, N_("This chat already has 50 entries waiting for the agent.")
    DEFERRED_NOTES_FULL = 429, N_("10 notes are already waiting for this turn to end. Try again after it.")
    QUEUE_FULL = 429, N_("100 messages, or 2 MB of them, are already waiting in this chat.")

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

    # Apps and their limits
    RATE_LIMITED = 429, N_("This caller is over its limit. Try again after the seconds in Retry-After.")
    INVALID_APP_SECRET = 403, N_("No app has that name and that secret.")
    APP_DISABLED = 403, N_("This app is disabled. The owner can enable it with `kirocrew app enable`.")
    APP_NOT_FOUND = 404, N_("No app has that name.")
    CONSENT_REQUIRED = 409, N_("This app now asks for more than it was granted.")
    INVALID_IDEMPOTENCY_KEY = 400, N_("An Idempotency-Key is at most 255 printable ASCII characters.")
    IDEMPOTENCY_CONFLICT = 409, N_("This Idempotency-Key was used with another path or body.")
    IDEMPOTENCY_ANSWER_UNKNOWN = 409, N_("This request was carried out before, and its answer is not on record.")

    # The OpenAI-compatible endpoint
    UNSUPPORTED_PARAMETER = 400, N_("An agent cannot honour this part of the request.")
    CONTEXT_LENGTH_EXCEEDED = 400, N_("The messages are too long for the agent.")
    MODEL_NOT_FOUND = 404, N_("No agent has that name. `model` is the name of an agent.")
    INSUFFICIENT_QUOTA = 429, N_("A usage or spend limit ended the agent's turn.")
    TURN_FAILED = 502, N_("The agent's turn did not finish.")
    EMPTY_REPLY = 502, N_("The agent ended its turn without a reply.")

    # Set-up
    INVALID_ENDPOINT = 400, N_("The address must begin with http:// or https:// and hold no password. Correct it.")
    INVALID_KEY = 400, N_("The key holds a space or a character that no key has. Copy it again.")
    KEY_NEEDED = 400, N_("This endpoint needs an API key. Paste one.")
    KEY_NOT_IN_ENVIRONMENT = 400, N_("The gateway's environment has no such key for this endpoint. Paste the key.")
    KEY_REFUSED = 422, N_("The endpoint did not accept the API key. Check that it is whole and still valid.")
    ENDPOINT_UNREACHABLE = 422, N_("The endpoint cannot be reached. Check the address, and that its server is running.")
    MODELS_NOT_LISTED = 422, N_("The endpoint gave no list of models. Check the address, or type the model's name.")
    UNKNOWN_MODEL = 422, N_("The endpoint has no such model, or the key may not use it. Choose one from its list.")
    AGENT_NOT_INSTALLED = 422, N_("The agent's command is not on the gateway's PATH. Install it, or choose another.")
    AGENT_SIGNED_OUT = 422, N_("The agent is not signed in. Run it once in a terminal, sign in there, and try again.")
    TRIAL_TIMED_OUT = 422, N_("No answer came in two minutes. If the model is still loading, try again.")
    TRIAL_FAILED = 422, N_("The test request failed, so nothing was saved.")

    # Cron
    INVALID_SCHEDULE = 400, N_("A job needs exactly one schedule: a cron expression, an interval or a time.")
    INVALID_CRON = 400, N_("A cron expression has five fields: minute, hour, day of month, month and day of week.")
    INVALID_TIME = 400, N_("The time must be a date and a time of day, such as 2030-01-31 09:00.")
    UNKNOWN_TIMEZONE = 400, N_("No time zone has that name. Use one such as Europe/Berlin.")
    SCHEDULE_NEVER_DUE = 400, N_("This schedule has no time in the future.")
    INVALID_JOB_ACTION = 400, N_("A job needs either a message or a command.")
    CRON_PAUSED_BY_OWNER = 403, N_("The owner paused this job, and only the owner can start it again.")
    CRON_NOT_FOUND = 404, N_("There is no such job.")
    CRON_NOT_APPROVED = 409, N_("This job is waiting for the owner's approval.")
    CRON_FROM_SUBAGENT = 409, N_("A sub-agent's chat ends with its task, so it cannot have a job.")
    TOO_MANY_JOBS = 429, N_("There are too many jobs. Delete some first.")

    # Plans, sub-agents and mates
    PLAN_NOT_FOUND = 404, N_("This chat has no plan.")
    PLAN_UNDER_WAY = 409, N_("This chat already has a plan under way. Let it finish or cancel it first.")
    PLAN_WRONG_STATE = 409, N_("The plan is not in a state that allows this.")
    PLAN_REPLACED = 409, N_("Another plan has taken this one's place. Read it first.")
    PLAN_IN_SUBAGENT = 409, N_("A sub-agent cannot have a plan.")
    SUBAGENT_NOT_FOUND = 404, N_("There is no such sub-agent.")
    SPAWN_OUTSIDE_TURN = 409, N_("An agent can start sub-agents only during its turn.")
    SUBAGENTS_TOO_DEEP = 409, N_("Sub-agents at this depth may not start more of them.")
    TOO_MANY_SUBAGENTS = 429, N_("This chat has as many sub-agents as it may. Wait for them to end.")
    INVALID_MATE_NAME = 400, N_("A mate's name starts with a letter or digit, and has no slash or control character.")
    MATE_NOT_FOUND = 404, N_("No mate has that name.")
    MATE_EXISTS = 409, N_("A mate with that name exists already.")

    # Slack and Discord
    CHANNEL_SETUP_FAILED = 400, N_("The platform could not be set up, so nothing was saved.")
    CHANNEL_NOT_FOUND = 404, N_("There is no such platform. Choose slack or discord.")
    CHANNEL_NOT_CONNECTED = 409, N_("This platform is not connected. See Channels in Settings.")
    CHANNEL_NOT_PAIRED = 409, N_("Nobody is paired on this platform yet. Pair in Settings, under Channels.")
    CHANNEL_REFUSED = 409, N_("The platform refused to start a thread there.")
    CHAT_NOT_LINKABLE = 409, N_("An incognito, temporary or sub-agent's chat cannot be linked to a thread.")
    CHANNEL_UNREACHABLE = 502, N_("The platform did not answer. Try again in a moment.")

    # Backups and transcript files
    FILE_UNREADABLE = 400, N_("A file could not be read.")
    NOT_A_BACKUP = 400, N_("This is not a sound backup, so nothing was changed.")
    FILE_EXISTS = 409, N_("That file exists, and was left as it is. Choose another name.")
    NO_STORE = 409, N_("This data folder has no store yet.")


class ApiError(Exception):
    """A refusal. `detail` names the particular cause: the field, the path, the limit."""

    def __init__(self, code: Code, detail: str = "", *, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(f"{code.message} ({detail})" if detail else code.message)
        self.code = code
        self.detail = detail
        self.headers = headers or {}

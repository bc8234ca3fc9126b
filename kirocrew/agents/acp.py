"""The part of the Agent Client Protocol, version 1, that we speak. Unknown fields and values pass unharmed."""

from typing import Any

from msgspec import Struct, field

PROTOCOL_VERSION = 1
AUTH_REQUIRED = -32000
RESOURCE_NOT_FOUND = -32002


class Wire(Struct, rename="camel", omit_defaults=True):
    pass


class Implementation(Wire):
    name: str
    version: str = ""


class PromptCapabilities(Wire):
    image: bool = False


class McpCapabilities(Wire):
    http: bool = False


class AgentCapabilities(Wire):
    load_session: bool = False
    prompt_capabilities: PromptCapabilities = field(default_factory=PromptCapabilities)
    mcp_capabilities: McpCapabilities = field(default_factory=McpCapabilities)


class Initialized(Wire):
    protocol_version: int
    agent_capabilities: AgentCapabilities = field(default_factory=AgentCapabilities)
    agent_info: Implementation | None = None


class Header(Wire):
    name: str
    value: str


class McpServer(Wire, omit_defaults=False):
    name: str
    url: str = ""
    headers: list[Header] = []
    type: str = "http"


class SessionRequest(Wire):
    """The params of `session/new` and, with an id, of `session/load`."""

    cwd: str
    mcp_servers: list[McpServer]
    session_id: str | None = None
    meta: dict[str, Any] | None = field(default=None, name="_meta")


class SetMode(Wire):
    session_id: str
    mode_id: str


class Session(Wire):
    """The result of `session/new`, and the params of `session/cancel`."""

    session_id: str


class Content(Wire):
    type: str
    text: str | None = None
    data: str | None = None
    mime_type: str | None = None


class Prompt(Wire):
    session_id: str
    prompt: list[Content]


class TokenUsage(Wire):
    total_tokens: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_read_tokens: int | None = None
    cached_write_tokens: int | None = None


class PromptResult(Wire):
    stop_reason: str
    usage: TokenUsage | None = None
    meta: dict[str, Any] | None = field(default=None, name="_meta")


class TextChunk(Wire, tag_field="sessionUpdate", tag="agent_message_chunk"):
    content: Content
    message_id: str | None = None
    meta: dict[str, Any] | None = field(default=None, name="_meta")


class ThoughtChunk(TextChunk, tag="agent_thought_chunk"):
    pass


class ToolContent(Wire):
    """With type `content`, a block of output; with type `diff`, a change to a file."""

    type: str
    content: Content | None = None
    path: str | None = None
    old_text: str | None = None
    new_text: str | None = None


class Location(Wire):
    path: str


class ToolFields(Wire):
    """What is new about a tool call. A field that is None has not changed."""

    tool_call_id: str
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    content: list[ToolContent] | None = None
    locations: list[Location] | None = None
    raw_input: Any = None

    @property
    def output(self) -> str:
        return "\n".join(part.content.text for part in self.content or () if part.content and part.content.text)


class ToolCall(ToolFields, tag_field="sessionUpdate", tag="tool_call"):
    pass


class ToolCallUpdate(ToolCall, tag="tool_call_update"):
    pass


class Cost(Wire):
    amount: float
    currency: str


class UsageUpdate(Wire, tag_field="sessionUpdate", tag="usage_update"):
    """How full the context is, and what the whole session has cost so far."""

    used: int
    size: int
    cost: Cost | None = None
    cumulative_usage: TokenUsage | None = None


class SessionInfo(Wire, tag_field="sessionUpdate", tag="session_info_update"):
    meta: dict[str, Any] | None = field(default=None, name="_meta")


Update = TextChunk | ThoughtChunk | ToolCall | ToolCallUpdate | UsageUpdate | SessionInfo


class SessionUpdate(Wire):
    session_id: str
    update: Update


class PermissionOption(Wire):
    option_id: str
    name: str
    kind: str


class PermissionRequest(Wire):
    session_id: str
    tool_call: ToolFields
    options: list[PermissionOption]


class Outcome(Wire):
    outcome: str
    option_id: str | None = None


class PermissionResult(Wire):
    outcome: Outcome

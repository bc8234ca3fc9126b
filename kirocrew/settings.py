"""Every setting in config.toml, with its type, default, bounds and help."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class AgentSettings(Section, frozen=True):
    default: Annotated[
        str, Meta(description="The agent of a new chat. Empty means the first under [agents], else `builtin`.")
    ] = ""
    workspace: Annotated[
        str,
        Meta(
            pattern=r"^(~|~?/[^\x00]*)?$",
            description="The full path of the folder that holds chats' folders. Empty means beside the data folder.",
        ),
    ] = ""
    max_running: Annotated[
        int, Meta(ge=1, le=200, description="Turns that may work at once. One at an approval does not count.")
    ] = 8
    idle_minutes: Annotated[
        int, Meta(ge=1, le=1440, description="An idle agent is ended after this long, and loaded again when needed.")
    ] = 15
    start_timeout_seconds: Annotated[int, Meta(ge=1, le=600, description="How long an agent may take to start.")] = 60
    stall_seconds: Annotated[
        int, Meta(ge=1, le=3600, description="Silence that counts as a stall, outside a tool call or an approval.")
    ] = 300
    turn_timeout_minutes: Annotated[
        int, Meta(ge=1, le=1440, description="The time limit of one turn. Waiting for an approval does not count.")
    ] = 120
    dangerously_skip_permissions: Annotated[
        bool, Meta(description="Approve every tool call in every chat without asking.")
    ] = False


class AgentCommand(Section, frozen=True):
    command: Annotated[list[str], Meta(min_length=1, description="The ACP agent's program and its arguments.")]
    env: Annotated[dict[str, str], Meta(description="Variables to add to its environment.")] = {}
    folder: Annotated[
        str, Meta(description="For an agent on another machine or in a container: its working folder there.")
    ] = ""


class ModelSettings(Section, frozen=True):
    provider: Annotated[
        Literal["openai", "anthropic"],
        Meta(description="The API that the built-in agent speaks. `openai` is any OpenAI-compatible endpoint."),
    ] = "openai"
    name: Annotated[str, Meta(description="The built-in agent's model.")] = ""
    base_url: Annotated[str, Meta(description="The endpoint, when it is not the provider's own.")] = ""
    key_env: Annotated[
        str, Meta(description="The environment variable that holds the API key, when none was saved by set-up.")
    ] = ""
    context_tokens: Annotated[
        int, Meta(ge=1000, le=10_000_000, description="The model's context size. History is compacted to fit.")
    ] = 128_000
    max_output_tokens: Annotated[int, Meta(ge=16, le=200_000, description="The longest single reply.")] = 8192
    input_usd_per_million: Annotated[
        float, Meta(ge=0, le=10_000, description="The price of input tokens, for the spend cap. 0 reports no cost.")
    ] = 0.0
    output_usd_per_million: Annotated[float, Meta(ge=0, le=10_000, description="The price of output tokens.")] = 0.0


class DashboardSettings(Section, frozen=True):
    resume_interrupted_turns: Annotated[
        bool, Meta(description="Resume a turn that a restart or a retryable error cut, without being asked.")
    ] = False
    resume_retry_limit: Annotated[
        int, Meta(ge=1, le=20, description="The most automatic resumes of one chat in any window.")
    ] = 5
    resume_retry_window_minutes: Annotated[int, Meta(ge=5, le=1440, description="The length of that window.")] = 60
    resume_settle_seconds: Annotated[
        int, Meta(ge=0, le=60, description="The wait between listening and the first automatic resume.")
    ] = 1
    resume_backoff_seconds: Annotated[
        int, Meta(ge=1, le=600, description="The first wait after an error. It doubles each time, up to 600.")
    ] = 30
    resume_after_usage_limit: Annotated[
        bool, Meta(description="Also resume when a usage limit resets, at the time the provider gave.")
    ] = False
    resume_after_turn_limit: Annotated[
        bool, Meta(description="Also resume a turn that reached its time limit, if it made progress.")
    ] = False


class SpendSettings(Section, frozen=True):
    daily_unattended_turns: Annotated[
        int, Meta(ge=1, le=1_000_000, description="The most turns in any 24 hours that no person started.")
    ] = 500
    daily_unattended_usd: Annotated[
        float, Meta(gt=0, le=1_000_000, description="The most those turns may cost, where agents report a cost.")
    ] = 20.0


class ServerSettings(Section, frozen=True):
    public_url: Annotated[
        str,
        Meta(
            pattern=r"^(https?://([\w.\-]+|\[[0-9A-Fa-f:]+\])(:[0-9]+)?/?)?$",
            description="The address of a reverse proxy or tailnet name in front of the gateway, with no path.",
        ),
    ] = ""


class AppSettings(Section, frozen=True):
    requests_per_second: Annotated[
        int, Meta(ge=1, le=100_000, description="The sustained rate of one app or note-only token.")
    ] = 100
    megabytes_per_minute: Annotated[int, Meta(ge=1, le=10_000, description="How much one of them may send.")] = 30


class SubagentSettings(Section, frozen=True):
    max_per_chat: Annotated[int, Meta(ge=1, le=50, description="Sub-agents that one chat may run at once.")] = 8
    max_depth: Annotated[int, Meta(ge=1, le=5, description="How deep sub-agents may start sub-agents.")] = 2


class ChannelSettings(Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Connect to this platform. `kirocrew channel add` sets it.")] = False
    allowed_users: Annotated[list[str], Meta(description="User ids that may talk to it. Empty admits nobody.")] = []
    notify_user: Annotated[str, Meta(description="The user id whose direct messages get notifications.")] = ""
    api_url: Annotated[str, Meta(description="The platform's API address, when it is not the usual one.")] = ""


class Channels(Section, frozen=True):
    slack: ChannelSettings = field(default_factory=ChannelSettings)
    discord: ChannelSettings = field(default_factory=ChannelSettings)


class Settings(Section, frozen=True):
    agent: AgentSettings = field(default_factory=AgentSettings)
    agents: dict[str, AgentCommand] = {}
    model: ModelSettings = field(default_factory=ModelSettings)
    dashboard: DashboardSettings = field(default_factory=DashboardSettings)
    spend: SpendSettings = field(default_factory=SpendSettings)
    server: ServerSettings = field(default_factory=ServerSettings)
    apps: AppSettings = field(default_factory=AppSettings)
    subagents: SubagentSettings = field(default_factory=SubagentSettings)
    channels: Channels = field(default_factory=Channels)

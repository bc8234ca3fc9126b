"""The ways in which a turn ends, which of them resume by themselves, and what a person is told of each."""

import enum
from typing import NamedTuple, assert_never

from msgspec import Struct

from kirocrew.errors import N_
from kirocrew.settings import DashboardSettings


class Ending(enum.StrEnum):
    COMPLETED = "completed"
    GATEWAY_RESTART_INTERRUPTION = "gateway_restart_interruption"
    TRANSIENT_GIVE_UP = "transient_give_up"
    SESSION_START_FAILED = "session_start_failed"
    RETRY_INVITED = "retry_invited"
    USAGE_LIMIT = "usage_limit"
    TURN_TIMEOUT = "turn_timeout"
    STOPPED = "stopped"
    CHAT_CLOSED = "chat_closed"
    AUTH = "auth"
    ENTITLEMENT = "entitlement"
    CONTEXT_OVERFLOW = "context_overflow"
    REFUSAL = "refusal"
    SPEND_LIMIT = "spend_limit"
    TURN_FAILED = "turn_failed"


CHOSEN = frozenset({Ending.STOPPED, Ending.CHAT_CLOSED})
"""Somebody asked for these, so they are no failure."""


class Outcome(Struct, frozen=True):
    """An ending, with what the code that saw it knows."""

    ending: Ending
    detail: str = ""
    retry_after: float | None = None
    progressed: bool = False
    """The agent wrote text or called a tool."""
    answered: bool = False
    """The agent answered the prompt, if only with an error, so its session holds this turn."""

    def __str__(self) -> str:
        return f"{WORDS[self.ending].cause} {self.detail}".strip()


def resumes(ending: Ending, settings: DashboardSettings) -> bool:
    match ending:
        case (
            Ending.GATEWAY_RESTART_INTERRUPTION
            | Ending.TRANSIENT_GIVE_UP
            | Ending.SESSION_START_FAILED
            | Ending.RETRY_INVITED
        ):
            return settings.resume_interrupted_turns
        case Ending.USAGE_LIMIT:
            return settings.resume_interrupted_turns and settings.resume_after_usage_limit
        case Ending.TURN_TIMEOUT:
            return settings.resume_interrupted_turns and settings.resume_after_turn_limit
        case (
            Ending.COMPLETED
            | Ending.STOPPED
            | Ending.CHAT_CLOSED
            | Ending.AUTH
            | Ending.ENTITLEMENT
            | Ending.CONTEXT_OVERFLOW
            | Ending.REFUSAL
            | Ending.SPEND_LIMIT
            | Ending.TURN_FAILED
        ):
            return False
    assert_never(ending)


class Words(NamedTuple):
    cause: str
    advice: str = ""


_RESUME = N_("Press Resume to go on.")

WORDS = {
    Ending.GATEWAY_RESTART_INTERRUPTION: Words(N_("The app restarted during this turn."), _RESUME),
    Ending.TRANSIENT_GIVE_UP: Words(N_("The model provider kept failing."), _RESUME),
    Ending.SESSION_START_FAILED: Words(N_("The agent would not start."), N_("Fix the cause, then press Resume.")),
    Ending.RETRY_INVITED: Words(N_("The agent stopped answering."), _RESUME),
    Ending.USAGE_LIMIT: Words(N_("The provider's usage limit is reached."), N_("Press Resume once it has reset.")),
    Ending.TURN_TIMEOUT: Words(N_("The turn reached its time limit."), _RESUME),
    Ending.STOPPED: Words(N_("Stopped.")),
    Ending.CHAT_CLOSED: Words(N_("The chat was closed during this turn.")),
    Ending.AUTH: Words(
        N_("The provider did not accept the key or sign-in."),
        N_("Correct the key in Settings or sign the agent in, then press Resume."),
    ),
    Ending.ENTITLEMENT: Words(
        N_("This account cannot use that model."), N_("Choose another model or plan, then press Resume.")
    ),
    Ending.CONTEXT_OVERFLOW: Words(
        N_("The conversation is too long for the model."), N_("Press Compress to summarise it and go on.")
    ),
    Ending.REFUSAL: Words(N_("The model declined this request."), N_("Ask in another way.")),
    Ending.SPEND_LIMIT: Words(
        N_("The daily cap on unattended work is reached."), N_("Press Resume to go on, or raise the cap in Settings.")
    ),
    Ending.TURN_FAILED: Words(N_("The turn did not finish."), _RESUME),
}

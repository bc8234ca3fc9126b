"""What can go wrong with a channel: refusals for the owner, and the three ways in which a platform fails."""

from kirocrew.errors import N_, ErrorCode


class ChannelCode(ErrorCode):
    CHANNEL_SETUP_FAILED = 400, N_("The platform could not be set up, so nothing was saved.")
    CHANNEL_NOT_FOUND = 404, N_("There is no such platform. Choose slack or discord.")
    CHANNEL_NOT_CONNECTED = 409, N_("This platform is not connected. See Channels in Settings.")
    CHANNEL_NOT_PAIRED = 409, N_("Nobody is paired on this platform yet. Pair in Settings, under Channels.")
    CHANNEL_REFUSED = 409, N_("The platform refused to start a thread there.")
    CHAT_NOT_LINKABLE = 409, N_("An incognito, temporary or sub-agent's chat cannot be linked to a thread.")
    CHANNEL_UNREACHABLE = 502, N_("The platform did not answer. Try again in a moment.")


class Unreachable(Exception):
    """No usable answer came. The request may or may not have been carried out, and a later one may work."""


class Refused(Exception):
    """This request was not carried out, and never will be. Others may work."""


class Gone(Refused):
    """What the request names does not exist, or no longer does."""


class Misconfigured(Exception):
    """Nothing works until the owner acts. The message says how."""

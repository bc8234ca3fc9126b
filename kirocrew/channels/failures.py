"""The ways in which a platform fails."""


class Unreachable(Exception):
    """No usable answer came. The request may or may not have been carried out, and a later one may work."""


class Refused(Exception):
    """This request was not carried out, and never will be. Others may work."""


class Gone(Refused):
    """What the request names does not exist, or no longer does."""


class Misconfigured(Exception):
    """Nothing works until the owner acts. The message says how."""

"""The refusals that concern apps."""

import enum

from kirocrew.errors import N_, ErrorCode


@enum.unique
class AppCode(ErrorCode):
    INVALID_APP_SECRET = 403, N_("No app has that name and that secret.")
    APP_DISABLED = 403, N_("This app is disabled. The owner can enable it with `kirocrew app enable`.")
    APP_NOT_FOUND = 404, N_("No app has that name.")
    CONSENT_REQUIRED = 409, N_("This app now asks for more than it was granted.")

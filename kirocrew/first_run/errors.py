"""Why a choice of agent or model was not saved."""

import enum

from kirocrew.errors import N_, ErrorCode


@enum.unique
class SetupCode(ErrorCode):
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

"""The built-in agent's API key. It is saved together with its endpoint, and is never given for another."""

import os

import msgspec
from msgspec import Struct

from kirocrew.home import Home
from kirocrew.settings import ModelSettings

SECRET = "model_key"
OWN_ENDPOINTS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


class Saved(Struct, frozen=True):
    endpoint: str = ""
    key: str = ""
    variable: str = ""
    """The environment variable that it was copied from, if any."""


def endpoint(model: ModelSettings) -> str:
    return model.base_url.strip().rstrip("/") or OWN_ENDPOINTS[model.provider]


def find(home: Home, model: ModelSettings) -> str:
    """The key for that model's endpoint, or an empty string."""
    saved = load(home)
    if saved.endpoint == endpoint(model):
        return saved.key
    return "" if model.key_env == saved.variable else os.environ.get(model.key_env, "")


def save(home: Home, model: ModelSettings, key: str) -> None:
    home.save_secret(SECRET, msgspec.json.encode(Saved(endpoint(model), key, model.key_env)).decode())


def load(home: Home) -> Saved:
    try:
        return msgspec.json.decode(home.secret(SECRET) or "{}", type=Saved)
    except msgspec.DecodeError:
        return Saved()  # It names no endpoint, so it is a key for none.

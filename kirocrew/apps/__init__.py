"""Apps: programs that the owner has let in, each with the permissions that its app.json declares."""

from kirocrew.apps.events import AppDisabled, AppEnabled, AppInstalled, AppRemoved, AppSignedOut
from kirocrew.apps.manifest import Manifest
from kirocrew.apps.permissions import Permissions
from kirocrew.apps.registry import is_enabled, permissions_of, require

__all__ = [
    "AppDisabled",
    "AppEnabled",
    "AppInstalled",
    "AppRemoved",
    "AppSignedOut",
    "Manifest",
    "Permissions",
    "is_enabled",
    "permissions_of",
    "require",
]

"""What can happen to an app."""

from kirocrew.apps.manifest import Manifest
from kirocrew.events import Event


class AppEvent(Event, frozen=True):
    name: str


class AppInstalled(AppEvent, frozen=True):
    """It was added, or added again with this manifest. A reaction's `ApiError` refuses that."""

    manifest: Manifest
    enabled: bool


class AppDisabled(AppEvent, frozen=True):
    pass


class AppEnabled(AppEvent, frozen=True):
    pass


class AppRemoved(AppEvent, frozen=True):
    """Nothing may stay under its name, which another app can now take."""


class AppSignedOut(AppEvent, frozen=True):
    """All its tokens are revoked, also expired ones that still hold a stream open."""

"""app.json: what an app says it is, and what it asks for."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from kirocrew.apps.permissions import Permissions
from kirocrew.dashboard.chat_api.validators import Request
from kirocrew.errors import ApiError, Code

MAX_BYTES = 256_000
_NAME = "[a-z0-9][a-z0-9_.-]{0,63}"  # It names a folder, on disks that ignore letter case too.


class Manifest(Request, rename="camel"):
    """The content of app.json. Each of `crons` is a job, with the fields that `POST /api/crons` takes."""

    name: Annotated[str, Meta(pattern=f"^{_NAME}$")]
    permissions: Permissions
    version: Annotated[str, Meta(max_length=64)] = ""
    display_name: Annotated[str, Meta(max_length=200)] = ""
    description: Annotated[str, Meta(max_length=4000)] = ""
    crons: Annotated[list[dict[str, Any]], Meta(max_length=100)] = []

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        name, permissions = fields.get("name"), fields.get("permissions")
        if isinstance(name, str) and not re.fullmatch(_NAME, name):
            raise ApiError(Code.INVALID_FIELD, "`name` is up to 64 of a-z, 0-9, _ . and -, a letter or digit first")
        if isinstance(permissions, dict):  # A null is an absent field there too.
            for unset in [key for key, value in permissions.items() if value is None]:
                del permissions[unset]

    def beyond(self, granted: "Manifest") -> list[str]:
        """What needs the owner's consent again. An app that may make jobs itself needs none for those it declares."""
        jobs = [] if granted.permissions.cron else [job for job in self.crons if job not in granted.crons]
        return [*self.permissions.beyond(granted.permissions), *(f"crons {job.get('name', '')}" for job in jobs)]

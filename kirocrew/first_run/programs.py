"""Whether an agent's program is there to be started."""

import os
import shutil
from collections.abc import Mapping


def is_installed(program: str, environment: Mapping[str, str]) -> bool:
    path = os.path.expanduser(program)  # noqa: PTH111 - Path's form raises on an unknown user
    return shutil.which(path, path=environment.get("PATH")) is not None

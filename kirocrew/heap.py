"""Keeps many objects at once from the garbage collector, whose pass over them would hold the event loop."""

import contextlib
import gc
import importlib
import sys
import threading
from collections.abc import Iterator
from types import ModuleType

_lock = threading.Lock()
_pausing: set[object] = set()  # One for the process, as the collector is.


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """For work in a thread that builds a large structure and then drops it. The pause ends with its last user."""
    user = object()
    with _lock:
        _pausing.add(user)
        gc.disable()
    try:
        yield
    finally:
        with _lock:
            _pausing.remove(user)
            if not _pausing:
                gc.enable()


def import_for_good(name: str) -> ModuleType:
    """For a heavy library, in a thread."""
    if name in sys.modules:
        return importlib.import_module(name)  # It waits for another thread's import to end.
    with uncollected():
        module = importlib.import_module(name)
        gc.freeze()  # With whatever else is alive, so a cycle among that is never freed. It happens once a library.
    return module

"""Routes, pages and tools are found by their folder, so that a feature is added without editing a list."""

import importlib
import pkgutil
from collections.abc import Iterable
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


def modules_in(*packages: ModuleType) -> list[ModuleType]:
    return [
        importlib.import_module(f"{package.__name__}.{module.name}")
        for package in packages
        for module in pkgutil.iter_modules(package.__path__)
        if not module.ispkg
    ]


def declared(kind: type[T], modules: Iterable[ModuleType]) -> list[T]:
    """Each object of that kind once, though another module may import it."""
    return list(dict.fromkeys(each for module in modules for each in vars(module).values() if isinstance(each, kind)))

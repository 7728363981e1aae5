"""Lets a module file name its widget, logic and self-test without importing them while Slicer starts."""

import importlib
from collections.abc import Callable
from typing import Any


def lazyClasses(namespace: dict[str, Any], **homes: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A module's `__getattr__` and `__dir__`, given each class name and the module that defines it."""

    def load(name: str) -> Any:
        return getattr(importlib.import_module(homes[name]), name)

    def getAttribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(name)
        if name.endswith("Widget"):  # Slicer looks this up as it starts, but calls it only when the panel is opened.
            return lambda parent=None: load(name)(parent)
        return load(name)

    return getAttribute, lambda: [*namespace, *homes]

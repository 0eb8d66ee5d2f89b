"""Makers of the many `Config` methods that only store or return a setting."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any


class Switches:
    """Remembers what was set, for the getters, and the calls that set it, for a model that goes to Paddle itself."""

    def __init__(self) -> None:
        self._settings: dict[str, Any] = {}
        self._calls: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = []

    def __init_subclass__(cls) -> None:
        for name, method in list(vars(cls).items()):
            if isinstance(method, FunctionType) and not name.startswith("_"):
                setattr(cls, name, _recording(name, method))


def _recording(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def recorded(self: Switches, *arguments: object, **keywords: object) -> Any:
        if (result := method(self, *arguments, **keywords)) is None:
            self._calls.append((name, arguments, keywords))
        return result

    return recorded


def hint(self: Switches, *arguments: object, **keywords: object) -> None:
    """Tunes Paddle without changing what a program computes. Sampan makes this choice itself."""


def setter(key: str, value: object) -> Callable[..., None]:
    def method(self: Switches, *arguments: object, **keywords: object) -> None:
        self._settings[key] = value

    return method


def toggle(key: str) -> Callable[..., None]:
    def method(self: Switches, x: bool = True) -> None:
        self._settings[key] = bool(x)

    return method


def getter(key: str, default: object = False) -> Callable[[Any], Any]:
    def method(self: Switches) -> Any:
        return self._settings.get(key, default)

    return method

"""The engine that we stand in for, where it is installed. It is imported only once a model needs it.

Its own name is taken, so it is imported under another, and its modules' imports of each other are sent there too.
"""

import builtins
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import ModuleType
from typing import Any

from sampan._stand_in.finder import REPLACED, has_finder, installed_spec
from sampan._stand_in.switches import warn_once

_SUFFIX = "_itself"

# By package: the real module, if it was imported before we took its place.
displaced: dict[str, ModuleType] = {}


def real_spec(package: str) -> ModuleSpec | None:
    spec = installed_spec(package)
    name = REPLACED[package]
    return spec if spec is None or name == package else installed_spec(name, spec.submodule_search_locations)


def real_engine(package: str) -> Any:
    """The real `onnxruntime` or `paddle.inference`, or None."""
    if package in displaced:
        return displaced[package]
    if (spec := real_spec(package)) is None:
        return None
    try:
        if not has_finder(package):
            return import_module(spec.name)
        if not any(isinstance(finder, _Renamer) and finder.real.name == spec.name for finder in sys.meta_path):
            sys.meta_path.insert(0, _Renamer(spec))
        return import_module(spec.name + _SUFFIX)
    except ImportError as error:
        warn_once(f"{package} is installed, but cannot be imported: {error}")
        return None


def warn_of_handing_over(engine: str, refusal: Exception) -> None:
    warn_once(f"this model runs on {engine} itself, because {refusal}")


class _Renamer:
    def __init__(self, real: ModuleSpec) -> None:
        self.real = real

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        alias = self.real.name + _SUFFIX
        if name == alias:
            spec = spec_from_file_location(alias, self.real.origin)
        else:
            spec = PathFinder.find_spec(name, path) if name.startswith(f"{alias}.") else None
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _RedirectingLoader(name, spec.loader.path)
        return spec


class _RedirectingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _redirected_import}
        super().exec_module(module)


def _redirected_import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    for taken in REPLACED.values():
        if level == 0 and f"{name}.".startswith(f"{taken}."):
            name = taken + _SUFFIX + name.removeprefix(taken)
    return __import__(name, globals, locals, fromlist, level)

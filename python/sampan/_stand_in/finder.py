"""The import finder that answers for `paddle` or `onnxruntime`.

The start-up hook and child processes run this file by its path, so it imports neither Sampan nor NumPy until the
package is really imported.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# The module that we answer for even if the real package is installed.
REPLACED = {"paddle": "paddle.inference", "onnxruntime": "onnxruntime"}


def not_covered(name: str) -> str:
    return f"{name} is not available: Sampan stands in for {name.partition('.')[0]} here, and covers inference only"


class Finder:
    def __init__(self, package: str) -> None:
        self.sampan_stands_in_for = package

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        package = self.sampan_stands_in_for
        if name == REPLACED[package] or (name == package and not installed_spec(package)):
            # A child process may be the Python of another environment.
            has_sampan = "sampan" in sys.modules or installed_spec("sampan")
            return ModuleSpec(name, self, origin="sampan", is_package=True) if has_sampan else None  # type: ignore[arg-type]
        if name.startswith(f"{package}.") and is_stand_in(sys.modules.get(package)) and not path:
            raise ModuleNotFoundError(not_covered(name))  # with `name=`, `from package import x` would drop the text
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        import_module(f"sampan.{self.sampan_stands_in_for}._namespace").fill(module)


def installed_spec(name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
    """What would be imported without us. A folder without `__init__.py`, as uninstalling may leave, does not count."""
    others = [one for one in sys.meta_path if hasattr(one, "find_spec") and not hasattr(one, "sampan_stands_in_for")]
    return next((spec for finder in others if (spec := finder.find_spec(name, path)) and spec.origin), None)


def is_stand_in(module: ModuleType | None) -> bool:
    return getattr(getattr(module, "__spec__", None), "origin", None) == "sampan"


def has_finder(package: str) -> bool:
    return any(getattr(finder, "sampan_stands_in_for", None) == package for finder in sys.meta_path)


def add_finder(package: str) -> None:
    if not has_finder(package):
        sys.meta_path.insert(0, Finder(package))

"""Putting our modules in the place of another package's."""

import importlib
import sys
import warnings
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType

from sampan._stand_in.finder import REPLACED, add_finder, is_stand_in, not_covered
from sampan._stand_in.inheritance import bequeath
from sampan._stand_in.real import displaced

Names = Mapping[str, object]


def install(package: str) -> None:
    add_finder(package)
    bequeath(package)
    name = REPLACED[package]
    if sys.modules.get(name) is None or is_stand_in(sys.modules[name]):
        return
    displaced[package] = sys.modules[name]
    for loaded in [loaded for loaded in sys.modules if f"{loaded}.".startswith(f"{name}.")]:
        del sys.modules[loaded]
    importlib.import_module(name)  # this also rebinds the attribute of its parent
    warnings.warn(
        f"{name} was imported before sampan.{package}.install(), so names taken from it earlier do not use Sampan",
        RuntimeWarning,
        stacklevel=3,
    )


def populate(module: ModuleType, tree: Mapping[str, Names], real: Callable[[str], object] = lambda name: None) -> None:
    """Gives the module its names in `tree`, and makes its children there.

    Any other name is taken from the `real` module of that name if it has it, or raises AttributeError, so `hasattr`
    still tells what is there.
    """

    def look_further(name: str) -> object:
        if not name.startswith("_") and hasattr(theirs := real(module.__name__), name):
            return getattr(theirs, name)
        raise AttributeError(not_covered(f"{module.__name__}.{name}"))

    vars(module).update(tree[module.__name__], __getattr__=look_further)
    for name in tree:
        parent, _, attribute = name.rpartition(".")
        if parent == module.__name__:
            sys.modules[name] = child = module_from_spec(ModuleSpec(name, None, origin="sampan", is_package=True))
            setattr(module, attribute, child)
            populate(child, tree, real)


def exported_by(module: ModuleType) -> dict[str, object]:
    return {name: getattr(module, name) for name in module.__all__}

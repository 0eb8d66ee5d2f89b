"""The load options on their way into the native layer, whose table says what kind of value each takes."""

import numbers
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from sampan import _core
from sampan._devices import find_plugins
from sampan.errors import InputError, PrecisionWarning
from sampan.processing import as_argmax, as_pictures

Options = Mapping[str, Any]


def as_names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def as_threads(count: int | None) -> int | None:
    if count is not None and not (isinstance(count, numbers.Integral) and 1 <= count < 2**31):
        raise InputError(f"threads must be a positive number or None, not {count}")
    return count


def _as_byte_count(limit: int | None) -> int | None:
    if limit is not None and not 0 <= limit < 2**63:
        raise InputError(f"memory_limit must be a number of bytes or None, not {limit}")
    return None if limit is None else int(limit)


# From what the caller gave to a checked value of our own, which pickles and may be given again.
_KINDS: dict[str, Callable[[Any], Any]] = {
    "text": lambda text: text,
    "count": as_threads,
    "flag": bool,
    "bytes": _as_byte_count,
    "path": lambda path: None if path is None else os.fsdecode(path),
    "names": as_names,
}
_SETTLE = {name: _KINDS[kind] for name, kind, *_ in _core.option_table()} | {
    "pictures": as_pictures,
    "argmax": as_argmax,
}

# The options that are lists of records, and the native class of each.
_RECORDS: dict[str, Callable[..., object]] = {"pictures": _core.Picture, "argmax": _core.Argmax}


def settled(options: Options) -> Options:
    return {name: _SETTLE[name](value) for name, value in options.items()}


@cache
def _say_once_that_bfloat16_is_not_native() -> None:
    message = 'this CPU has no bfloat16 arithmetic: precision "bf16" shrinks the weights, but computes in float32'
    warnings.warn(message, PrecisionWarning, stacklevel=1)


def native_options(options: Options) -> _core.LoadOptions:
    """Takes settled options. None leaves a field as the native layer sets it."""
    native = _core.LoadOptions()
    for name, value in options.items():
        if value is None:
            continue
        try:
            setattr(native, name, [_RECORDS[name](*record) for record in value] if name in _RECORDS else value)
        except TypeError:  # also for a string that is not Unicode, as a command line's bytes may be
            raise InputError(f"the option {name} cannot be {value!r}") from None
    if (native.precision, native.device) == ("bf16", "cpu") and not _core.has_bfloat16_arithmetic():
        _say_once_that_bfloat16_is_not_native()
    if native.device not in ("cpu", "reference"):
        find_plugins()
    return native

"""Following another engine's switches as far as this machine allows. src/compat/switches.h says what they mean."""

import warnings
from collections.abc import Callable
from functools import cache

from sampan import _core
from sampan._devices import devices
from sampan.errors import Error
from sampan.model import Model

_PLANNED = ("device", "threads", "precision", "bfloat16_op_types", "optimize", "disable")

_warned: set[str] = set()


def warn_once(message: str) -> None:
    """Once in a process, whatever the warning filters say: a client repeats its switches for every model."""
    if message not in _warned:
        _warned.add(message)
        warnings.warn(f"Sampan: {message}", RuntimeWarning, stacklevel=2)


@cache
def usable_gpus() -> int:
    return sum(device.name.partition(":")[0] == "cuda" and device.problem is None for device in devices())


def load_as_asked(load: Callable[..., Model], **asked: object) -> tuple[Model, str]:
    """The model and its device. The keywords are fields of `Switches`; what cannot be had is warned of."""
    switches = _core.Switches()
    for name, value in asked.items():
        setattr(switches, name, value)
    attempts, shortfalls = _core.plan_load(switches)
    cause = ""
    while True:
        native, outcome = attempts.pop(0)
        options = {name: getattr(native, name) for name in _PLANNED}
        try:
            model = load(**options | {"threads": options["threads"] or None})
        except Error as error:
            if not attempts:
                raise
            cause = str(error)
            continue
        for message in [*shortfalls, f"{outcome}, because {cause}"] if cause else shortfalls:
            warn_once(message)
        return model, native.device

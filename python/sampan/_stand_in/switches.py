"""Following another engine's switches as far as this machine allows."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from sampan import _core
from sampan.errors import DeviceError
from sampan.model import Model

_warned: set[str] = set()


def warn_once(message: str) -> None:
    """Once in a process, whatever the warning filters say: a client repeats its switches for every model."""
    if message not in _warned:
        _warned.add(message)
        warnings.warn(f"Sampan: {message}", RuntimeWarning, stacklevel=2)


def capped_threads(requested: int | None) -> int | None:
    """Clients ask for 10 threads on any machine. No request leaves Sampan's default."""
    return min(requested, _core.default_threads()) if requested is not None and requested > 0 else None


def load_preferring(load: Callable[..., Model], wanted: Mapping[str, Any], otherwise: Mapping[str, Any]) -> Model:
    """Load with the options `wanted`, or warn and load with `otherwise` if they name a device that is unusable."""
    try:
        return load(**wanted)
    except DeviceError as error:
        model = load(**otherwise)
        warn_once(f"running on the CPU, because {error}")
        return model

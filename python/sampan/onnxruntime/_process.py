"""ONNX Runtime's functions that concern the whole process."""

from sampan import _core
from sampan._devices import devices

VERSION = "1.32.0"  # the release whose API this follows

seed: int | None = None


def set_seed(value: int, /) -> None:
    """The random ops of each session that is made from now on draw a sequence that depends on this alone."""
    global seed
    seed = value


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"ORT Build Info: Sampan {_core.version()} stands in for {VERSION}, with {_core.isa()}"


def has_collective_ops() -> bool:
    return False


def print_debug_info() -> None:
    print(get_build_info(), *(f"{one.name}: {one.problem or one.description}" for one in devices()), sep="\n")


def _hint(*arguments: object, **keywords: object) -> None:
    """Sampan logs nothing, sends nothing, loads its own libraries, and shares its threads and memory by itself."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = _hint
set_default_logger_callback = set_default_logger_severity = set_default_logger_verbosity = _hint
create_and_register_allocator = create_and_register_allocator_v2 = set_global_thread_pool_sizes = _hint

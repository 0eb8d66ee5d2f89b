"""The options of a session and of a run. Each can be made again as the real engine's, for a model that goes to it."""

import copy
from collections.abc import Callable
from enum import IntEnum
from typing import Any

from sampan.onnxruntime._values import OrtValue


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _recorded(name: str) -> Callable[..., None]:
    def method(self: "_Options", *arguments: object) -> None:
        self._calls = (*self._calls, (name, arguments))

    return method


class _Options:
    """Takes any attribute, and remembers the calls made on it."""

    log_severity_level, log_verbosity_level = -1, 0
    logid = ""
    _calls: tuple[tuple[str, tuple[Any, ...]], ...] = ()

    def _pairs(self, method: str) -> dict[str, Any]:
        """What that method was given, by its first argument."""
        return {arguments[0]: arguments[1] for name, arguments in self._calls if name == method}

    def _entry(self, method: str, key: str) -> str:
        if key not in self._pairs(method):
            raise RuntimeError(f"{type(self).__name__} has no entry {key!r}")
        return str(self._pairs(method)[key])

    def _apply_to(self, theirs: Any, real: Any, kept: list[object]) -> Any:
        """`kept` receives the values that must outlive `theirs`."""

        def converted(value: Any) -> Any:
            if isinstance(value, OrtValue):
                kept.append(real.OrtValue.ortvalue_from_numpy(value.numpy()))
                return kept[-1]
            if isinstance(value, list):
                return list(map(converted, value))
            return getattr(getattr(real, type(value).__name__), value.name) if isinstance(value, IntEnum) else value

        for name, value in vars(self).items():
            if not name.startswith("_") and hasattr(theirs, name):
                setattr(theirs, name, converted(value))
        for name, arguments in self._calls:
            getattr(theirs, name)(*map(converted, arguments))
        return theirs


class SessionOptions(_Options):
    """Sampan follows the first five attributes, and the sizes that are overridden. The rest tune the real engine."""

    intra_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena = True
    enable_profiling = False
    profile_file_prefix = "onnxruntime_profile_"
    optimized_model_filepath = ""
    inter_op_num_threads = 0
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    enable_mem_pattern = enable_mem_reuse = use_per_session_threads = True
    use_deterministic_compute = False

    add_session_config_entry = _recorded("add_session_config_entry")
    add_free_dimension_override_by_name = _recorded("add_free_dimension_override_by_name")
    add_free_dimension_override_by_denotation = _recorded("add_free_dimension_override_by_denotation")
    add_provider = _recorded("add_provider")
    register_custom_ops_library = _recorded("register_custom_ops_library")
    set_load_cancellation_flag = _recorded("set_load_cancellation_flag")
    add_initializer = _recorded("add_initializer")
    add_external_initializers = _recorded("add_external_initializers")
    add_external_initializers_from_files_in_memory = _recorded("add_external_initializers_from_files_in_memory")

    def get_session_config_entry(self, key: str) -> str:
        return self._entry("add_session_config_entry", key)

    def has_providers(self) -> bool:
        return bool(self._pairs("add_provider"))

    def _replaces_weights(self) -> bool:
        return any("initializer" in name for name, _ in self._calls)

    def _with(self, **attributes: object) -> "SessionOptions":
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed


class RunOptions(_Options):
    """Setting `terminate`, from any thread, ends the runs that were given these options."""

    only_execute_path_to_fetches = False
    _terminate = False
    _theirs: Any = None

    add_run_config_entry = _recorded("add_run_config_entry")

    def get_run_config_entry(self, key: str) -> str:
        return self._entry("add_run_config_entry", key)

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = value
        if self._theirs is not None:
            self._theirs.terminate = value

    def _shrinks_memory(self) -> bool:
        return bool(self._pairs("add_run_config_entry").get("memory.enable_memory_arena_shrinkage"))

    def _as_real(self, real: Any) -> Any:
        """All runs share one, so that `terminate` reaches them all."""
        theirs = vars(self).setdefault("_theirs", self._apply_to(real.RunOptions(), real, []))
        theirs.terminate = self._terminate
        return theirs

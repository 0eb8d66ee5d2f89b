"""`onnxruntime.InferenceSession` and its companions, as a thin layer over `sampan.Model`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sampan._arrays import Array, dtype_name
from sampan._sources import PathLike
from sampan._stand_in.switches import capped_threads, load_preferring, warn_once
from sampan.errors import InputError
from sampan.model import Model, TensorInfo, load, load_memory

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

ProviderOptions = Mapping[str, Any]
Providers = Sequence[str | tuple[str, ProviderOptions]]


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Takes any attribute. Sampan follows the first two."""

    intra_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads = 0
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena = enable_mem_pattern = enable_mem_reuse = True
    enable_profiling = use_deterministic_compute = False
    log_severity_level, log_verbosity_level = -1, 0
    logid = optimized_model_filepath = ""

    def add_session_config_entry(self, key: str, value: str) -> None:
        """These entries tune ONNX Runtime's own kernels and threads."""


class RunOptions:
    """Takes any attribute. Setting `terminate`, from any thread, ends the runs that were given these options."""

    terminate = False


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Any number of threads may run it at once. It raises Sampan's errors."""

    def __init__(
        self,
        path_or_bytes: PathLike | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **keywords: object,
    ) -> None:
        self._options = options = sess_options or SessionOptions()
        if options.enable_profiling or options.optimized_model_filepath:
            warn_once("a session writes no profile and no optimised model; use `sampan bench` or `sampan inspect`")
        load_model = partial(
            partial(load_memory, path_or_bytes) if isinstance(path_or_bytes, bytes) else partial(load, path_or_bytes),
            threads=capped_threads(options.intra_op_num_threads),
            optimize=options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
        )

        def load_for(provider: str, device: str) -> Model:
            self._providers = list(dict.fromkeys([provider, _CPU]))
            return load_model(device=device)

        on_cpu = {"provider": _CPU, "device": "cpu"}
        gpu = _wanted_gpu(providers or [], provider_options or [])
        if gpu is None:
            self.model = load_for(**on_cpu)
        else:
            self.model = load_preferring(load_for, {"provider": _CUDA, "device": f"cuda:{gpu}"}, on_cpu)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The outputs of these names, or all of them."""
        names = [info.name for info in self.model.outputs]
        if unknown := [name for name in output_names or () if name not in names]:
            raise InputError(f"there is no output {unknown[0]!r}; the model has {', '.join(map(repr, names))}")
        dtypes = {info.name: info.dtype for info in self.model.inputs}
        feed = {name: np.asarray(x, dtypes.get(name)) if isinstance(x, list) else x for name, x in input_feed.items()}
        outputs = self.model.run(feed, should_stop=run_options and (lambda: run_options.terminate))
        return [outputs[names.index(name)] for name in output_names] if output_names else outputs

    def get_inputs(self) -> list[NodeArg]:
        return list(map(_node_arg, self.model.inputs))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(_node_arg, self.model.outputs))

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self.model.metadata)

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_session_options(self) -> SessionOptions:
        return self._options


def get_available_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Sampan logs nothing."""


def disable_telemetry_events() -> None:
    """Sampan sends none."""


def _wanted_gpu(providers: Providers, provider_options: Sequence[ProviderOptions]) -> int | None:
    """The GPU's number, if the CUDA provider comes before the CPU's."""
    for index, provider in enumerate(providers):
        listed = provider_options[index] if index < len(provider_options) else {}
        name, options = (provider, listed) if isinstance(provider, str) else provider
        if name == _CUDA:
            return int(options.get("device_id", 0))
        if name == _CPU:
            break
        warn_once(f"{name} is not supported; the model runs on the next provider")
    return None


def _node_arg(info: TensorInfo) -> NodeArg:
    name = dtype_name(info.dtype)
    element = {"float32": "float", "float64": "double"}.get(name, name)
    return NodeArg(info.name, f"tensor({element})", list(info.shape))

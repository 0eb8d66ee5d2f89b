"""The two things that may run a session's model: Sampan, and for a model that it refuses, ONNX Runtime itself."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from random import Random
from typing import Any

import numpy as np

from sampan import _core
from sampan._stand_in.switches import load_as_asked
from sampan.errors import Error, InputError, UnsupportedError
from sampan.model import load, load_memory
from sampan.onnxruntime import _errors, _process
from sampan.onnxruntime._description import Description, ModelMetadata, NodeArg, describe
from sampan.onnxruntime._options import GraphOptimizationLevel, RunOptions, SessionOptions
from sampan.onnxruntime._profile import Profile
from sampan.onnxruntime._providers import CPU, CUDA, Choice, wanted_gpu

Feed = Mapping[str, Any]


class OnSampan:
    """Loading raises Sampan's own errors, and so does a run that only the real engine could make."""

    def __init__(self, source: str | bytes, options: SessionOptions, choice: Choice) -> None:
        if options._replaces_weights():
            raise UnsupportedError("Sampan takes no initializers from a session's options")
        gpu = wanted_gpu(choice)
        load_model = partial(
            load_as_asked,
            partial(load_memory, source) if isinstance(source, bytes) else partial(load, source),
            threads=options.intra_op_num_threads,
            optimize=options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
            gpu=gpu is not None,
            gpu_id=gpu or 0,
        )
        (self.model, device), opened = _core.files_opened_by(load_model)
        self.description = describe(self.model, source if isinstance(source, bytes) else opened[0], options)
        self.providers: Choice = {CPU: {}} if device == "cpu" else {CUDA: {"device_id": "0"} | choice[CUDA], CPU: {}}
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self.profiling_start_ns = self._profile.start_ns if self._profile else 0
        self._keeps_memory = options.enable_cpu_mem_arena
        self._seeds = None if _process.seed is None else Random(_process.seed)
        self._declared = {arg.name: arg for arg in self.description.inputs + self.description.initializers}
        self._positions = {info.name: position for position, info in enumerate(self.model.outputs)}
        # The model knows nothing of sizes that the options have fixed.
        self._has_overrides = any(name.startswith("add_free_dimension") for name, _ in options._calls)

    def run(self, names: Sequence[str] | None, feed: Feed, options: RunOptions | None) -> list[Any]:
        for name in feed:
            if name not in self._declared:
                raise _unknown("input", name, self._declared)
        for name in names or ():
            if name not in self._positions:
                raise _unknown("output", name, self._positions)
        inputs = {
            name: np.asarray(x, self._declared[name]._dtype()) if isinstance(x, list) else x for name, x in feed.items()
        }
        if self._has_overrides and (fault := self._misfit(inputs)):
            raise _errors.raised_as(_errors.InvalidArgument, fault)
        should_stop = None if options is None else lambda: options.terminate
        seed = None if self._seeds is None else self._seeds.getrandbits(64)
        try:
            outputs = self.model.run(inputs, should_stop=should_stop, seed=seed)
        except UnsupportedError:
            raise
        except Error as error:
            if isinstance(error, InputError) and self._misfit(inputs):
                raise _errors.raised_as(_errors.InvalidArgument, error) from error
            raise _errors.from_sampan(error) from error
        if profile := self._profile:
            profile.add_run(
                self.model.profile([inputs[arg.name] for arg in self.description.inputs]), next(iter(self.providers))
            )
        if not self._keeps_memory or (options and options._shrinks_memory()):
            self.model.trim()
        return [outputs[self._positions[name]] for name in names] if names else outputs

    def end_profiling(self) -> str:
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""

    def _misfit(self, inputs: Feed) -> str | None:
        return next(filter(None, (self._declared[name]._misfit(x) for name, x in inputs.items())), None)


class OnRealEngine:
    model = None

    def __init__(self, real: Any, source: str | bytes, options: SessionOptions, choice: Choice, keywords: Feed) -> None:
        self._real, self._kept = real, list[object]()
        theirs = options._apply_to(real.SessionOptions(), real, self._kept)
        usable = [(name, settings) for name, settings in choice.items() if name in real.get_available_providers()]
        with _translated():
            self._session = session = real.InferenceSession(source, theirs, usable or [(CPU, {})], **keywords)
        inputs, outputs, initializers = (
            [NodeArg(arg.name, arg.type, arg.shape) for arg in listed]
            for listed in (session.get_inputs(), session.get_outputs(), session.get_overridable_initializers())
        )
        metadata = ModelMetadata(*(getattr(session.get_modelmeta(), field.name) for field in fields(ModelMetadata)))
        self.description = Description(inputs, outputs, initializers, metadata)
        self.providers: Choice = {name: session.get_provider_options()[name] for name in session.get_providers()}
        self.profiling_start_ns: int = session.get_profiling_start_time_ns()

    def run(self, names: Sequence[str] | None, feed: Feed, options: RunOptions | None) -> list[Any]:
        with _translated():
            return list(self._session.run(names, feed, options and options._as_real(self._real)))

    def end_profiling(self) -> str:
        return str(self._session.end_profiling())


def _unknown(role: str, name: str, known: Iterable[str]) -> Error:
    listed = ", ".join(map(repr, known))
    return _errors.raised_as(_errors.InvalidArgument, f"there is no {role} {name!r}; the model has {listed}")


@contextmanager
def _translated() -> Iterator[None]:
    """The program knows our exception classes by the real ones' names."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.endswith("pybind11_state") and type(error).__name__ in _errors.CLASSES:
            raise _errors.CLASSES[type(error).__name__](str(error)) from error
        raise

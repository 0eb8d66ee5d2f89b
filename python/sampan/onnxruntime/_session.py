"""`onnxruntime.InferenceSession`."""

import os
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from sampan import _core
from sampan._sources import PathLike
from sampan._stand_in.real import real_engine, warn_of_handing_over
from sampan._stand_in.switches import warn_once
from sampan.errors import Error, ModelError, UnsupportedError
from sampan.onnxruntime import _errors
from sampan.onnxruntime._binding import IOBinding
from sampan.onnxruntime._description import ModelMetadata, NodeArg
from sampan.onnxruntime._engines import Feed, OnRealEngine, OnSampan
from sampan.onnxruntime._memory import OrtMemoryInfo
from sampan.onnxruntime._options import RunOptions, SessionOptions
from sampan.onnxruntime._providers import Choice, ProviderOptions, Providers, chosen
from sampan.onnxruntime._values import OrtValue

Names = Sequence[str] | None


class InferenceSession:
    """Any number of threads may run it at once.

    `model` is the `sampan.Model`. It is None if Sampan has refused the model and ONNX Runtime itself runs it.
    """

    def __init__(
        self,
        path_or_bytes: PathLike | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **keywords: object,
    ) -> None:
        self._source = source = path_or_bytes if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes)
        self._sess_options = (sess_options or SessionOptions())._with()
        self._keywords = keywords
        # Programs read these two private names of ONNX Runtime's.
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        self._open(chosen(providers, provider_options))

    def run(self, output_names: Names, input_feed: Feed, run_options: RunOptions | None = None) -> list[Any]:
        """The outputs of these names, or all of them."""
        feed, engine = self._feed(input_feed), self._engine
        try:
            return engine.run(output_names, feed, run_options)
        except UnsupportedError as refusal:
            if isinstance(engine, OnRealEngine):
                raise
            self._use(self._hand_over(refusal, self._choice))
        return self._engine.run(output_names, feed, run_options)

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Feed, run_options: RunOptions | None = None
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Names,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, "")`, or `callback([], user_data, cause)`."""
        feed = self._feed(input_feed)

        def work() -> None:
            try:
                outputs, cause = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, cause = [], str(error) or repr(error)
            try:
                callback(outputs, user_data, cause)
            except Exception:  # nobody waits for this thread
                traceback.print_exc()

        self._background.submit(work)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._session is not self:
            raise ValueError("an IOBinding runs only on the session that made it")
        iobinding._run(run_options)

    create_ortvalue_from_shape_and_type = staticmethod(OrtValue.ortvalue_from_shape_and_type)

    def get_inputs(self) -> list[NodeArg]:
        return _copies(self._engine.description.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _copies(self._engine.description.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _copies(self._engine.description.initializers)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self.get_inputs()]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self.get_outputs()]

    def get_modelmeta(self) -> ModelMetadata:
        return self._engine.description.metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self._engine.providers)

    def get_provider_options(self) -> Choice:
        return self._engine.providers

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[ProviderOptions] | None = None
    ) -> None:
        """Loads the model again, unless the providers stay as they are."""
        if (choice := chosen(providers, provider_options)) not in (self._choice, self._engine.providers):
            self._open(choice)

    def end_profiling(self) -> str:
        """The trace's file, or "" if none is being taken."""
        return self._engine.end_profiling()

    def get_profiling_start_time_ns(self) -> int:
        return self._engine.profiling_start_ns

    def get_tuning_results(self) -> list[object]:
        return []

    def _hint(self, *arguments: object, **keywords: object) -> None:
        """Concerns a provider that fails during a run, is tuned, or captures graphs. None of Sampan's does."""

    disable_fallback = enable_fallback = set_tuning_results = set_ep_dynamic_options = release_captured_graph = _hint

    def _open(self, choice: Choice) -> None:
        options = self._sess_options
        choice = choice or chosen(list(options._pairs("add_provider").items()), None)
        try:
            engine: OnSampan | OnRealEngine = OnSampan(self._source, options, choice)
        except ModelError as refusal:
            if self._model_path is not None and not Path(self._model_path).exists():
                raise _errors.raised_as(_errors.NoSuchFile, refusal) from refusal
            engine = self._hand_over(refusal, choice)
        except Error as error:
            raise _errors.from_sampan(error) from error
        if options.optimized_model_filepath and isinstance(engine, OnSampan):
            self._write_optimised_model(choice)
        self._choice = choice
        self._use(engine)

    def _use(self, engine: OnSampan | OnRealEngine) -> None:
        self._engine, self.model, self._providers = engine, engine.model, list(engine.providers)
        self._required = [arg.name for arg in engine.description.inputs if not arg.type.startswith("optional")]

    def _hand_over(self, refusal: Error, choice: Choice) -> OnRealEngine:
        """If the real engine refuses the model too, its error is what the program expects."""
        if (real := real_engine("onnxruntime")) is None:
            raise _errors.from_sampan(refusal) from refusal
        engine = OnRealEngine(real, self._source, self._sess_options, choice, self._keywords)
        warn_of_handing_over("ONNX Runtime", refusal)
        return engine

    def _write_optimised_model(self, choice: Choice) -> None:
        """Only the real engine can. Its tools depend on that file."""
        if (real := real_engine("onnxruntime")) is None:
            warn_once("no optimised model is written; Sampan optimises a model as it loads")
        else:
            OnRealEngine(real, self._source, self._sess_options._with(enable_profiling=False), choice, self._keywords)

    def _feed(self, given: Feed) -> Feed:
        feed = {name: x._contents if isinstance(x, OrtValue) else x for name, x in given.items() if x is not None}
        if missing := [name for name in self._required if name not in feed]:
            raise _errors.MissingFeed(f"Required inputs ({missing}) are missing from input feed ({list(feed)}).")
        return feed

    @cached_property
    def _background(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(_core.default_threads(), "sampan-run-async")


def _copies(arguments: list[NodeArg]) -> list[NodeArg]:
    """Programs write numbers into a shape that they have been given."""
    return [NodeArg(arg.name, arg.type, list(arg.shape)) for arg in arguments]

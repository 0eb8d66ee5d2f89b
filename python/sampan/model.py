"""Loading and running models."""

import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeGuard, overload

import numpy as np
from numpy.typing import ArrayLike

from sampan import _core
from sampan._arrays import Array, from_native, is_native, known_sizes, numpy_dtype, to_native
from sampan._dlpack import DeviceArray, SupportsDLPack, capsule_of, needs_capsule
from sampan._options import Options, as_names, as_threads, native_options, settled
from sampan._sources import Contents, Memory, PathLike, Source, load_contents, load_files
from sampan._text import printable_lines, quote, type_text
from sampan.errors import DTypeError, InputError, ModelError
from sampan.processing import Argmax, Picture

Input = ArrayLike | SupportsDLPack
Inputs = Mapping[str, Input] | Sequence[Input]


class TensorInfo(NamedTuple):
    """An input or output of a model. A size that is not fixed is None."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]


class ProfileEntry(NamedTuple):
    """One kernel of a run. `op_type` and `name` are the model file's; `kernel` says what ran."""

    op_type: str
    name: str
    kernel: str
    seconds: float
    flops: float


class OpPlacement(NamedTuple):
    """Where an op runs. `op` is as `Model.op_types` lists it; `op_type` and `name` are the model file's.

    Ops that are compiled together share a `piece`. `reason` says why an op is not on the device that was asked for.
    """

    op: str
    op_type: str
    name: str
    device: str
    piece: int
    reason: str


class Model:
    """A loaded model. It is immutable, and any number of threads may run it at once.

    Its pickle holds the model's files and its options, and unpickling loads them again.
    """

    def __init__(self, native: _core.Model, origin: tuple[Source, Options] | None = None) -> None:
        self._native = native
        self._origin = origin
        self._inputs = _describe(native.inputs())
        self._outputs = _describe(native.outputs())
        self._names = dict.fromkeys(info.name for info in self._inputs).keys()
        self._gives_bfloat16 = any(dtype == "bfloat16" for _, dtype, _ in native.outputs())

    @property
    def inputs(self) -> list[TensorInfo]:
        return list(self._inputs)

    @property
    def outputs(self) -> list[TensorInfo]:
        return list(self._outputs)

    @property
    def metadata(self) -> dict[str, str]:
        """The `metadata_props` of an ONNX file. Paddle models have none."""
        return self._native.metadata()

    @overload
    def run(
        self,
        inputs: Inputs,
        *,
        timeout: float | None = None,
        should_stop: Callable[[], object] | None = None,
        threads: int | None = None,
        seed: int | None = None,
        keep_on_device: Literal[False] = False,
    ) -> list[Array]: ...

    @overload
    def run(
        self,
        inputs: Inputs,
        *,
        timeout: float | None = None,
        should_stop: Callable[[], object] | None = None,
        threads: int | None = None,
        seed: int | None = None,
        keep_on_device: Literal[True],
    ) -> list[DeviceArray]: ...

    def run(
        self,
        inputs: Inputs,
        *,
        timeout: float | None = None,
        should_stop: Callable[[], object] | None = None,
        threads: int | None = None,
        seed: int | None = None,
        keep_on_device: bool = False,
    ) -> list[Array] | list[DeviceArray]:
        """Run on arrays given by name, or as a list in input order; return new row-major arrays in output order.

        An input may be any DLPack array, in the host's memory or in the device's own.

        Args:
            timeout: the seconds after which the run ends with `CancelledError`.
            should_stop: asked on this thread at the start and then about every 50 ms; a true answer ends the run in
                the same way. The `is_set` of a `threading.Event` lets another thread cancel.
            threads: how many this run may use; by default as many as at loading. The results have the same bits.
            seed: makes random ops draw the same numbers in every run with it. By default each run draws new ones.
            keep_on_device: return each output as a `DeviceArray`, which any library's `from_dlpack` takes.
        """
        limits = _as_timeout(timeout), should_stop, as_threads(threads) or 0, _as_seed(seed)
        model = self._taking(inputs) if _is_mapping(inputs) and len(inputs) > len(self._inputs) else self
        values = model._in_order(inputs)
        if all(map(is_native, values)) and not keep_on_device:
            outputs: list[Any] = model._native.run(values, *limits)  # type: ignore[arg-type]
        elif not keep_on_device and not any(map(needs_capsule, values)):
            outputs = model._native.run(list(map(_as_array, model._inputs, values)), *limits)
        else:
            pairs = zip(model._inputs, values, strict=True)
            feeds = [(_as_capsule if needs_capsule(value) else _as_array)(info, value) for info, value in pairs]
            outputs = model._native.run_placed(feeds, bool(keep_on_device), *limits)
        if keep_on_device:
            return [DeviceArray(output) for output in outputs]
        return [from_native(output) for output in outputs] if self._gives_bfloat16 else outputs

    def run_many(
        self,
        feeds: Iterable[Inputs],
        *,
        timeout: float | None = None,
        should_stop: Callable[[], object] | None = None,
        threads: int | None = None,
        seed: int | None = None,
    ) -> list[list[Array]]:
        """Run once for each of `feeds`, side by side with one thread each, and return their outputs in order.

        This is the fastest way through many small inputs of different shapes. They start in order, so put the largest
        first. `timeout` is for all of them, and `threads`, by default the physical cores, is how many run at once.
        Each run starts from `seed`.
        """
        arrays = [self._feed(inputs) for inputs in feeds]
        limits = _as_timeout(timeout), should_stop, as_threads(threads) or 0, _as_seed(seed)
        results = self._native.run_many(arrays, *limits)
        return [[from_native(output) for output in outputs] for outputs in results]

    def trim(self) -> None:
        """Free the scratch memory that no run is using. It is cheap enough to call after every run."""
        self._native.trim()

    def vjp(
        self, inputs: Inputs, cotangents: Sequence[ArrayLike], wrt: Iterable[str] | None = None
    ) -> dict[str, Array]:
        """The vector-Jacobian product: by name, the gradients of the inputs `wrt`, or of all float inputs.

        `cotangents` has an array of the dtype and shape of each output. The first call for a choice of inputs compiles
        their gradients; an op without one, between those inputs and the outputs, raises `UnsupportedError`.
        """
        if not isinstance(cotangents, list | tuple):
            raise InputError(
                f"cotangents must be a list with an array for each output, not {type(cotangents).__name__}"
            )
        try:
            seeds = [to_native(cotangent) for cotangent in cotangents]
        except DTypeError as error:
            raise InputError(f"a cotangent {error}") from None
        gradients = self._native.vjp(self._feed(inputs), seeds, None if wrt is None else as_names(wrt))
        return {info.name: from_native(gradients[info.name]) for info in self._inputs if info.name in gradients}

    def profile(self, inputs: Inputs) -> list[ProfileEntry]:
        """Run once and say where the time went, kernel by kernel."""
        return [ProfileEntry(*entry[:5]) for entry in self._native.profile(self._feed(inputs), 0)]

    def modelled_efficiency(self, inputs: Inputs, threads: int) -> float:
        """Run once, and say what share of that many cores' time the cpu device's cost model expects to be useful.

        The machine need not have them. The result is NaN if the cpu device has no kernel in the model.
        """
        entries = self._native.profile(self._feed(inputs), as_threads(threads) or 0)
        elapsed = sum(entry[6] for entry in entries)
        return sum(entry[5] for entry in entries) / (elapsed * threads) if elapsed else float("nan")

    def op_types(self) -> list[str]:
        """The ops left after the passes, without inputs, constants and folded shape arithmetic."""
        return self._native.op_types()

    def placement(self) -> list[OpPlacement]:
        """Where each op of `op_types` runs."""
        return [OpPlacement(*entry) for entry in self._native.placement()]

    def text(self) -> str:
        """The graph after the passes, one line for each node."""
        return printable_lines(self._native.text())

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(_signature, infos)) for infos in (self._inputs, self._outputs))
        return f"<sampan.Model ({inputs}) -> ({outputs})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_contents, self._portable()

    def __copy__(self) -> "Model":
        return self

    def __deepcopy__(self, memo: object) -> "Model":
        return self

    def _portable(self) -> tuple[Contents, Options]:
        if self._origin is None:
            raise ModelError("cannot pickle a model compiled from a Graph; send the function that builds it instead")
        source, options = self._origin
        return source.contents(), options

    def _taking(self, names: Iterable[str]) -> "Model":
        """The model that also takes those of the names that are ONNX inputs with stored defaults."""
        return Model(self._native.with_inputs([name for name in names if isinstance(name, str) and name.isprintable()]))

    def _feed(self, inputs: Inputs) -> list[Array]:
        return [_as_array(*pair) for pair in zip(self._inputs, self._in_order(inputs), strict=True)]

    def _in_order(self, inputs: Inputs) -> Sequence[Input]:
        names = self._names
        if isinstance(inputs, (list, tuple)):
            if len(inputs) == len(names):
                return inputs
            fault = f"{len(inputs)} inputs were given"
        elif not _is_mapping(inputs):
            fault = f"inputs must be a dict or a list of arrays, not {type(inputs).__name__}"
        elif inputs.keys() == names:
            return [inputs[name] for name in names]
        elif unknown := [name for name in inputs if name not in names]:
            fault = f'there is no input "{unknown[0]}"'
        else:
            fault = f'input "{next(name for name in names if name not in inputs)}" is missing'
        raise InputError(f"{fault}; the model takes {', '.join(map(_signature, self._inputs)) or 'no inputs'}")


def load(
    path: PathLike,
    device: str = "cpu",
    threads: int | None = None,
    precision: str = "fp32",
    optimize: bool = True,
    disable: Iterable[str] = (),
    fallback: bool = True,
    memory_limit: int | None = None,
    *,
    parameters: PathLike | None = None,
    bfloat16_op_types: Iterable[str] = (),
    calibration: PathLike | None = None,
    outputs: Iterable[str] = (),
    pictures: Picture | Iterable[Picture] = (),
    argmax: bool | Argmax | Iterable[Argmax] = False,
) -> Model:
    """Load a model from a folder, a program file, a path prefix, an ONNX file or "hf://owner/name[/path]".

    Args:
        device: "cpu", "reference" for the slow and plain oracle, or a plug-in such as "openvino:NPU"; see `devices`.
        threads: of each run; by default, the physical cores that this process may use.
        precision: what float32 models compute in: "fp32", "bf16", "int8-dynamic", or "int8" after `quantize`.
        optimize: False applies no rule.
        disable: names of rules to leave out; see `rule_names`.
        fallback: False makes an op that the device lacks an error.
        memory_limit: bytes of scratch memory for one run.
        parameters: the parameter file, if `path` is a program file and the two are not named alike.
        bfloat16_op_types: with "bf16", the op types that compute in bfloat16 on every CPU, such as ["conv2d"]. By
            default all products and convolutions with stored weights, as far as this CPU gains from it.
        calibration: with "int8", the file that `quantize` wrote, if it does not lie beside the model.
        outputs: values of the model file, by their names there, to give instead of its own outputs.
        pictures: inputs that take uint8 [N, H, W, C] pictures, which the model normalises; see `Picture`.
        argmax: outputs that give way to their argmax and max; see `Argmax`. True stands for `Argmax()`.
    """
    arguments = locals()
    options = settled({name: arguments[name] for name in _DEFAULTS})
    native, files = load_files(path, parameters, native_options(options))
    return Model(native, (files, options))


_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(load).parameters.items()
    if name not in ("path", "parameters")
}


def load_memory(program: bytes, parameters: bytes = b"", **options: Any) -> Model:
    """Load the contents of a program file and its parameter file, or of an ONNX file, with the options of `load`.

    The model keeps these bytes alive, so that it can be pickled.
    """
    return _load_contents(Memory(as_bytes(program), as_bytes(parameters)), load_options(**options))


def _load_contents(contents: Contents, options: Options) -> Model:
    native, source = load_contents(contents, native_options(options))
    return Model(native, (source, options))


def load_options(**given: Any) -> Options:
    """Every option of `load`, checked, with the defaults filled in."""
    if unknown := given.keys() - _DEFAULTS:
        raise TypeError(f"there is no option {min(unknown)!r}; the options are {', '.join(_DEFAULTS)}")
    return settled(_DEFAULTS | given)


def as_bytes(data: bytes) -> bytes:
    return data if isinstance(data, bytes) else bytes(memoryview(data))


def _is_mapping(inputs: Inputs) -> TypeGuard[Mapping[str, Input]]:
    """Asking the abstract class takes as long as a tiny model runs."""
    return type(inputs) is dict or (type(inputs) is not list and isinstance(inputs, Mapping))


def _as_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, numbers.Real) and timeout >= 0):
        raise InputError(f"timeout must be a number of seconds or None, not {timeout!r}")
    return timeout


def _as_seed(seed: int | None) -> int | None:
    if seed is not None and not (isinstance(seed, numbers.Integral) and 0 <= seed < 2**64):
        raise InputError(f"seed must be an integer from 0 to 2**64 - 1 or None, not {seed!r}")
    return seed if seed is None else int(seed)


def _as_array(info: TensorInfo, value: Any) -> Array:
    try:
        return to_native(value)
    except DTypeError as error:
        raise InputError(f'input "{info.name}" must be a {info.dtype} array, but {error}') from None


def _as_capsule(info: TensorInfo, value: Any) -> Any:
    try:
        return capsule_of(value)
    except (BufferError, RuntimeError) as error:
        raise InputError(f'input "{info.name}" cannot be shared through DLPack: {error}') from None


def _describe(infos: list[tuple[str, str, list[int]]]) -> tuple[TensorInfo, ...]:
    return tuple(TensorInfo(name, numpy_dtype(dtype), known_sizes(shape)) for name, dtype, shape in infos)


def _signature(info: TensorInfo) -> str:
    return f"{quote(info.name)}: {type_text(info.dtype, info.shape)}"

"""`paddle.inference.Predictor` and `PredictorPool`."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, overload

import numpy as np

from sampan._arrays import Array
from sampan._stand_in.real import real_engine, warn_of_handing_over
from sampan._stand_in.switches import warn_once
from sampan._text import quote
from sampan.errors import Error, InputError, ModelError
from sampan.model import Model
from sampan.paddle._config import Config
from sampan.paddle._tensor import Tensor


class Predictor:
    """A model and one set of inputs and outputs. Each thread needs its own, from `clone` or a `PredictorPool`.

    It raises the built-in errors that Paddle does, with Sampan's as their cause.
    """

    def __init__(self, config: Config | Model) -> None:
        """Unlike Paddle's, it also takes a loaded `sampan.Model`."""
        if not isinstance(config, Config | Model):
            raise TypeError(f"a predictor needs Sampan's Config, not {type(config).__module__}.{type(config).__name__}")
        try:
            self.model = config if isinstance(config, Model) else config._load()
        except Error as error:
            raise _as_in_paddle(error) from error
        self._inputs = {info.name: Tensor(info) for info in self.model.inputs}
        self._outputs = {info.name: Tensor(info) for info in self.model.outputs}

    def get_input_names(self) -> list[str]:
        return [info.name for info in self.model.inputs]

    def get_output_names(self) -> list[str]:
        return [info.name for info in self.model.outputs]

    def get_input_handle(self, name: str) -> Tensor:
        return _handle("input", self._inputs, name)

    def get_output_handle(self, name: str) -> Tensor:
        return _handle("output", self._outputs, name)

    @overload
    def run(self) -> None: ...

    @overload
    def run(self, inputs: Sequence[Any]) -> list[Any]: ...

    def run(self, inputs: Sequence[Any] | None = None) -> list[Any] | None:
        """Run on the handles; or on a list of NumPy arrays or `paddle.Tensor`s, returning the same kind."""
        for handle in self._outputs.values():
            handle._clear()
        if inputs is None:
            self._run_handles()
            return None
        if not isinstance(inputs, list | tuple):
            raise TypeError(f"run takes a list with a tensor for each input, not {type(inputs).__name__}")
        outputs = self._run([np.asarray(value) for value in inputs])
        for name, output in zip(self.get_output_names(), outputs, strict=True):
            self._outputs[name]._hold(output)
        paddle = sys.modules.get("paddle")
        if paddle is not None and any(paddle.is_tensor(value) for value in inputs):
            return [paddle.to_tensor(output) for output in outputs]
        return outputs

    def clone(self) -> "Predictor":
        """An independent predictor that shares the weights."""
        return Predictor(self.model)

    def try_shrink_memory(self) -> int:
        """Frees the scratch memory that no run is using, and returns 0. It is cheap enough to call after every run."""
        self.model.trim()
        return 0

    def clear_intermediate_tensor(self) -> None:
        """None outlives a run."""

    def register_input_hook(self, hook: object) -> None:
        warn_once("a predictor's hooks are never called, since fused ops have no tensors between them")

    register_output_hook = register_input_hook

    def _run_handles(self) -> None:
        arrays = []
        for name, handle in self._inputs.items():
            if handle._array is None:
                raise ValueError(f"input {quote(name)} holds no data: call copy_from_cpu on its handle first")
            arrays.append(handle._array)
        can_repeat = not any(handle._is_shared for handle in self._inputs.values())
        seed = int.from_bytes(os.urandom(8), "little")  # so that a repetition draws the same random numbers
        for index, (name, output) in enumerate(zip(self.get_output_names(), self._run(arrays, seed), strict=True)):
            repeat = partial(_one_output, self.model, arrays, seed, index)
            self._outputs[name]._hold(output, repeat if can_repeat else None)

    def _run(self, arrays: list[Array], seed: int | None = None) -> list[Array]:
        try:
            return self.model.run(arrays, seed=seed)
        except Error as error:
            raise _as_in_paddle(error) from error


def create_predictor(config: Config) -> Any:
    """A `Predictor`; or if Sampan refuses the model and Paddle is installed and takes it, Paddle's own."""
    try:
        return Predictor(config)
    except RuntimeError as error:
        if not isinstance(error.__cause__, ModelError) or (real := real_engine("paddle")) is None:
            raise
        try:
            predictor = real.create_predictor(config._as_real(real))
        except Exception as theirs:
            raise error from theirs
        warn_of_handing_over("Paddle", error)
        return predictor


class PredictorPool:
    """`size` predictors that share one model."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if size < 1:
            raise ValueError(f"a pool needs at least one predictor, not {size}")
        first = create_predictor(config)
        self._predictors: list[Predictor] = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        if not 0 <= index < len(self._predictors):
            raise ValueError(f"there is no predictor {index} in a pool of {len(self._predictors)}")
        return self._predictors[index]

    retrive = retrieve  # as Paddle 2 spells it


def _handle(role: str, handles: dict[str, Tensor], name: str) -> Tensor:
    if name not in handles:
        raise RuntimeError(f"there is no {role} {name!r}; the model has {', '.join(map(repr, handles))}")
    return handles[name]


def _one_output(model: Model, inputs: list[Array], seed: int, index: int) -> Array:
    return model.run(inputs, seed=seed)[index]


def _as_in_paddle(error: Error) -> Exception:
    return ValueError(str(error)) if isinstance(error, InputError) else RuntimeError(str(error))

"""Finding the layers that can be int8 within an error budget."""

import math
import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sampan import _core
from sampan._arrays import Array
from sampan._measuring import in_turns, seconds_of
from sampan._options import native_options
from sampan._sources import PathLike, local_paths
from sampan.errors import InputError
from sampan.model import Inputs, Model, load, load_options
from sampan.quantization._errors import Outputs, relative_error
from sampan.quantization._file import calibration_text, draft_of
from sampan.quantization._grids import Statistics, calibrate
from sampan.quantization._layers import Layer, Source, gains, merged_by_rules, shares_of_work

DEFAULT_BUDGET = 0.1

_MOST_HELD_OUT = 32
_MOST_FOR_HARM = 16
_MOST_FOR_TIMING = 8

Progress = Callable[[str], object]


class LayerReport(NamedTuple):
    """A convolution or product with stored weights."""

    name: str
    is_int8: bool
    share: float
    """Of the multiplications in all such layers."""
    harm: float | None
    """The error with only this layer in int8. None if int8 would not make the layer faster."""


class Quantization(NamedTuple):
    """What `quantize` wrote and measured. Times are for one sample."""

    file: Path
    layers: list[LayerReport]
    error: float
    calibrated_on: int
    measured_on: int
    is_held_out: bool
    """Whether the error was measured on other samples than the ranges."""
    fp32_seconds: float
    int8_seconds: float


def quantize(
    path: PathLike,
    samples: Iterable[Inputs | Array] | Mapping[str, Inputs | Array],
    *,
    budget: float = DEFAULT_BUDGET,
    error: Callable[[Outputs, Outputs], float] = relative_error,
    output: PathLike | None = None,
    parameters: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = lambda message: None,
) -> Quantization:
    """Calibrate a float model, and write the file that `load(path, precision="int8")` reads.

    Args:
        samples: inputs like those that the model will meet, each as `Model.run` takes them or as one array. A dict
            gives them names for error messages. Of 8 or more, every fourth (32 at most) serves only to measure errors.
        budget: the largest error to accept. The layers that do most harm for their size stay in fp32 until it holds.
        error: takes the fp32 and the int8 outputs of the samples.
        output: the file to write. By default the program's name with ".int8.json" added.
        parameters, threads: as for `load`.
        progress: is told what is being done.
    """
    if not 0 < budget < math.inf:
        raise InputError(f"the error budget must be a positive number, not {budget}")
    program, weights = local_paths(path, parameters)
    options = native_options(load_options(threads=threads))
    (beside, checksum, described, probe), model_files = _core.files_opened_by(
        lambda: _core.survey(program, weights, options)
    )
    target = beside if output is None else Path(output)
    if target.exists() and any(target.samefile(file) for file in model_files):
        raise InputError(f'"{target}" is a part of the model; choose another file for the calibration')
    # JSON cannot hold a name that is not UTF-8.
    layers = [Layer(each[0].decode(), *each[1:]) for each in described if _is_text(each[0])]

    with draft_of(target) as draft:
        load_as = partial(load, program, threads=threads, parameters=weights)
        fp32 = load_as()
        named = _named(samples)
        held_out = list(named)[3::4][:_MOST_HELD_OUT] if len(named) >= 8 else []
        calibrating = {name: sample for name, sample in named.items() if name not in held_out}
        tests = [named[name] for name in held_out or named]
        wanted = [_run(fp32, name, named[name]) for name in held_out or named]
        statistics = _observe(Model(probe), layers, calibrating, progress)
        shares = shares_of_work(layers, statistics)
        merged = merged_by_rules(load_as(optimize=False), fp32, tests[0])
        gaining = [each for each in layers if gains(each, shares[each.name]) and each.name not in merged]
        entries = _entries(gaining, statistics)

        def load_int8(names: Iterable[str], **notes: Any) -> Model:
            draft.write_text(calibration_text(checksum, [entries[name] for name in entries if name in names], notes))
            return load_as(precision="int8", calibration=draft)

        def measure(names: Sequence[str], count: int = len(tests)) -> float:
            model = load_int8(names)
            found = float(error(wanted[:count], [model.run(sample) for sample in tests[:count]]))
            return math.inf if math.isnan(found) else found

        harms: dict[str, float] = {}
        for name in entries:
            progress(f"measuring the harm of layer {len(harms) + 1} of {len(entries)}")
            harms[name] = measure([name], _MOST_FOR_HARM)
        chosen, reached = _choose(harms, shares, measure, budget, progress)
        int8 = load_int8(chosen, sampan=_core.version(), samples=len(named), budget=budget, error=round(reached, 6))
        progress("timing")
        seconds = _seconds_per_sample([fp32, int8], tests[:_MOST_FOR_TIMING])
    reports = [LayerReport(name, name in chosen, share, harms.get(name)) for name, share in shares.items()]
    return Quantization(target, reports, reached, len(calibrating), len(tests), bool(held_out), *seconds)


def _is_text(name: bytes) -> bool:
    return name.decode(errors="replace").encode() == name


def _named(samples: Iterable[Inputs | Array] | Mapping[str, Inputs | Array]) -> dict[str, Inputs]:
    """By what errors call them."""
    if isinstance(samples, str | os.PathLike):
        raise InputError("samples must be a list of inputs, not a path; the command `sampan quantize` reads a folder")
    if isinstance(samples, Mapping):
        given = {f'sample "{name}"': sample for name, sample in samples.items()}
    else:
        given = {f"sample {number}": sample for number, sample in enumerate(samples)}
    if not given:
        raise InputError("there are no samples; give some tens of inputs like those that the model will meet")
    return {name: [sample] if isinstance(sample, np.ndarray) else sample for name, sample in given.items()}


def _run(model: Model, name: str, sample: Inputs) -> list[Array]:
    try:
        outputs = model.run(sample)
    except InputError as fault:
        raise InputError(f"{name}: {fault}") from None
    arrays = [np.asarray(array) for array in (sample.values() if isinstance(sample, Mapping) else sample)]
    if not any(array.size for array in arrays):
        raise InputError(f"{name} is empty; leave it out")
    if not all(np.isfinite(array).all() for array in arrays):
        raise InputError(f"{name} holds NaN or infinity; leave it out")
    return outputs


def _observe(
    probe: Model, layers: Sequence[Layer], samples: Mapping[str, Inputs], progress: Progress
) -> dict[Source, Statistics]:
    """By input and channel axis."""
    readers = {layer.source: layer for layer in layers}
    statistics = {key: Statistics(layer.weights.shape[1]) for key, layer in readers.items()}
    for number, (name, sample) in enumerate(samples.items(), 1):
        progress(f"calibrating on sample {number} of {len(samples)}")
        inputs = _run(probe, name, sample)
        for (index, axis), seen in statistics.items():
            seen.add(inputs[index], axis)
            if not seen.is_finite:
                reader = readers[index, axis].name
                raise InputError(f'{name} gives NaN or infinity to layer "{reader}" even in fp32; leave it out')
    return statistics


def _entries(layers: Sequence[Layer], statistics: Mapping[Source, Statistics]) -> dict[str, dict[str, Any]]:
    """Layers that read one input get one grid, so that it is rounded once."""
    if not layers:
        raise InputError("every layer is too small or thin to gain from int8; keep the model in fp32")

    @cache
    def entry(key: Source) -> dict[str, Any]:
        readers = [layer for layer in layers if layer.source == key]
        return calibrate(statistics[key], [each.weights for each in readers], any(each.is_padded for each in readers))

    return {layer.name: {"name": layer.name} | entry(layer.source) for layer in layers}


def _choose(
    harms: Mapping[str, float],
    shares: Mapping[str, float],
    measure: Callable[[Sequence[str]], float],
    budget: float,
    progress: Progress,
) -> tuple[list[str], float]:
    """The layers for int8, and their error together. Independent errors add up in their squares."""
    worst_first = sorted(harms, key=lambda name: (harms[name] > budget, harms[name] ** 2 / shares[name]), reverse=True)

    @cache
    def error_without(count: int) -> float:
        progress(f"measuring the error with {len(harms) - count} of {len(harms)} layers in int8")
        return measure(worst_first[count:])

    kept = 0
    if error_without(0) > budget:
        kept = bisect_left(range(len(harms)), True, lo=1, key=lambda count: error_without(count) <= budget)
    if kept == len(harms):
        raise InputError(
            f'no layer can be int8 within the error budget of {budget:g}: even "{worst_first[-1]}" alone gives '
            f"{error_without(kept - 1):.3g}; raise the budget, or keep the model in fp32"
        )
    return worst_first[kept:], error_without(kept)


def _seconds_per_sample(models: Sequence[Model], samples: Sequence[Inputs]) -> tuple[float, float]:
    """The best of three turns for each of two models."""

    def each_sample(model: Model) -> Callable[[], float]:
        return lambda: sum(seconds_of(model.run, sample) for sample in samples) / len(samples)

    first, second = map(min, in_turns({model: each_sample(model) for model in models}, 3).values())
    return first, second

"""Running a model over a Ray Data set, on as many machines as the cluster has."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _core
from sampan._arrays import Array
from sampan._options import Options
from sampan._sources import Contents
from sampan.errors import InputError
from sampan.model import Model, _load_contents, load_options

if TYPE_CHECKING:
    from ray.data import Dataset

Batch = Mapping[str, Array]
BatchFunction = Callable[[Model, Batch], Batch]


def run_batch(model: Model, batch: Batch) -> Batch:
    """Replace the columns named like the model's inputs with a column for each output, and keep the others.

    Rows of different shapes run in groups of one shape, so nothing is padded.
    """
    names = [info.name for info in model.inputs]
    if missing := [name for name in names if name not in batch]:
        raise InputError(f'there is no column for input "{missing[0]}"; the columns are {", ".join(map(repr, batch))}')
    inputs = [batch[name] for name in names]
    count = len(next(iter(batch.values())))
    is_ragged = any(column.dtype == object for column in inputs)
    outputs = _run_by_shape(model, inputs, count) if is_ragged else _run_rows(model, inputs, count)
    kept = {name: column for name, column in batch.items() if name not in names}
    if clashes := [info.name for info in model.outputs if info.name in kept]:
        raise InputError(f'output "{clashes[0]}" would replace the column of that name')
    return kept | {info.name: output for info, output in zip(model.outputs, outputs, strict=True)}


def map_batches(
    dataset: "Dataset",
    model: Model,
    function: BatchFunction = run_batch,
    *,
    batch_size: int = 16,
    actors: int | tuple[int, int] | None = None,
    num_cpus: float = 1,
    options: Options | None = None,
    **ray_options: Any,
) -> "Dataset":
    """A data set of `function(model, batch)`, computed by actors that each load the model once.

    Ray restarts an actor that dies, and gives its batches out again.

    Args:
        model: its files are sent along, so the workers need neither its path nor the hub.
        function: takes and returns a dict of columns. Steps before and after the model belong here.
        actors: how many, or the least and the most. By default the pool grows to fill the cluster.
        num_cpus: for each actor. Its model gets as many threads.
        options: those of `sampan.load` that are to differ on the actors, such as `device`.
        ray_options: passed on to `Dataset.map_batches`, such as `num_gpus`.
    """
    from ray.data import ActorPoolStrategy

    contents, loaded_with = model._portable()
    actor_options = load_options(**{**loaded_with, "threads": None, **(options or {})})
    least, most = (1, None) if actors is None else actors if isinstance(actors, tuple) else (actors, actors)
    return dataset.map_batches(
        _Actor,
        fn_constructor_args=(contents, actor_options, function, num_cpus),
        compute=ActorPoolStrategy(min_size=least, max_size=most),
        batch_size=batch_size,
        batch_format="numpy",
        num_cpus=num_cpus,
        **ray_options,
    )


class _Actor:
    def __init__(self, contents: Contents, options: Options, function: BatchFunction, cpus: float) -> None:
        # Ray does not confine an actor to its CPUs, so by default every model would take the whole machine.
        threads = options["threads"] or max(1, min(int(cpus), _core.default_threads()))
        self._model = _load_contents(contents, {**options, "threads": threads})
        self._function = function

    def __call__(self, batch: Batch) -> Batch:
        return self._function(self._model, batch)


def _run_rows(model: Model, inputs: list[Array], count: int) -> list[Array]:
    outputs = model.run(inputs)
    for info, output in zip(model.outputs, outputs, strict=True):
        if output.shape[:1] != (count,):
            raise InputError(
                f'output "{info.name}" has shape {list(output.shape)} for {count} rows, so it is no column; '
                "give map_batches a function that turns it into one"
            )
    return outputs


def _run_by_shape(model: Model, inputs: list[Array], count: int) -> list[Array]:
    groups = defaultdict(list)
    for row in range(count):
        groups[tuple(np.shape(column[row]) for column in inputs)].append(row)
    columns = [np.empty(count, object) for _ in model.outputs]
    for rows in groups.values():
        outputs = _run_rows(model, [np.stack([column[row] for row in rows]) for column in inputs], len(rows))
        for column, output in zip(columns, outputs, strict=True):
            for row, value in zip(rows, output, strict=True):
                column[row] = value
    return [np.stack(list(column)) if len({value.shape for value in column}) == 1 else column for column in columns]

"""Running a model over a Ray Data set, or reading documents into one, on as many machines as the cluster has."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _core
from sampan._arrays import Array
from sampan._options import Options
from sampan._sources import Contents, PathLike, is_address
from sampan.errors import InputError
from sampan.model import Model, _load_contents, load_options

if TYPE_CHECKING:
    from ray.data import Dataset

    from sampan.ocr import Reader

Batch = Mapping[str, Array]
BatchFunction = Callable[[Model, Batch], Batch]

_MOST_BLOCKS = 10_000  # few files in each, so that the actors finish together and a dead one loses little work
_GPU_UNITS = 10_000  # in which Ray counts a card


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
        ray_options: passed on to `Dataset.map_batches`, such as `num_gpus`. On the device "cuda", the actors share
            the cluster's cards evenly by default; if their number is open, each takes a whole card.
    """
    contents, loaded_with = model._portable()
    actor_options = load_options(**{**loaded_with, "threads": None, **(options or {})})
    return dataset.map_batches(
        _Actor,
        fn_constructor_args=(contents, actor_options, function, num_cpus),
        batch_size=batch_size,
        batch_format="numpy",
        **_pool(actors, num_cpus, actor_options["device"]) | ray_options,
    )


def read_documents(
    sources: "PathLike | Iterable[PathLike] | Dataset",
    *,
    pages: str | None = None,
    actors: int | tuple[int, int] | None = None,
    num_cpus: float = 1,
    ray_options: Mapping[str, Any] | None = None,
    **reader_options: Any,
) -> "Dataset":
    """A data set with a row for each page: "source", "number", "text", "markdown", "json" and "error".

    A bad file gives a row whose "error" names the cause, after those of the pages that could be read. Otherwise "error"
    is empty. Ray restarts an actor that dies, and gives its files out again.

    Args:
        sources: files and folders that every worker can open by the same path; or a data set with the columns "path"
            and "bytes", as from `ray.data.read_binary_files(..., include_paths=True)`.
        actors, num_cpus, ray_options: as for `map_batches`.
        reader_options: those of `sampan.ocr.Reader`. Each worker opens or fetches the models itself.
    """
    import ray.data

    from sampan.ocr._documents import Selection, each_document

    Selection(pages)  # refuses a bad one before any actor starts
    if not isinstance(sources, ray.data.Dataset):
        files = [{"path": _from_anywhere(str(file))} for file in each_document(sources)]
        sources = ray.data.from_items(files, override_num_blocks=min(len(files), _MOST_BLOCKS) or None)
    for name in ("det", "rec", "keys", "layout", "table"):
        if isinstance(path := reader_options.get(name), str | os.PathLike):
            reader_options[name] = _from_anywhere(os.fsdecode(path))
    settings = _pool(actors, num_cpus, reader_options.get("device", "cpu")) | dict(ray_options or {})
    return sources.flat_map(_ReadingActor, fn_constructor_args=(reader_options, pages, num_cpus), **settings)


def _from_anywhere(path: str) -> str:
    """A worker has a folder of its own."""
    return path if is_address(path) else os.path.abspath(path)  # noqa: PTH100 (`resolve` would follow links)


def _pool(actors: int | tuple[int, int] | None, num_cpus: float, device: str) -> dict[str, Any]:
    import ray.data

    least, most = (1, None) if actors is None else actors if isinstance(actors, tuple) else (actors, actors)
    settings = {"compute": ray.data.ActorPoolStrategy(min_size=least, max_size=most), "num_cpus": num_cpus}
    if device == "cuda":  # Ray then shows each actor only its own card
        if not ray.is_initialized():
            ray.init()
        cards = ray.cluster_resources().get("GPU", 0)
        sharers = math.ceil(most / cards) if most and cards else 1
        settings["num_gpus"] = math.floor(_GPU_UNITS / sharers) / _GPU_UNITS
    return settings


def _threads_for(cpus: float) -> int:
    """Ray does not confine an actor to its CPUs, so by default every model would take the whole machine."""
    return max(1, min(int(cpus), _core.default_threads()))


class _ReadingActor:
    def __init__(self, options: dict[str, Any], pages: str | None, cpus: float) -> None:
        self._options: dict[str, Any] = {"threads": _threads_for(cpus), **options}
        self._pages = pages

    @cached_property
    def _reader(self) -> "Reader":
        """Not in the constructor, which Ray would call again and again for a model that is missing."""
        from sampan.ocr import Reader

        return Reader(**self._options)

    def __call__(self, file: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        from sampan.ocr.formats import as_markdown, page_data

        reader, source = self._reader, str(file["path"])
        empty = {"source": source, "number": 0, "text": "", "markdown": "", "json": "", "error": ""}
        try:
            for page in reader.read_all(file.get("bytes", source), pages=self._pages):
                data, markdown = json.dumps(page_data(page._replace(source=source))), "".join(as_markdown([page]))
                yield empty | {"number": page.number, "text": page.text, "markdown": markdown, "json": data}
        except InputError as error:
            yield empty | {"error": str(error)}


class _Actor:
    def __init__(self, contents: Contents, options: Options, function: BatchFunction, cpus: float) -> None:
        threads = options["threads"] or _threads_for(cpus)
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

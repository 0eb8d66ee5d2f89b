"""What a session says of its model. No run needs the names of sizes or the file's header, so they are read here."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sampan import _core
from sampan.model import Model, TensorInfo
from sampan.onnxruntime._options import SessionOptions
from sampan.onnxruntime._values import dtype_of_type, tensor_type

Size = int | str | None


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[Size]

    def _dtype(self) -> np.dtype[Any]:
        return dtype_of_type(self.type)

    def _misfit(self, value: Any) -> str | None:
        """How an array differs from what is declared. As in ONNX Runtime, a scalar's shape is not checked here."""
        if not isinstance(value, np.ndarray):
            return None
        if value.dtype != self._dtype():
            return f"input {self.name!r} is {value.dtype}, but must be {self._dtype()}"
        shape = value.shape if self.shape else ()
        pairs = zip(self.shape, shape, strict=False)
        if len(shape) == len(self.shape) and all(size == got for size, got in pairs if isinstance(size, int)):
            return None
        return f"input {self.name!r} has shape {list(shape)}, but must have {self.shape}"


@dataclass
class ModelMetadata:
    custom_metadata_map: dict[str, str] = field(default_factory=dict)
    producer_name: str = ""
    domain: str = ""
    description: str = ""
    graph_name: str = ""
    graph_description: str = ""
    version: int = 2**63 - 1  # ONNX Runtime's word for none


class Description(NamedTuple):
    inputs: list[NodeArg]
    outputs: list[NodeArg]
    initializers: list[NodeArg]  # those that a feed may override
    metadata: ModelMetadata


def describe(model: Model, file: Path | bytes, options: SessionOptions) -> Description:
    header, inputs, outputs = _core.onnx_declarations(file)
    by_name = options._pairs("add_free_dimension_override_by_name")
    by_denotation = options._pairs("add_free_dimension_override_by_denotation")
    by_denotation = {denotation.lower(): size for denotation, size in by_denotation.items()}

    def sizes(declared: list[tuple[Size, str]]) -> list[Size]:
        return [
            size if isinstance(size, int) else by_name.get(size or "", by_denotation.get(denotation.lower(), size))
            for size, denotation in declared
        ]

    def as_input(name: str) -> NodeArg:
        return NodeArg(name, tensor_type(inputs[name][0]), sizes(inputs[name][1]))

    def as_known(info: TensorInfo) -> NodeArg:
        """A size that Sampan has worked out counts for more than the file's word, which is often stale."""
        element_type, declared = outputs.get(info.name, (0, []))
        named = sizes(declared) if len(declared) == len(info.shape) else info.shape
        shape = [name if size is None else size for size, name in zip(info.shape, named, strict=True)]
        return NodeArg(info.name, tensor_type(element_type or info.dtype), shape)

    required = [info.name for info in model.inputs]
    can_override = header.pop("ir_version", 0) >= 4
    return Description(
        [as_input(info.name) if info.name in inputs else as_known(info) for info in model.inputs],
        list(map(as_known, model.outputs)),
        [as_input(name) for name in inputs if can_override and name not in required],
        ModelMetadata(model.metadata, **header),
    )

"""`onnxruntime.IOBinding`: inputs that stay from run to run, and places for the outputs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sampan._arrays import Array
from sampan._text import type_text
from sampan.errors import Error
from sampan.onnxruntime._options import RunOptions
from sampan.onnxruntime._values import ElementType, OrtValue, checked_device

if TYPE_CHECKING:
    from sampan.onnxruntime._session import InferenceSession


class IOBinding:
    """Each run reads the inputs where they lie, and copies each output to the place that was given for it, if any."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, OrtValue] = {}
        self._outputs: dict[str, OrtValue] = {}
        self._is_preallocated: dict[str, bool] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.bind_ortvalue_input(name, OrtValue._at_address(device_type, element_type, shape, buffer_ptr))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        names = [arg.name for arg in self._session.get_inputs() + self._session.get_overridable_initializers()]
        if name not in names:
            raise RuntimeError(f"there is no input {name!r}; the model has {', '.join(map(repr, names))}")
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._outputs[name] = OrtValue(None, checked_device(device_type, device_id))
            self._is_preallocated[name] = False
        elif element_type is None or shape is None:
            raise ValueError("an output that is bound to an address needs its element_type and shape")
        else:
            self.bind_ortvalue_output(name, OrtValue._at_address(device_type, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name], self._is_preallocated[name] = ortvalue, True

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [value._array().copy() if value.is_tensor() else value._contents for value in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Nothing is ever in flight between runs."""

    synchronize_outputs = synchronize_inputs

    def _run(self, options: RunOptions | None) -> None:
        """As in ONNX Runtime, every failure is a RuntimeError."""
        if not self._outputs:
            raise RuntimeError("Error in execution: no output is bound")
        try:
            results = dict(
                zip(self._outputs, self._session.run(list(self._outputs), self._inputs, options), strict=True)
            )
        except Error as error:
            raise RuntimeError(f"Error in execution: {error}") from error
        for name, result in results.items():
            place = self._outputs[name]
            if not self._is_preallocated[name]:
                self._outputs[name] = OrtValue(result, place.device_name())
                continue
            got, bound = (type_text(array.dtype, array.shape) for array in (result, place._array()))
            if got != bound:
                raise RuntimeError(f"Error in execution: output {name!r} is {got}, but is bound to {bound}")
            place.update_inplace(result)

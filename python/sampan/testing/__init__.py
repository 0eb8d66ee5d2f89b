"""Tools for testing kernels, rules and devices. A failed check raises `AssertionError`."""

from sampan.testing.devices import Device, Tolerance, available_devices
from sampan.testing.gradients import check_gradients
from sampan.testing.outputs import assert_close, check_op, check_outputs, op_graph
from sampan.testing.program import Op, Program
from sampan.testing.scan import ScanError, random_inputs, scan_pass

__all__ = [
    "Device",
    "Op",
    "Program",
    "ScanError",
    "Tolerance",
    "assert_close",
    "available_devices",
    "check_gradients",
    "check_op",
    "check_outputs",
    "op_graph",
    "random_inputs",
    "scan_pass",
]

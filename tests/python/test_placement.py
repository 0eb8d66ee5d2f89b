"""`placement()` and `sampan inspect` name the ops that run on their reference functions."""

import numpy as np
import pytest
from command import as_json
from onnx_text import model_of

import sampan

# The cpu has no pooling in float64. The shape arithmetic is worked out at binding, and needs no kernel.
SLOW_POOL = """(double[n, 2, 5, 5] x) => (double[?, ?] y) {
    c = MaxPool<kernel_shape = [2, 2]>(x)
    r = Relu(c)
    y = Flatten(r)
}"""


@pytest.fixture
def slow_pool(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(model_of(SLOW_POOL).SerializeToString())
    return path


def test_an_op_without_a_kernel_is_on_the_reference(slow_pool):
    model = sampan.load(slow_pool)
    assert [(op.op, op.device, op.reason) for op in model.placement()] == [
        ("max_pool", "reference", "the cpu has no max_pool for these operands"),
        ("relu", "cpu", ""),
        ("reshape", "cpu", ""),
    ]
    profile = model.profile([np.ones((1, 2, 5, 5))])
    assert [entry.op_type for entry in profile if entry.kernel == "reference"] == ["MaxPool"]
    with pytest.raises(sampan.UnsupportedError, match=r'fallback is off, and device "cpu" has no kernel for: MaxPool'):
        sampan.load(slow_pool, fallback=False)


def test_the_reference_device_needs_no_reason(slow_pool):
    placement = sampan.load(slow_pool, device="reference", fallback=False).placement()
    assert {(op.device, op.reason) for op in placement} == {("reference", "")}


def test_inspect_says_so(slow_pool):
    assert [op["device"] for op in as_json("inspect", slow_pool)["ops"]] == ["reference", "cpu", "cpu"]

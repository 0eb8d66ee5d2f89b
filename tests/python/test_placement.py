"""`placement()` and `sampan inspect` name the ops that run on their reference functions."""

import numpy as np
import pytest
from command import as_json
from onnx_text import model_of, noise

import sampan

# The cpu has no convolution in float64. The shape arithmetic is worked out at binding, and needs no kernel.
SLOW_CONV = """(double[n, 2, 5, 5] x) => (double[?, ?] y) {
    c = Conv(x, w)
    r = Relu(c)
    y = Flatten(r)
}"""


@pytest.fixture
def slow_conv(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(model_of(SLOW_CONV, w=noise(3, 2, 3, 3).astype(np.float64)).SerializeToString())
    return path


def test_an_op_without_a_kernel_is_on_the_reference(slow_conv):
    model = sampan.load(slow_conv)
    assert [(op.op, op.device, op.reason) for op in model.placement()] == [
        ("conv", "reference", "the cpu has no conv for these operands"),
        ("relu", "cpu", ""),
        ("reshape", "cpu", ""),
    ]
    profile = model.profile([np.ones((1, 2, 5, 5))])
    assert [entry.op_type for entry in profile if entry.kernel == "reference"] == ["Conv"]
    with pytest.raises(sampan.UnsupportedError, match=r'fallback is off, and device "cpu" has no kernel for: Conv'):
        sampan.load(slow_conv, fallback=False)


def test_the_reference_device_needs_no_reason(slow_conv):
    placement = sampan.load(slow_conv, device="reference", fallback=False).placement()
    assert {(op.device, op.reason) for op in placement} == {("reference", "")}


def test_inspect_says_so(slow_conv):
    assert [op["device"] for op in as_json("inspect", slow_conv)["ops"]] == ["reference", "cpu", "cpu"]

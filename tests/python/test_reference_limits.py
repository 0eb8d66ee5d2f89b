"""An op on its reference function can be stopped on its way, and counts against `memory_limit`."""

import itertools

import numpy as np
import pytest
from onnx_text import load, model_of

import sampan

# Each takes seconds, and more than a megabyte beside its inputs.
SLOW = {
    "y = Conv(x, x1)": [(1, 16, 32, 48, 48), (64, 16, 5, 5, 5)],
    "y = ConvTranspose(x, x1)": [(1, 16, 32, 48, 48), (16, 64, 5, 5, 5)],
    "y = MatMul(x, x1)": [(3000, 3000), (3000, 3000)],
    'y = Einsum<equation = "ij,kj->ik">(x, x1)': [(3000, 3000), (3000, 3000)],
    "y = MaxPool<kernel_shape = [200, 200]>(x)": [(1, 1, 900, 900)],
    "y = AveragePool<kernel_shape = [30, 30, 30]>(x)": [(1, 1, 100, 100, 100)],
    "y = DFT(x)": [(1, 100003, 2)],
    "y = com.microsoft.Inverse(x)": [(1500, 1500)],
    "y = LSTM<hidden_size = 512>(x, x1, x2)": [(4000, 1, 4), (1, 2048, 4), (1, 2048, 512)],
    "y, i = TopK(x, k)": [(6_000_000,)],
    "y = Unique(x)": [(6_000_000,)],
    "y = NonMaxSuppression(x, x1, k, one)": [(1, 200_000, 4), (1, 1, 200_000)],
}


def slow_model(body, **options):
    inputs = [np.random.default_rng(0).random(shape, np.float32) for shape in SLOW[body]]
    signature = ", ".join(f"float{list(x.shape)} x{i or ''}" for i, x in enumerate(inputs))
    model = model_of(f"({signature}) => (y) {{ {body} }}", k=[5_000_000], one=np.float32([1]))
    return load(model, device="reference", **options), inputs


@pytest.mark.parametrize("body", SLOW)
def test_one_op_is_stopped_on_its_way(body):
    model, inputs = slow_model(body)
    answers = itertools.chain([False, False], itertools.repeat(True))  # more than come before and after an op
    with pytest.raises(sampan.CancelledError):
        model.run(inputs, should_stop=lambda: next(answers))


@pytest.mark.parametrize("body", SLOW)
def test_one_op_obeys_the_memory_limit(body):
    model, inputs = slow_model(body, memory_limit=1 << 20)
    with pytest.raises(sampan.DeviceError, match="memory_limit is 1048576"):
        model.run(inputs)


def test_so_does_one_that_the_cpu_leaves_to_its_reference():
    model = model_of("(float[N] x) => (y) { y = Unique(x) }")
    with pytest.raises(sampan.DeviceError, match="memory_limit"):
        load(model, memory_limit=1 << 20).run([np.zeros(1 << 20, np.float32)])
    assert load(model, memory_limit=1 << 20).run([np.zeros(100, np.float32)]) == [0]

"""float16 models compute in float32, and round only at their outputs and where their own casts are seen."""

import numpy as np
import pytest
from onnx_text import load, model_of, noise

import sampan
from sampan.testing import Program

HALF = np.float16
SPIKE = noise(2, 512).astype(HALF)
SPIKE[:, 7] = 300  # its square is beyond float16
WIDE = SPIKE.astype(np.float64)
NORMALISED = WIDE / np.sqrt((WIDE**2).mean(1, keepdims=True))


@pytest.fixture(params=[("cpu", True), ("cpu", False), ("reference", True), ("reference", False)], ids=str)
def options(request):
    return dict(zip(("device", "optimize"), request.param, strict=True))


def assert_rounded_once(got, exact):
    assert got.dtype == HALF
    np.testing.assert_allclose(got, exact, rtol=2**-11 * 1.01, atol=1e-7)


def run(graph, options, *inputs, **weights):
    return load(model_of(graph, **weights), **options).run(list(inputs))


def test_a_spelled_out_rms_norm(options):
    graph = """(float16[N, 512] x) => (y) {
        squares = Pow(x, two)
        power = ReduceMean(squares, last)
        root = Sqrt(power)
        y = Div(x, root)
    }"""
    assert_rounded_once(run(graph, options, SPIKE, two=HALF(2), last=[-1])[0], NORMALISED)


def test_the_same_in_a_paddle_file(options):
    program = Program()
    x = program.input("x", SPIKE.shape, HALF)
    power = program.add("reduce_mean", {"X": program.add("square", {"X": x})}, dim=[1], keep_dim=True)
    program.output(program.add("elementwise_mul", {"X": x, "Y": program.add("rsqrt", {"X": power})}))
    assert_rounded_once(sampan.load_memory(*program.serialize(), **options).run([SPIKE])[0], NORMALISED)


@pytest.mark.parametrize(
    ("body", "exact"),
    [
        ("s = ReduceSum(x) y = Div(s, big)", lambda x: x.sum(keepdims=True) / 1000),
        ("s = MatMul(x, w) t = Div(s, big) y = Div(t, big)", lambda x: x @ np.ones((4, 1)) / 1000),
        ("s = Mul(x, big) y = Softmax(s)", lambda x: np.eye(4)[[3]]),
        ("a = Div(one, x) b = Mul(a, a) c = Mul(b, x) y = Mul(c, x)", np.ones_like),
        ("a = Add(x, one) y = Sub(a, x)", np.ones_like),
        ("c = Mul(big, big) d = Mul(x, c) e = Div(d, big) y = Div(e, big)", lambda x: x),
        (
            "a = Add(x, x) b = Concat<axis = 0>(a, x) c = ReduceMax(b) y = Div(c, big)",
            lambda x: 2 * x.max(keepdims=True) / 1000,
        ),
    ],
)
def test_values_between_ops_may_leave_its_range(options, body, exact):
    x = HALF([[20000, 30000, 40000, 50000]])
    weights = {"big": HALF(1000), "one": HALF(1), "w": np.full((4, 1), 1000, HALF)}
    assert_rounded_once(run(f"(float16[1, 4] x) => (y) {{ {body} }}", options, x, **weights)[0], exact(np.float64(x)))


def test_a_loop_and_a_branch_carry_all_digits(options):
    graph = """(int64 n, bool halves, float16 x) => (y) {
        total = Loop(n, , x) <body = step (int64 i, bool on, float16 before) => (bool on_still, float16 after) {
            on_still = Identity(on)
            after = Add(before, one)
        }>
        large = If(halves) <then_branch = a () => (float16 t) { t = Mul(total, total) },
                            else_branch = b () => (float16 e) { e = Identity(total) }>
        y = Div(large, total)
    }"""
    (y,) = run(graph, options, np.array(100), np.array(True), np.array(2048, HALF), one=HALF(1))
    assert y == 2148  # in float16, 2048 + 1 is 2048


def test_a_cast_there_and_back_rounds(options):
    graph = "(float[2, 3] x) => (y) { h = Cast<to = 10>(x) t = Transpose(h) y = Cast<to = 1>(t) }"
    x = np.float32([[0.1, 2049, 1e-9], [7e4, -1 / 3, 1]])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(run(graph, options, x)[0], np.float32(HALF(x.T)), strict=True)


def test_layers_run_on_the_float32_kernels():
    graph = "(float16[1, 8, 9, 9] x) => (y) { a = Conv(x, k) b = Relu(a) y = MatMul(b, w) }"
    model = load(model_of(graph, k=HALF(noise(8, 8, 3, 3)), w=HALF(noise(7, 5))), fallback=False)
    kernels = [entry.kernel for entry in model.profile([HALF(noise(1, 8, 9, 9))])]
    assert any("relu" in kernel and "conv" in kernel for kernel in kernels), kernels

"""Random ops: their distributions, and the run's seed."""

import numpy as np
import pytest
from onnx_text import load, model_of

import sampan
from sampan.testing import Program

COUNT = 40_000
WEIGHTS = np.float32([[0.1, 0, 0.6, 0.3]])
MOMENTS_OF_WEIGHTS = (2.1, np.sqrt(5.1 - 2.1**2), 0, 3)


def from_onnx(body, x):
    return load(model_of(f"(float{list(x.shape)} x) => (y) {{ y = {body} }}")), [x]


def from_paddle(op_type, x=None, **attributes):
    program = Program()
    program.output(program.add(op_type, {} if x is None else {"X": program.input("x", x.shape)}, **attributes))
    return sampan.load_memory(*program.serialize()), [] if x is None else [x]


# An op, its input, and the mean, deviation and bounds of what it draws.
QUARTERS = np.full(COUNT, 0.25, np.float32)
NORMAL, UNIFORM, COIN = (2, 3, -np.inf, np.inf), (1, np.sqrt(3), -2, 4), (0.25, np.sqrt(3) / 4, 0, 1)
DRAWS = {
    "RandomNormal": (f"RandomNormal<mean = 2.0, scale = 3.0, shape = [{COUNT}]>()", QUARTERS, NORMAL),
    "RandomNormalLike": ("RandomNormalLike<mean = 2.0, scale = 3.0>(x)", QUARTERS, NORMAL),
    "RandomUniform": (f"RandomUniform<low = -2.0, high = 4.0, shape = [{COUNT}]>()", QUARTERS, UNIFORM),
    "RandomUniformLike": ("RandomUniformLike<low = -2.0, high = 4.0>(x)", QUARTERS, UNIFORM),
    "Bernoulli": ("Bernoulli(x)", QUARTERS, COIN),
    "Multinomial": (f"Multinomial<sample_size = {COUNT}>(x)", np.log(WEIGHTS + 1e-30), MOMENTS_OF_WEIGHTS),
}
PADDLE_DRAWS = {
    "gaussian_random": ({"shape": [COUNT], "mean": 2.0, "std": 3.0}, NORMAL),
    "uniform_random": ({"shape": [COUNT], "min": -2.0, "max": 4.0}, UNIFORM),
    "randint": ({"shape": [COUNT], "low": -1, "high": 2}, (0, np.sqrt(2 / 3), -1, 1)),
    "randperm": ({"n": COUNT}, ((COUNT - 1) / 2, COUNT / np.sqrt(12), 0, COUNT - 1)),
    "bernoulli": ({"x": QUARTERS}, COIN),
    "multinomial": ({"x": WEIGHTS, "num_samples": COUNT, "replacement": True}, MOMENTS_OF_WEIGHTS),
}


def assert_draws(model, inputs, moments):
    mean, deviation, low, high = moments
    (drawn,) = model.run(inputs, seed=1)
    assert drawn.size == COUNT and low <= drawn.min() and drawn.max() <= high
    assert abs(drawn.mean() - mean) < 4 * deviation / np.sqrt(COUNT)
    assert drawn.std() == pytest.approx(deviation, rel=0.02)
    np.testing.assert_array_equal(model.run(inputs, seed=1, threads=3)[0], drawn)
    np.testing.assert_array_equal(model.run_many([inputs], seed=1)[0][0], drawn)
    others = [drawn, model.run(inputs, seed=2)[0], model.run(inputs)[0], model.run(inputs)[0]]
    assert len({other.tobytes() for other in others}) == 4


@pytest.mark.parametrize("name", DRAWS)
def test_onnx(name):
    body, x, moments = DRAWS[name]
    assert_draws(*from_onnx(body, x), moments)


@pytest.mark.parametrize("name", PADDLE_DRAWS)
def test_paddle(name):
    settings, moments = PADDLE_DRAWS[name]
    assert_draws(*from_paddle(name, **settings), moments)


@pytest.mark.parametrize(("newer", "older"), [("gaussian", "gaussian_random"), ("uniform", "uniform_random")])
def test_the_names_of_pir(newer, older):
    graph = sampan.Graph()
    settings, moments = PADDLE_DRAWS[older]
    graph.output(graph.add_paddle_op(f"pd_op.{newer}", {}, settings)[0])
    assert_draws(graph.compile(), [], moments)


def test_drawing_without_replacement():
    model, _ = from_paddle("multinomial", WEIGHTS.repeat(2000, 0), num_samples=3)
    (drawn,) = model.run([WEIGHTS.repeat(2000, 0)], seed=0)
    assert (np.sort(drawn) == [0, 2, 3]).all()
    assert np.mean(drawn[:, 0] == 2) == pytest.approx(0.6, abs=0.04)
    with pytest.raises(sampan.InputError, match="enough of them must be above 0"):
        model.run([np.eye(4, dtype=np.float32).repeat(500, 0)])


def test_each_op_and_each_turn_of_a_loop_draws_afresh():
    graph = """(int64 n) => (a, b) {
        a, b = Loop(n, ) <body = step (int64 i, bool on) => (bool on_still, float[1] p, float[1] q) {
            on_still = Identity(on)
            p = RandomUniform<shape = [1]>()
            q = RandomUniform<shape = [1]>()
        }>
    }"""
    runs = [np.ravel(load(model_of(graph), device=d).run([np.array(5)], seed=3)) for d in ("cpu", "reference")]
    assert len(set(runs[0])) == 10
    np.testing.assert_array_equal(*runs)


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, "1"])
def test_a_bad_seed(seed):
    with pytest.raises(sampan.InputError, match="seed must be an integer"):
        from_paddle("randperm", n=3)[0].run([], seed=seed)

"""Fusion, layout and precision: how few kernels a graph takes, and that any mix of ops stays right."""

import os

import numpy as np
import pytest
from cuda_cases import HALF, check, noise, traced, weights

from sampan import ops
from sampan.testing import Tolerance

DRAWS = round(60 * float(os.environ.get("SAMPAN_TEST_DRAWS", "1")))


def conv(x, channels, filters, side=1, groups=1):
    kernel = weights(filters, channels // groups, side, side, terms=channels // groups * side * side)
    return ops.conv2d(x, kernel, padding=side // 2, groups=groups) + noise(filters, 1, 1)


def test_a_separable_block_takes_one_kernel_for_each_convolution(gpu):
    def block(_, x):
        x = ops.hard_swish(conv(x, 3, 16, 3)) * 0.5 + 0.1
        y = ops.hard_swish(conv(x, 16, 16, 5, groups=16)) * 1.5 - 0.2
        return ops.relu(conv(y, 16, 16) + x)

    assert check(gpu, traced(block, noise(2, 3, 9, 11))) == ["tiled product", "depthwise", "tiled product"]


def test_producers_write_straight_into_a_concatenation(gpu):
    def head(_, x):
        return conv(ops.concat([ops.relu(conv(x, 3, 8)), ops.max_pool2d(x, 3, 1, 1), ops.tanh(x)], 1), 14, 8)

    assert check(gpu, traced(head, noise(2, 3, 6, 7))) == ["tiled product", "pool", "elementwise", "tiled product"]


def test_attention_moves_no_heads(gpu):
    def attention(_, x):
        def heads(seed):
            y = ops.matmul(x, noise(32, 32, seed=seed) / 6) + noise(32, seed=seed)
            return ops.transpose(ops.reshape(y, [2, 12, 4, 8]), [0, 2, 1, 3])

        scores = ops.softmax(ops.matmul(heads(1) * 0.35, heads(2), transpose_y=True))
        mixed = ops.reshape(ops.transpose(ops.matmul(scores, heads(3)), [0, 2, 1, 3]), [2, 12, 32])
        return ops.layer_norm(ops.matmul(mixed, weights(32, 32, terms=32)) + x, noise(32), noise(32, seed=4))

    assert sorted(check(gpu, traced(attention, noise(2, 12, 32)))) == ["layer_norm", "softmax", *["tiled product"] * 6]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_cublas_takes_a_bias_and_a_residual_but_no_activation(gpu, monkeypatch, precision):
    monkeypatch.setenv("SAMPAN_CUDA_LIBRARIES", "always")

    def layers(_, x):
        x = ops.tanh(x)
        y = ops.matmul(x, weights(24, 24, terms=24)) + noise(24) + x
        return ops.relu(ops.matmul(y, weights(24, 16, terms=24)) + noise(16))

    kernels = check(
        gpu,
        traced(layers, noise(2, 20, 24)),
        HALF if precision == "fp16" else Tolerance(2e-5, 2e-5),
        precision=precision,
    )
    bias = ["elementwise"] if precision == "fp16" else []  # the library would want it rounded to half
    assert kernels == ["elementwise", "cuBLASLt", *bias, "cuBLASLt", "elementwise"]


def test_a_chain_longer_than_an_ending_is_cut(gpu):
    def chain(_, x):
        for _ in range(10):
            x = ops.sin(ops.cos(x))
        return x

    assert check(gpu, traced(chain, noise(50))) == ["elementwise"] * 3


def test_a_value_with_two_readers_or_that_is_an_output_is_kept(gpu, libraries):
    def shared(_, x):
        y = conv(x, 8, 8)
        z = ops.relu(y)
        return [y, z, ops.transpose(z, [0, 2, 3, 1]) * 2, ops.concat([z, z], 1), conv(z, 8, 8, 3) * y]

    check(gpu, traced(shared, noise(2, 8, 5, 6)))


@pytest.mark.parametrize(("precision", "bits"), [("fp16", 11), ("bf16", 8)])
def test_half_precision_rounds_the_factors_and_sums_in_float32(gpu, libraries, precision, bits):
    # Ones that a half cannot tell from 1, in sums that it could not count up to.
    x = np.full((16, 4104), 1 + 2.0 ** -(bits + 2), np.float32)
    graph, inputs = traced(lambda _, x: ops.matmul(ops.abs(x), np.ones((4104, 16), np.float32)), x)
    [sums] = graph.compile(device=gpu, precision=precision, fallback=False).run(inputs)
    assert sums.dtype == np.float32
    assert np.all(sums == 4104)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("side", [1, 3])
@pytest.mark.parametrize("activation", [ops.relu, lambda x: x], ids=["relu", "none"])
def test_neither_a_sum_nor_its_bias_is_rounded_before_they_meet(gpu, libraries, precision, side, activation):
    # Each sum is 4097 for each tap, which no half holds, and the bias takes all but 1 of it away.
    x = np.zeros((1, 16, 6, 6), np.float32)
    x[:, 0], x[:, 1] = 4096, 1
    bias = np.full((16, 1, 1), 1 - 4097 * side**2, np.float32)

    def layers(_, x):
        y = activation(ops.conv2d(ops.abs(x), np.ones((16, 16, side, side), np.float32)) + bias)
        return [ops.conv2d(y, np.ones((16, 1, 2, 2), np.float32), groups=16)]

    check(gpu, traced(layers, x), Tolerance(), precision=precision)


def random_graph(rng):
    """Ops on earlier values, so that views, pending steps and shared operands meet in every order."""
    x = noise(*rng.choice([1, 2, 3, 4, 6, 8, 12], 4), seed=int(rng.integers(99)))

    def build(graph, first):
        values = [first]

        def draw(shape):
            return rng.standard_normal(shape).astype(np.float32)

        def grow(v):
            shape, axis = list(v.shape), int(rng.integers(4))
            twins = [w for w in values if list(w.shape) == shape]
            twin = twins[rng.integers(len(twins))]
            side, filters = int(rng.choice([1, 3])), int(rng.choice([3, 8]))
            match rng.integers(14):
                case 0:
                    return ops.transpose(v, rng.permutation(4).tolist())
                case 1:
                    return ops.reshape(v, rng.permutation(shape).tolist())
                case 2:
                    return ops.slice(v, [axis], [shape[axis] // 3], [99], [int(rng.integers(1, 3))])
                case 3:
                    return ops.concat([v, twin], axis)
                case 4:
                    return ops.tanh(twin - v)
                case 5:
                    return v * draw([size if rng.integers(2) else 1 for size in shape])
                case 6:
                    return ops.matmul(v, draw([shape[3], filters]) / shape[3]) + draw([filters])
                case 7:
                    return ops.matmul(ops.tanh(v), ops.tanh(twin), transpose_y=True) * 0.25
                case 8:
                    return ops.conv2d(v, draw([filters, shape[1], side, side]) / shape[1] / side, padding=side // 2)
                case 9:
                    return ops.conv2d(v, draw([shape[1], 1, 3, 3]) / 3, padding=1, groups=shape[1])
                case 10:
                    return ops.mean(v, axis, keep_dims=True) + (twin if rng.integers(2) else 1)
                case 11:
                    return ops.softmax(v, axis)
                case 12:
                    return ops.avg_pool2d(v, 3, 1, 1)
            return ops.expand(ops.max(v, axis, keep_dims=True), shape)

        for _ in range(10):
            values.append(grow(values[-1] if rng.integers(4) else values[rng.integers(len(values))]))
        return [values[-1], values[rng.integers(1, len(values))]]

    return traced(build, x)


def test_random_graphs(gpu, libraries):
    for seed in range(DRAWS):
        case = random_graph(np.random.default_rng(seed))
        try:
            check(gpu, case, optimize=seed % 2 == 0)
            check(gpu, case, Tolerance(3e-2, 1e-2), precision="fp16")
        except AssertionError as error:
            raise AssertionError(f"seed {seed}:\n{case[0].text()}") from error

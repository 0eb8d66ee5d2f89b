"""Each tool of sampan.testing catches a planted fault."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import strategies as st

import sampan
from sampan.testing import (
    Device,
    Program,
    ScanError,
    Tolerance,
    assert_close,
    available_devices,
    check_gradients,
    check_op,
    op_graph,
    scan_pass,
)

SCALE = "matmul_scale_fuse_pass"


def unchanged(array):
    return array


@dataclass(frozen=True)
class Faulty(Device):
    """Spoils what the cpu device takes and gives, unless rules are off."""

    output: Callable = unchanged
    cotangent: Callable = unchanged
    gradient: Callable = unchanged

    def compile(self, graph, **options):
        model = super().compile(graph, **options)

        def vjp(feeds, cotangents, wrt):
            gradients = model.vjp(feeds, [self.cotangent(g) for g in cotangents], wrt)
            return {name: self.gradient(g) for name, g in gradients.items()}

        spoiled = SimpleNamespace(run=lambda feeds: [self.output(y) for y in model.run(feeds)], vjp=vjp)
        return spoiled if options.get("optimize", True) else model


@pytest.fixture
def inputs(rng):
    return {"X": rng.random((6, 5), np.float32), "Y": rng.random((5, 6), np.float32)}


def with_last(value):
    def spoil(array):
        array.flat[-1] = value(array.flat[-1])
        return array

    return spoil


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (with_last(lambda y: y + 1e-4), r"1 of 36 elements differ .* at \[5, 5\]"),
        (with_last(lambda y: np.nan), "is nan"),
        (lambda y: y[None], r"is float32\[1, 6, 6\], not float32\[6, 6\]"),
        (lambda y: y.astype(np.float64), "is float64"),
    ],
)
def test_output_check_catches(inputs, fault, message):
    check_op("matmul", inputs, devices=Faulty())
    with pytest.raises(AssertionError, match=message):
        check_op("matmul", inputs, devices=["reference", Faulty(output=fault)])


def test_a_device_that_computes_in_float16_has_its_own_tolerance(inputs):
    def rounded(y):
        return y.astype(np.float16).astype(np.float32)

    check_op("matmul", inputs, devices=Faulty(computes_in="float16", output=rounded))
    with pytest.raises(AssertionError, match="differ"):
        check_op("matmul", inputs, devices=Faulty(output=rounded))


def test_integers_must_be_exact():
    with pytest.raises(AssertionError, match="differ"):
        assert_close(np.array([2**60]), np.array([2**60 + 1]), Device().tolerance(np.dtype(np.int64)))


def test_bfloat16_bits_are_compared_as_numbers():
    one, just_above, two = (np.array([bits], np.uint16) for bits in (0x3F80, 0x3F81, 0x4000))
    assert_close(just_above, one, Tolerance(atol=0.01))
    with pytest.raises(AssertionError, match="differ"):
        assert_close(two, one, Tolerance(rtol=0.01))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Faulty(gradient=lambda g: g * np.float32(1.02)), "under uniform cotangents"),
        (Faulty(gradient=with_last(lambda g: np.nan)), "is nan"),
        (Faulty(gradient=np.ravel), r"is float32\[30\]"),
        (Faulty(cotangent=np.transpose), "under random cotangents"),
    ],
)
def test_gradient_check_catches(inputs, fault, message):
    check_gradients(*op_graph("matmul", inputs), devices=Faulty())
    with pytest.raises(AssertionError, match=message):
        check_gradients(*op_graph("matmul", inputs), devices=fault)


def test_checks_refuse_to_check_nothing(inputs):
    with pytest.raises(ValueError, match="at least one device"):
        check_op("matmul", inputs, devices=[])
    with pytest.raises(ValueError, match="need float32 or float64"):
        check_gradients(*op_graph("abs", {"X": np.ones(2, np.int32)}))


@st.composite
def scaled_products(draw, biases):
    m, k, n = (draw(st.integers(1, 8)) for _ in range(3))
    program = Program()
    product = program.add("matmul", {"X": program.input("x", [m, k]), "Y": program.input("y", [k, n])})
    program.output(program.add("scale", {"X": product}, scale=3.0, bias=float(draw(biases))))
    return program


def shapes(program):
    return [program.declarations[name][1] for name in program.inputs]


def test_scan_catches_and_shrinks_ops_that_are_left():
    with pytest.raises(ScanError, match=r"are \['matmul', 'add'\], not \['matmul'\]") as failure:
        scan_pass(SCALE, scaled_products(st.integers(0, 50)), ["matmul"], devices="reference")
    assert shapes(failure.value.program) == [(1, 1), (1, 1)]
    assert failure.value.program.ops[1].attributes["bias"] == 1


def test_scan_catches_and_shrinks_a_wrong_result():
    def without_tail(y):
        y[:, 4:] = 0
        return y

    programs = scaled_products(st.just(0))
    assert scan_pass(SCALE, programs, lambda program: ["matmul"], devices=Faulty(), examples=10) == 10
    with pytest.raises(ScanError, match="output 0 on cpu") as failure:
        scan_pass(SCALE, programs, ["matmul"], devices=Faulty(output=without_tail))
    assert shapes(failure.value.program) == [(1, 1), (1, 5)]


def test_each_available_cap_takes_effect_and_is_undone(monkeypatch):
    monkeypatch.delenv("SAMPAN_MAX_ISA", raising=False)
    reference, *cpus = available_devices()
    assert reference == Device("reference")
    assert cpus[-1].isa == sampan.isa()
    for cpu in cpus:
        with cpu.isa_capped():
            assert sampan.isa() == cpu.isa
    assert "SAMPAN_MAX_ISA" not in os.environ

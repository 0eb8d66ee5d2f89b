"""The speed suite with no fallback: at small sizes on the emulator, and at its own sizes too on a card."""

import os

import numpy as np
import pytest
from cuda_cases import noise

import sampan
from bench.agreement import disagreement
from bench.gpu.programs import first_available
from bench.workloads import SUITE
from testbed import ocr, pictures
from testbed.cache import UnavailableError


def lines(count, width):
    return ocr.line_batch([pictures.full_line(width, variant) for variant in range(count)], width)


SMALL_INPUTS = {
    "det": lambda: ocr.page_batch([pictures.page(64, 96)]),
    "rec": lambda: lines(2, 40),
    "cls": lambda: lines(2, 64),
    "det-v6": lambda: ocr.page_batch([pictures.page(64, 96)]),
    "rec-v6": lambda: lines(1, 48),
    "slanet": lambda: ocr.page_batch([pictures.table(2, 2).resize((128, 64))]),
    "resnet50": lambda: noise(1, 3, 224, 224),
    "mobilenetv3": lambda: noise(1, 3, 224, 224),
    "encoder": lambda: np.array([[5, 900, 17, 3, 0, 7999, 42, 8, 64, 100]]),
}
SLOW = ("resnet50", "encoder")


def program_of(name):
    try:
        return first_available(SUITE[name].model)
    except UnavailableError as error:
        if "SAMPAN_REQUIRE_GPU" not in os.environ:  # only a machine that was taken for its card may lack a network
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.long] * (n in SLOW)) for n in SMALL_INPUTS])
def test_models_match_the_cpu(gpu, libraries, name):
    program, inputs = program_of(name), [SMALL_INPUTS[name]()]
    outputs = sampan.load(program, device=gpu, fallback=False, threads=1).run(inputs)
    assert disagreement(outputs, sampan.load(program, threads=1).run(inputs)) is None


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_half_precision_reads_the_same_text(gpu, precision):
    program, inputs = program_of("rec"), [lines(1, 128)]
    [want] = sampan.load(program, threads=1).run(inputs)
    [got] = sampan.load(program, device=gpu, precision=precision, fallback=False, threads=1).run(inputs)
    assert len(set(want.argmax(-1).flat)) > 4
    assert got.argmax(-1).tolist() == want.argmax(-1).tolist()
    assert not np.array_equal(got, want)


@pytest.mark.parametrize("gpu", ["hardware"], indirect=True)
@pytest.mark.parametrize("name", SUITE)
def test_the_suite_at_full_size(gpu, name):
    program = program_of(name)
    model, cpu = sampan.load(program, device=gpu, fallback=False), sampan.load(program)
    for inputs in SUITE[name].calls():
        expected = cpu.run(inputs)
        for _ in range(3):
            assert disagreement(model.run(inputs), expected) is None

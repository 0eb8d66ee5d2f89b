"""Memory neither grows with use nor takes the process down when it runs out."""

import ctypes
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from isolated import cap_address_space, in_fresh_process, status

import sampan
from sampan import ops
from testbed import models

READER = Path(__file__).parents[2] / "examples/line_reader/model"
MB = 2**20


def growth_over_shapes(path, largest, steps, count):
    """Each size is a multiple of its step."""
    rng = np.random.default_rng(0)
    model = sampan.load(path, threads=1)
    numbers = rng.random(np.prod(largest), np.float32)
    model.run([numbers.reshape(largest)])
    before = status("VmRSS")
    for shape in rng.integers(1, np.floor_divide(largest, steps) + 1, (count, 4)) * steps:
        model.run([numbers[: shape.prod()].reshape(shape)])
    return status("VmRSS") / before - 1


def test_10_000_random_shapes_add_under_5_percent():
    assert in_fresh_process(growth_over_shapes, READER, (2, 1, 32, 200), (1, 1, 32, 4), 10_000) < 0.05


@pytest.mark.long
def test_10_000_random_shapes_add_under_5_percent_to_det():
    assert in_fresh_process(growth_over_shapes, models.DET["legacy"](), (1, 3, 256, 256), (1, 3, 32, 32), 10_000) < 0.05


def growth_over_loads(count):
    def use(times):
        for _ in range(times):
            sampan.load(READER, threads=2).run([np.ones((2, 1, 32, 100), np.float32)])
        ctypes.CDLL(None).malloc_trim(0)  # what the last run freed is no leak
        return np.array([status("VmRSS"), status("Threads"), len([*Path("/proc/self/fd").iterdir()])])

    before = use(20)
    return use(count) - before


def test_1_000_loads_leave_no_memory_thread_or_file_behind():
    memory, threads, files = in_fresh_process(growth_over_loads, 1000)
    assert memory < MB / 2 and threads == 0 and files == 0


def scratch_of(model):
    """Runs an input whose scratch dwarfs all else, and returns the resident memory."""
    model.run([np.zeros((32, 1, 32, 2048), np.float32)])
    return status("VmRSS")


def falls_below(limit):
    patience = time.monotonic() + 60
    while status("VmRSS") >= limit and time.monotonic() < patience:
        time.sleep(0.05)
    return status("VmRSS") < limit


def burst():
    model = sampan.load(READER, threads=1, disable=["depth_first"])
    idle = status("VmRSS")
    one = scratch_of(model) - idle
    together = threading.Barrier(4)

    def run(_):
        waits = [together.wait]  # each run holds its workspace before any goes on
        model.run([np.zeros((32, 1, 32, 2048), np.float32)], should_stop=lambda: waits and waits.pop()() < 0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4)))
    assert status("VmHWM") > idle + 3 * one
    assert falls_below(idle + 1.5 * one)


def test_memory_comes_back_after_a_burst_without_a_call():
    in_fresh_process(burst)


def trim_twice():
    model = sampan.load(READER, threads=1, disable=["depth_first"])
    idle = status("VmRSS")
    limit = idle + (scratch_of(model) - idle) / 4
    model.trim()
    assert status("VmRSS") < limit
    assert scratch_of(model) > limit
    model.trim()  # so soon after the first, this one may wait until the model is idle
    assert falls_below(limit)


def test_trim_frees_the_last_runs_scratch_too():
    in_fresh_process(trim_twice)


def peak_of_one_run(path, shape):
    sampan.load(path, threads=2).run([np.ones(shape, np.float32)])
    return status("VmHWM")


def test_det_on_an_a4_page_peaks_under_1_gb():
    assert in_fresh_process(peak_of_one_run, models.DET["legacy"](), (1, 3, 3520, 2496)) < 10**9


def held_by_a_large_product(precision):
    graph = sampan.Graph()
    before = status("VmRSS")
    graph.output(graph.input("x", "float32", [1, 2048]) @ np.full((2048, 4096), 0.1, np.float32))
    model = graph.compile(precision=precision, threads=1)
    del graph
    model.run([np.ones((1, 2048), np.float32)])
    return status("VmRSS") - before


def test_bfloat16_weights_take_half_the_memory():
    assert in_fresh_process(held_by_a_large_product, "bf16") < 0.6 * in_fresh_process(held_by_a_large_product, "fp32")


def run_out_of_memory():
    model = sampan.load(READER, threads=2)
    small, large = np.ones((1, 1, 32, 64), np.float32), np.zeros((256, 1, 32, 4096), np.float32)
    [before] = model.run([small])
    cap_address_space(status("VmSize") + 32 * MB)
    with pytest.raises(sampan.DeviceError, match="out of memory"):
        model.run([large])
    np.testing.assert_array_equal(model.run([small])[0], before)


def test_a_failed_allocation_is_an_error_and_the_model_stays_usable():
    in_fresh_process(run_out_of_memory)


def test_passing_the_memory_limit_is_an_error_and_the_model_stays_usable():
    model = sampan.load(READER, memory_limit=4 * MB, threads=1)
    small = np.ones((1, 1, 32, 64), np.float32)
    [before] = model.run([small])
    with pytest.raises(sampan.DeviceError, match=f"memory_limit is {4 * MB}"):
        model.run([np.zeros((64, 1, 32, 4096), np.float32)])
    np.testing.assert_array_equal(model.run([small])[0], before)


COLUMNS = 1024
WEIGHTS = np.random.default_rng(0).standard_normal((COLUMNS, 8), np.float32)
READING_THE_END = {
    "slice": lambda x: ops.relu(ops.slice(x, [0], [-3], [2**62])),
    "reversed slice": lambda x: ops.slice(x, [0], [-1], [-9], [-2]),
    "sum of each row": lambda x: ops.sum(x, [1]),
    "largest of each column": lambda x: ops.max(x, [0]),
    "product": lambda x: x @ WEIGHTS,
    "convolution": lambda x: ops.conv2d(
        ops.reshape(x, [1, 1, -1, COLUMNS]), WEIGHTS[0].reshape(1, 1, 2, 4), strides=32
    ),
    "pooling": lambda x: ops.max_pool2d(ops.reshape(x, [1, 1, -1, COLUMNS]), 2, 32),
}


@pytest.fixture(scope="module")
def past_2_31():
    """Zeros, which take no memory, and then 64 rows of numbers."""
    x = np.zeros((2**31 // COLUMNS + 64, COLUMNS), np.float32)
    x[-64:] = np.random.default_rng(1).random((64, COLUMNS)) + 1
    return x


@pytest.mark.long
@pytest.mark.parametrize("case", READING_THE_END)
def test_reading_past_2_31_elements(past_2_31, case):
    graph = sampan.Graph()
    graph.output(READING_THE_END[case](graph.input("x", "float32", [None, COLUMNS])))
    want = graph.compile(device="reference").run([past_2_31[-128:]])[0].ravel()
    got = graph.compile().run([past_2_31])[0].ravel()
    assert want.any() and not got[: -want.size].any()
    np.testing.assert_allclose(got[-want.size :], want, rtol=1e-4, atol=1e-3)


@pytest.mark.long
def test_writing_past_2_31_elements():
    graph = sampan.Graph()
    row = graph.input("row", "uint8", [1, COLUMNS])
    graph.output(
        ops.concat([ops.expand(row, [2**31 // COLUMNS + 1, COLUMNS]), graph.input("last", "uint8", [1, COLUMNS])])
    )
    rows = np.random.default_rng(0).integers(1, 256, (2, 1, COLUMNS), np.uint8)
    [out] = graph.compile().run(list(rows))
    np.testing.assert_array_equal(out[[0, -3, -2, -1]], rows[[0, 0, 0, 1], 0])

"""Ending a run that would never end by itself."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx_text
import pytest

import sampan

NEVER, THRICE = [np.array(2**62)], [np.array(3)]
COUNTER = """(int64 n) => (float y) {
    y = Loop(n, , zero) <body = step (int64 i, bool on, float before) => (bool on_still, float after) {
        on_still = Identity(on)
        after = Add(before, one)
    }>
}"""


@pytest.fixture(params=["cpu", "reference"])
def counter(request):
    model = onnx_text.load(onnx_text.model_of(COUNTER, zero=np.float32(0), one=np.float32(1)), device=request.param)
    yield model
    assert model.run(THRICE) == [3], "the model must stay usable"


def test_a_timeout(counter):
    with pytest.raises(sampan.CancelledError, match="deadline"):
        counter.run(NEVER, timeout=0.05)


def test_a_timeout_ends_every_one_of_many_runs(counter):
    with pytest.raises(sampan.CancelledError, match="deadline"):
        counter.run_many([THRICE, NEVER, NEVER, NEVER], timeout=0.05, threads=2)


def test_one_bad_feed_ends_the_other_runs(counter):
    with pytest.raises(sampan.InputError, match="rank"):
        counter.run_many([NEVER, [np.array([[1, 2]])]], threads=2)


@pytest.mark.parametrize("timeout", [3600, 1e30, float("inf")])
def test_a_timeout_that_is_not_reached(counter, timeout):
    assert counter.run(THRICE, timeout=timeout) == [3]


@pytest.mark.parametrize("timeout", [-1, float("nan"), "1"])
def test_a_bad_timeout(counter, timeout):
    with pytest.raises(sampan.InputError, match="timeout"):
        counter.run(THRICE, timeout=timeout)


def test_another_thread_cancels_one_run_and_no_other(counter):
    started, cancelled = threading.Event(), threading.Event()

    def should_stop():
        was_cancelled = cancelled.is_set()
        started.set()
        return was_cancelled

    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(counter.run, NEVER, should_stop=should_stop)
        started.wait()
        cancelled.set()
        assert counter.run(THRICE) == [3]
        assert isinstance(endless.exception(), sampan.CancelledError)


def test_a_run_that_is_cancelled_already_does_not_start(counter):
    with pytest.raises(sampan.CancelledError):
        counter.run(THRICE, should_stop=lambda: True)


def test_what_should_stop_raises_reaches_the_caller(counter):
    with pytest.raises(ZeroDivisionError):
        counter.run(NEVER, should_stop=lambda: 1 / 0)


@pytest.mark.parametrize(
    "call",
    [
        sampan.Model.run,
        sampan.Model.profile,
        lambda model, inputs: model.vjp(inputs, [np.float32(1)], wrt=[]),
        lambda model, inputs: model.run_many([inputs] * 3, threads=2),
        # The caller is done first, and only waits for the worker.
        lambda model, inputs: model.run_many([[np.array(20_000)], inputs], threads=2),
    ],
    ids=["run", "profile", "vjp", "run_many", "run_many, waiting"],
)
def test_ctrl_c(counter, call):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            call(counter, NEVER)
    finally:
        signal.signal(signal.SIGINT, previous)

"""The Python face of a loaded model: its description, the arrays it takes, and its errors."""

import inspect
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sampan
from testbed import models

READER = Path(__file__).parents[2] / "examples/line_reader/model"


@pytest.fixture(scope="module")
def model():
    return sampan.load(READER)


@pytest.fixture
def lines(rng):
    return rng.random((2, 1, 32, 50), np.float32)


def test_it_describes_its_inputs_and_outputs(model):
    assert model.inputs == [sampan.TensorInfo("x", np.dtype("float32"), (None, 1, 32, None))]
    assert model.outputs[0].shape == (None, None, 96)
    assert '"x": float32[?,1,32,?]' in repr(model)
    assert "= conv(" in model.text()


def test_the_errors_form_one_family():
    assert issubclass(sampan.UnsupportedError, sampan.ModelError)
    assert all(issubclass(error, sampan.Error) for error in (sampan.ModelError, sampan.InputError, sampan.DeviceError))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=3)[..., ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(">f4"),
        read_only,
        misaligned,
    ],
)
def test_any_memory_layout_gives_the_same_bits(model, lines, disguise):
    np.testing.assert_array_equal(model.run({"x": disguise(lines)})[0], model.run([lines])[0])


def test_outputs_are_new_row_major_arrays(lines):
    model = sampan.load(READER)
    (first,) = model.run([lines])
    kept = first.copy()
    model.run([1 - lines])[0][...] = 0
    del model
    assert first.flags.c_contiguous and first.flags.writeable
    np.testing.assert_array_equal(first, kept)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: {"image": x}, r'no input "image"; the model takes "x": float32\[\?,1,32,\?\]'),
        (lambda x: {}, 'input "x" is missing'),
        (lambda x: [x, x], "2 inputs were given"),
        (lambda x: x, "a dict or a list"),
        (lambda x: [x.astype(np.float64)], r"must be float32\[\?,1,32,\?\], but is float64"),
        (lambda x: [x.astype(np.complex64)], "must be a float32 array, but has dtype complex64"),
        (lambda x: [None], "has dtype object"),
        (lambda x: [x[0]], "the rank is 3, not 4"),
        (lambda x: [x[:, :, :20]], "axis 2 has size 20, not 32"),
        (lambda x: [x[..., :0]], "conv2d .* too short"),
    ],
)
def test_a_bad_input_is_explained_and_the_model_stays_usable(model, lines, spoil, message):
    before = model.run([lines])[0]
    with pytest.raises(sampan.InputError, match=message):
        model.run(spoil(lines))
    np.testing.assert_array_equal(model.run([lines])[0], before)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"device": "abacus"}, sampan.DeviceError, "abacus"),
        ({"precision": "fp7"}, sampan.DeviceError, "fp7"),
        ({"threads": 0}, sampan.InputError, "threads"),
        ({"disable": ["sliu"]}, sampan.InputError, "silu"),
    ],
)
def test_a_bad_option_is_named(options, error, message):
    with pytest.raises(error, match=message):
        sampan.load(READER, **options)


def test_a_misspelt_option_is_refused_with_the_right_names():
    with pytest.raises(TypeError, match=r"no option 'thread'; the options are device, threads, "):
        sampan.load_memory(b"", thread=1)


def test_every_rule_can_be_disabled_alone(lines):
    want = sampan.load(READER, device="reference", optimize=False).run([lines])[0]
    for rule in sampan.rule_names():
        np.testing.assert_allclose(sampan.load(READER, disable=[rule]).run([lines])[0], want, atol=1e-4, err_msg=rule)


def test_threads_share_one_model(model, rng):
    batches = [rng.random((1, 1, 32, 16 + 9 * i), np.float32) for i in range(32)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda batch: model.run([batch])[0], batches))
    for batch, result in zip(batches, results, strict=True):
        np.testing.assert_array_equal(result, model.run([batch])[0])


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_a_run_chooses_its_threads_and_gets_the_same_bits(model, rng, threads):
    lines = rng.random((3, 1, 32, 400), np.float32)
    np.testing.assert_array_equal(model.run([lines], threads=threads)[0], model.run([lines])[0])


@pytest.mark.parametrize("threads", [0, -1, 1.5, 2000])
def test_a_bad_thread_count_for_a_run(model, lines, threads):
    with pytest.raises(sampan.InputError, match="threads must be"):
        model.run([lines], threads=threads)


@pytest.mark.parametrize("count", [0, 1, 20])
def test_many_runs_at_once_come_back_in_order(model, rng, count):
    feeds = [{"x": rng.random((1, 1, 32, 16 + 9 * i), np.float32)} for i in range(count)]
    for feed, outputs in zip(feeds, model.run_many(feeds, threads=3), strict=True):
        np.testing.assert_array_equal(outputs[0], model.run(feed)[0])


def test_every_interface_has_the_options_of_the_table():
    names = {name for name, *_ in sampan._core.option_table()} | {"pictures", "argmax"}
    assert names == set(inspect.signature(sampan.load).parameters) - {"path", "parameters"}
    manual = (Path(__file__).parents[2] / "docs/running.md").read_text()
    assert not [name for name in names if f"`{name}`" not in manual]


@pytest.mark.parametrize(
    ("sides", "nearest"),
    [((100, 130), r"are \[1,3,96,128\] and \[1,3,128,160\]"), ((20, 70), r"are \[1,3,32,64\] and \[1,3,32,96\]")],
)
@pytest.mark.parametrize("form", models.DET)
def test_det_names_the_nearest_sizes_that_work(form, sides, nearest):
    model = sampan.load(models.DET[form]())
    given = rf'input "x" has shape \[1,3,{sides[0]},{sides[1]}\]'
    with pytest.raises(sampan.InputError, match=f"{given}; multiples of 32 work, and the nearest {nearest}$"):
        model.run([np.zeros((1, 3, *sides), np.float32)])


def test_the_profile_names_the_files_ops(model, lines):
    profile = model.profile([lines])
    assert profile[0].op_type == "conv2d" and profile[0].flops > 0
    assert not any("reference" in entry.kernel for entry in profile)

"""Paddle's C API, from a C program, and through ctypes as the bindings for other languages call it."""

import ctypes
import re
import subprocess
from ctypes import POINTER, c_char_p, c_int8, c_int32, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from onnx_text import model_of

import sampan

ROOT = Path(__file__).parents[2]
LIBRARY = ROOT / "build/dev/libpaddle_inference_c.so"
HEADERS = ROOT / "include/sampan/compat"
READER = ROOT / "examples/line_reader/model"


class Handle(c_void_p):
    """Unlike its base, it is not turned into an int, which would be cut to 32 bits on its way back."""


class Sizes(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("data", POINTER(c_int32)))


@pytest.fixture(scope="module")
def pd():
    library = ctypes.CDLL(LIBRARY)
    for name in ("ConfigCreate", "PredictorCreate", "PredictorGetInputHandle", "PredictorGetOutputHandle"):
        getattr(library, f"PD_{name}").restype = Handle
    for name in ("PredictorRun", "ConfigMkldnnEnabled", "ConfigModelFromMemory", "ConfigUseGpu"):
        getattr(library, f"PD_{name}").restype = c_int8
    library.PD_TensorGetShape.restype = POINTER(Sizes)
    library.PD_ConfigSetModelBuffer.argtypes = Handle, c_char_p, c_size_t, c_char_p, c_size_t
    library.PD_TensorReshape.argtypes = Handle, c_size_t, c_void_p
    return library


def doubler(pd, element="float"):
    """A predictor, its input and its output."""
    model = model_of(f"({element}[N] x) => ({element}[M] y) {{ y = Concat<axis=0>(x, x) }}").SerializeToString()
    config = pd.PD_ConfigCreate()
    pd.PD_ConfigSetModelBuffer(config, model, len(model), None, 0)
    assert pd.PD_ConfigModelFromMemory(config) == 1
    predictor = pd.PD_PredictorCreate(config)
    pd.PD_ConfigDestroy(config)
    return predictor, pd.PD_PredictorGetInputHandle(predictor, b"x"), pd.PD_PredictorGetOutputHandle(predictor, b"y")


def fill(pd, tensor, array, name="Float"):
    pd.PD_TensorReshape(tensor, array.ndim, (c_int32 * array.ndim)(*array.shape))
    getattr(pd, f"PD_TensorCopyFromCpu{name}")(tensor, array.ctypes)


def test_a_c_program_gets_sampans_answers_and_leaks_nothing(tmp_path):
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsanitize=address", f"-I{HEADERS}"]
    link = [f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}", "-lpaddle_inference_c", "-o", tmp_path / "client"]
    subprocess.run(["gcc", *flags, Path(__file__).with_name("paddle_c_client.c"), *link], check=True)
    files = READER / "inference.json", READER / "inference.pdiparams"
    run = subprocess.run([tmp_path / "client", *files], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, ""), run.stdout
    pixels = (np.arange(32 * 64) % 9 < 3).astype(np.float32).reshape(1, 1, 32, 64)
    [[scores]] = sampan.load(READER, disable=["winograd"]).run([pixels])
    assert run.stdout.splitlines() == [f"{row.argmax()} {row.max():.9g}" for row in scores]


def test_every_declared_function_is_exported(pd):
    header = subprocess.check_output(["gcc", "-E", HEADERS / "pd_config.h"], text=True)
    declared = set(re.findall(r"\b(PD_\w+)\(", header))
    assert len(declared) > 140 and [name for name in declared if not hasattr(pd, name)] == []


@pytest.mark.parametrize(("number", "name"), list(enumerate(["Float", "Int32", "Int64", "Uint8", "Int8"])))
def test_each_element_type_has_paddles_number_and_passes_through(pd, number, name):
    predictor, x, y = doubler(pd, name.lower())
    dtype = np.dtype("float32" if name == "Float" else name.lower())
    fill(pd, x, np.array([3, 100], dtype), name)
    assert pd.PD_PredictorRun(predictor) == 1 and pd.PD_TensorGetDataType(y) == number
    sizes = pd.PD_TensorGetShape(y)
    result = np.zeros(sizes.contents.data[: sizes.contents.size], dtype)
    pd.PD_OneDimArrayInt32Destroy(sizes)
    getattr(pd, f"PD_TensorCopyToCpu{name}")(y, result.ctypes)
    assert result.tolist() == [3, 100, 3, 100]


def test_a_failure_is_told_and_never_runs_on_stale_data(pd, capfd):
    config = pd.PD_ConfigCreate()
    pd.PD_ConfigSetModel(config, b"absent.json", b"absent.pdiparams")
    assert not pd.PD_PredictorCreate(config) and "absent.json" in capfd.readouterr().err
    assert pd.PD_PredictorRun(None) == 0 and "null handle" in capfd.readouterr().err

    (predictor, x, _), array = doubler(pd), np.ones(2, np.float32)
    assert not pd.PD_PredictorGetInputHandle(predictor, b"z") and 'no input "z"' in capfd.readouterr().err
    for misuse, cause in [
        (lambda: pd.PD_TensorReshape(x, 1, (c_int32 * 1)(-5)), "negative size"),
        (lambda: pd.PD_TensorReshape(x, 1, None), "null array"),
        (lambda: pd.PD_TensorCopyFromCpuFloat(x, None), "pointer is null"),
        (lambda: pd.PD_TensorCopyFromCpuInt32(x, array.ctypes), "dtype"),
    ]:
        fill(pd, x, array)
        assert pd.PD_PredictorRun(predictor) == 1
        misuse()
        assert pd.PD_PredictorRun(predictor) == 0 and cause in capfd.readouterr().err

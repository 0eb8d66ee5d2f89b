"""`sampan check`, on models that really diverge."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from command import LINE, LINE_READER, as_json, call, saved, succeed
from onnx_text import model_of, noise

import sampan
from sampan.cli import _divergence
from sampan.pictures import read_picture


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[1, 2, 3, 128])
def any_window(request, monkeypatch):
    """The answer must not depend on how many values are exposed at a time."""
    monkeypatch.setattr(_divergence, "_WINDOW", request.param)


def diagnose(*arguments):
    report = as_json("check", *arguments, status=1)
    assert not report["agrees"]
    return report


def test_a_sound_model_agrees():
    report = as_json("check", LINE_READER, LINE, "--size", "32x64")
    assert report["agrees"]
    assert 0 < report["outputs"][0]["error"] < 1e-4
    assert "cpu in fp32 agrees" in succeed("check", LINE_READER, "--shape", "1,1,32,16")


def test_bfloat16_is_found_at_the_first_convolution_and_no_rule_is_blamed():
    narrow = ["--precision", "bf16", "--bfloat16-op-types", "conv2d"]
    report = diagnose(LINE_READER, "--shape", "1,1,32,16", *narrow, "--tolerance", "1e-4")
    assert (report["first"]["op_type"], report["first"]["name"]) == ("conv2d", "%54")
    assert (report["disable"], report["agrees_with"]) == ([], {"precision": "fp32"})


@pytest.fixture(scope="module")
def int8(tmp_path_factory):
    """The arguments for the line reader in int8, calibrated on its picture."""
    x = 1 - np.asarray(read_picture(LINE, "L"), np.float32)[None, None] / 255
    made = sampan.quantize(LINE_READER, [x], output=tmp_path_factory.mktemp("int8") / "int8.json")
    return [LINE_READER, "--precision", "int8", "--calibration", made.file, "--mean", "255", "--scale=-1/255"], made


def test_a_calibration_that_was_accepted_passes_by_the_same_measure(int8):
    arguments, made = int8
    report = as_json("check", *arguments, LINE)
    assert report["outputs"][0]["error"] == pytest.approx(made.error, rel=0.3)
    assert report["rounding"] == pytest.approx(made.error, rel=0.3)
    assert as_json("check", *arguments, "--shape", "1,1,32,64")["agrees"]


def test_the_rounding_of_int8_is_blamed_on_no_rule(int8):
    arguments, _ = int8
    noisy = [*arguments, "--shape", "1,1,32,32"]
    report = diagnose(*noisy, "--tolerance", as_json("check", *noisy)["outputs"][0]["error"] * 0.999)
    assert (report["is_rounding"], report["disable"], report["agrees_with"]) == (True, [], {"precision": "fp32"})


def test_a_fault_under_int8_is_still_found():
    model = overflowing("Conv(x, wide)", channels=128)
    sampan.quantize(saved(model), [noise(1, 128, 5, 5)], error=lambda *_: 0)
    calibration = json.loads(Path("model.onnx.int8.json").read_text())
    calibration["layers"] = [layer for layer in calibration["layers"] if layer["name"] == "o"]
    Path("model.onnx.int8.json").write_text(json.dumps(calibration))
    report = diagnose("model.onnx", "--precision", "int8")
    assert (report["is_rounding"], report["disable"]) == (False, ["scale_into_conv"])


def test_winograd_is_found_where_its_rounding_shows(any_window):
    """On halves every sum is exact, but for Winograd's fractions. Whole weights would turn it off."""
    body = "a = Abs(x) p = Conv(a, k1) c = Conv<pads=[1,1,1,1]>(p, k3) r = Relu(c) y = Neg(r)"
    weights = {"k1": np.round(noise(32, 32, 1, 1)), "k3": np.round(noise(32, 32, 3, 3)) / 2}
    np.save("x.npy", np.round(noise(1, 32, 24, 24)))
    path = saved(model_of(f"(float[1,32,24,24] x) => (float[1,32,24,24] y) {{ {body} }}", **weights))
    report = diagnose(path, "x.npy", "--tolerance", "1e-9")
    assert (report["first"]["name"], report["fused_from"], report["disable"]) == ("c", None, ["winograd"])
    succeed("check", path, "x.npy", "--tolerance", "1e-9", "--disable", "winograd")


def overflowing(second_branch="Identity(x)", channels=4):
    """Weights and a factor that are each finite, while their product, which a rule folds, is not."""
    body = (
        f"t = Mul(x, tiny) c = Conv(t, k) s = Mul(c, huge) n = Tanh(x) o = {second_branch} m = Add(n, o) y = Add(s, m)"
    )
    weights = noise(channels, channels, 1, 1)
    constants = {"tiny": np.float32(1e-30), "huge": np.float32(1e25), "k": weights * np.float32(1e25), "wide": weights}
    return model_of(f"(float[1,{channels},5,5] x) => (float[1,{channels},5,5] y) {{ {body} }}", **constants)


def test_a_fusion_is_found_although_exposing_its_inside_undoes_it(any_window):
    report = diagnose(saved(overflowing()))
    assert report["first"] == {"op_type": "Mul", "name": "s", "error": "inf"}
    assert report["fused_from"] == {"op_type": "Conv", "name": "c"}
    assert report["disable"] == ["scale_into_conv"]


def test_the_text_says_what_to_do():
    assert call(1, "check", saved(overflowing()))[0].splitlines()[-4:] == [
        "cpu in fp32 differs from the reference.",
        'The first op that diverges is Mul "s", with an error of inf.',
        'It does so only when it is fused with Conv "c".',
        "The outputs agree with --disable scale_into_conv",
    ]


def test_two_faults_need_two_rules():
    body = "t = Mul(x, tiny) c = Conv(t, k) y = Mul(c, huge) u = Conv<pads=[1,1,1,1]>(x, k3) z = Relu(u)"
    constants = {"tiny": np.float32(2**-100), "huge": np.float32(2**80), "k3": np.round(noise(32, 32, 3, 3)) / 2}
    constants["k"] = np.round(noise(4, 32, 1, 1)) * np.float32(2**80)
    np.save("x.npy", np.round(noise(1, 32, 24, 24)))
    graph = f"(float[1,32,24,24] x) => (float[1,4,24,24] y, float[1,32,24,24] z) {{ {body} }}"
    report = diagnose(saved(model_of(graph, **constants)), "x.npy", "--tolerance", "1e-9")
    assert sorted(report["disable"]) == ["scale_into_conv", "winograd"]


def test_values_that_cannot_be_outputs_are_passed_over():
    function = '<opset_import: ["" : 19], domain: "local"> Twice (a) => (b) { inner = Neg(a) b = Add(inner, inner) }'
    model = overflowing("local.Twice(x)")
    model.functions.extend(model_of("(float x) => (float x) {}", functions=function).functions)
    assert diagnose(saved(model))["first"]["name"] == "s"


@pytest.mark.parametrize(
    ("got", "want", "error"),
    [
        ([1.0, -3.0], [1.0, -4.0], 0.25),
        ([np.nan, np.inf, 1.0], [np.nan, np.inf, 2.0], 0.5),
        ([np.nan], [1.0], math.inf),
        ([-np.inf], [np.inf], math.inf),
        ([1e-9], [0.0], math.inf),
        ([0.0], [0.0], 0),
        ([], [], 0),
        ([1.0, 1.0], [1.0], math.inf),
        ([6000], [6001], math.inf),
        (np.int8([-99]), np.int8([-100]), 0.01),
    ],
)
def test_the_measure_of_error(got, want, error):
    assert _divergence.error_of(np.array(got), np.array(want)) == error

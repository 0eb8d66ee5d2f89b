"""`sampan.quantize`, its command, and the file that `precision="int8"` reads."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_text import model_of, noise
from PIL import Image

import sampan
from sampan.cli import main
from sampan.quantization import relative_error
from sampan.testing import Program

VERSION_1 = Path(__file__).with_name("version_1.int8.json")
# A few channels are a thousand times as loud as the rest, and their weights as much smaller.
LOUDNESS = np.where(np.arange(96) % 16 == 0, 1000, 1).astype(np.float32)


def network(seed=0):
    """A thin first layer, a padded one with a batch norm, one whose input has outliers, and a product."""
    program = Program()
    weights = iter(range(seed, seed + 100))

    def stored(*shape, scale=1.0, shift=0.0):
        return program.weight(f"w{len(program.weights)}", noise(*shape, seed=next(weights)) * scale + np.float32(shift))

    def conv(name, x, filters, **attributes):
        return program.add("conv2d", {"Input": x, "Filter": filters}, {"Output": name}, **attributes)

    x = program.add("relu", {"X": conv("thin", program.input("x", (None, 3, 8, None)), stored(32, 3, 1, 1))})
    x = conv("padded", x, stored(96, 32, 3, 1, scale=0.1), paddings=[1, 0])
    norm = {slot: stored(96, scale=0.3, shift=slot == "Scale") for slot in ("Scale", "Bias", "Mean")}
    x = program.add("batch_norm", {"X": x, "Variance": stored(96, scale=0, shift=1), **norm}, "Y", is_test=True)
    loudness = LOUDNESS[:, None, None]
    x = program.add("elementwise_mul", {"X": program.add("swish", {"X": x}), "Y": program.weight("loud", loudness)})
    x = program.add(
        "transpose2", {"X": conv("outliers", x, stored(96, 96, 1, 1, scale=1 / loudness))}, axis=[0, 2, 3, 1]
    )
    program.output(program.add("matmul_v2", {"X": x, "Y": stored(96, 90)}, {"Out": "product"}))
    return program


def samples(count, first=0):
    return [noise(1, 3, 8, 10 + seed % 5, seed=1000 + seed) for seed in range(first, first + count)]


def error_on_others(model, folder):
    fp32 = sampan.load(folder)
    return relative_error(*([each.run([x]) for x in samples(4, first=500)] for each in (fp32, model)))


def int8_count(model):
    return sum(op.endswith("_int8") for op in model.op_types())


@pytest.fixture
def folder(tmp_path):
    return network().save(tmp_path / "model")


@pytest.fixture(scope="module")
def _calibrated_once(tmp_path_factory):
    folder = network().save(tmp_path_factory.mktemp("model"))
    return folder, sampan.quantize(folder, samples(24), threads=1)


@pytest.fixture
def file(_calibrated_once, tmp_path):
    """The calibration in a copy of the model's folder."""
    folder, made = _calibrated_once
    return shutil.copytree(folder, tmp_path / "calibrated") / made.file.name


def test_the_report(_calibrated_once):
    folder, made = _calibrated_once
    assert sorted(file.name for file in folder.iterdir()) == [
        "inference.pdiparams",
        "inference.pdmodel",
        made.file.name,
    ]
    assert made.file == folder / "inference.pdmodel.int8.json"
    assert {layer.name: layer.is_int8 for layer in made.layers} == {
        "thin": False,
        "padded": True,
        "outliers": True,
        "product": True,
    }
    assert made.layers[0].harm is None
    assert sum(layer.share for layer in made.layers) == pytest.approx(1)
    assert 0 < max(layer.harm for layer in made.layers[1:]) < made.error < 0.03
    assert (made.calibrated_on, made.measured_on, made.is_held_out) == (18, 6, True)
    assert (folder / "inference.pdiparams").read_bytes() == network().serialize()[1]


@pytest.mark.parametrize(
    "options", [{}, {"device": "reference"}, {"optimize": False}, {"disable": ["scale_into_conv", "bias_into_conv"]}]
)
def test_a_calibration_means_the_same_under_any_rules(file, options):
    model, usual = (sampan.load(file.parent, precision="int8", **each) for each in (options, {}))
    assert int8_count(usual) == 3
    assert 0.003 < error_on_others(model, file.parent) < 0.03
    assert relative_error([usual.run(samples(1))], [model.run(samples(1))]) < 0.002


def test_fp32_stays_the_default(file):
    assert int8_count(sampan.load(file.parent)) == 0


def test_harmful_layers_stay_in_fp32_until_the_budget_holds(_calibrated_once, folder):
    budget = 0.8 * _calibrated_once[1].error
    made = sampan.quantize(folder, samples(24), budget=budget)
    model = sampan.load(folder, precision="int8")
    assert 0 < sum(layer.is_int8 for layer in made.layers) == int8_count(model) < 3
    held_out = ([each.run([x]) for x in samples(24)[3::4]] for each in (sampan.load(folder), model))
    assert relative_error(*held_out) == made.error <= budget


def test_an_error_measure_of_ones_own(folder):
    def changed_classes(wanted, found):
        return np.mean([np.mean(a[0].argmax(-1) != b[0].argmax(-1)) for a, b in zip(wanted, found, strict=True)])

    made = sampan.quantize(folder, samples(4), budget=0.5, error=changed_classes)
    models = (sampan.load(folder, precision=precision) for precision in ("fp32", "int8"))
    assert made.error == changed_classes(*([model.run([x]) for x in samples(4)] for model in models))
    assert not made.is_held_out


def test_the_relative_error():
    floats, whole = np.float32([3, 4]), np.int64([1, 2, 3, 4])
    assert relative_error([[floats, whole]], [[floats + np.float32([0, 1]), whole]]) == pytest.approx(0.2)
    assert relative_error([[floats, whole]], [[floats, whole % 4]]) == 0.25
    assert relative_error([[floats]], [[floats[:1]]]) == 1
    assert relative_error([[floats]], [[floats * np.nan]]) == np.inf
    assert relative_error([[np.float32([-np.inf, 1])]], [[np.float32([-np.inf, 1])]]) == 0


def test_onnx_with_external_data_and_layers_that_share_an_input(tmp_path):
    text = """(float[n, 96] x) => (float[n, 90] y) {
        p = Gemm <transB = 1, alpha = 0.5> (x, a, c)
        q = MatMul(x, b)
        y = Add(p, q)
    }"""
    model = model_of(text, a=noise(90, 96, seed=1) / LOUDNESS, b=noise(96, 90) / LOUDNESS[:, None], c=noise(90))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    inputs = [{"x": (noise(20, 96, seed=seed) + 3) * LOUDNESS} for seed in range(16)]
    assert sampan.quantize(tmp_path, inputs).error < 0.01
    loaded = sampan.load(tmp_path, precision="int8")
    assert (loaded.op_types().count("quantize"), int8_count(loaded)) == (1, 2)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(loaded)).run(inputs[0]), loaded.run(inputs[0]))
    (tmp_path / "m.data").write_bytes((tmp_path / "m.data").read_bytes()[:-4] + bytes(4))
    with pytest.raises(sampan.ModelError, match="made for other weights"):
        sampan.load(tmp_path, precision="int8")


def test_layers_that_merge_in_fp32_stay_so(tmp_path):
    program = Program()
    x = program.input("x", (1, 128, 4, 4))
    for name, shape in {"wide": (256, 128), "narrow": (128, 256), "last": (128, 128)}.items():
        x = program.add("relu", {"X": x}) if name == "last" else x
        filters = program.weight(f"{name}.w", noise(*shape, 1, 1))
        x = program.add("conv2d", {"Input": x, "Filter": filters}, {"Output": name})
    program.output(x)
    made = sampan.quantize(program.save(tmp_path), [noise(1, 128, 4, 4)])
    assert [layer.name for layer in made.layers if layer.is_int8] == ["last"]


def test_a_calibration_elsewhere_and_in_a_pickle(folder, tmp_path):
    file = sampan.quantize(folder, samples(8), output=tmp_path / "elsewhere.json").file
    assert len(list(folder.iterdir())) == 2
    options = {"precision": "int8", "calibration": file}
    models = [sampan.load(folder, **options), sampan.load_memory(*network().serialize(), **options)]
    file.unlink()
    for model in models:
        copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
        assert int8_count(copy) == 3
        np.testing.assert_array_equal(copy.run(samples(1)), models[0].run(samples(1)))


def two_products():
    """The model of the version 1 file, and its weights."""
    first, second = np.float32([[1, -7, 3], [5, 2, -1]]) / 8, np.float32([[3, -1], [-9, 4], [2, 11]]) / 4
    program = Program()
    program.add("matmul_v2", {"X": program.input("x", (None, 2)), "Y": program.weight("w0", first)}, {"Out": "first"})
    program.output(program.add("matmul_v2", {"X": "first", "Y": program.weight("w1", second)}, {"Out": "zweite Höhe"}))
    return program, first, second


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_a_file_of_version_1_keeps_its_meaning(device):
    def as_documented(x, weights, step, zero_point, offset=0.0, mean=None):
        levels = np.clip(np.rint((x - offset) / step) + zero_point, 0, 255)
        scaled = weights * np.reshape(step, (-1, 1))
        weight_step = np.abs(scaled).max(axis=0) / 127
        rounded = np.rint(scaled / weight_step) * weight_step
        y = (levels - zero_point) @ rounded + np.broadcast_to(offset, len(weights)) @ weights
        return y if mean is None else y + (np.subtract(mean, offset) / step) @ (scaled - rounded)

    program, first, second = two_products()
    model = sampan.load_memory(*program.serialize(), device=device, precision="int8", calibration=VERSION_1)
    x = noise(9, 2) * 3
    middle = as_documented(x, first, 0.031, 100)
    want = as_documented(middle, second, np.array([0.021, 0.05, 0.013]), 127, np.array([0.5, -1, 0]), [2, -3, 1])
    np.testing.assert_allclose(model.run([x])[0], want, atol=1e-5)


def test_chosen_outputs_may_leave_calibrated_layers_out():
    files = two_products()[0].serialize()
    x = noise(9, 2) * 3
    [first] = sampan.load_memory(*files, precision="int8", calibration=VERSION_1, outputs=["first"]).run([x])
    both = sampan.load_memory(*files, precision="int8", calibration=VERSION_1, outputs=["first", "zweite Höhe"])
    np.testing.assert_array_equal(first, both.run([x])[0])


def resaved(text, change):
    return json.dumps(change(json.loads(text))).encode()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True).encode(),
        lambda text: json.dumps(json.loads(text, parse_int=float)).encode(),
        lambda text: resaved(text, lambda data: data | {"notes": "für Köln", "layers": data["layers"][::-1]}),
    ],
    ids=["windows", "sorted", "floats", "notes"],
)
def test_an_editor_may_save_the_file_again(file, save):
    before = sampan.load(file.parent, precision="int8").run(samples(1))
    file.write_bytes(save(file.read_text()))
    np.testing.assert_array_equal(sampan.load(file.parent, precision="int8").run(samples(1)), before)


def in_first_layer(**changes):
    return lambda data: data | {"layers": [data["layers"][0] | changes]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data | {"version": 2}, "has version 2, but this release reads only 1; upgrade Sampan"),
        (lambda data: [data], "JSON, but not a calibration"),
        (lambda data: data | {"layers": []}, "lists no layer"),
        (lambda data: data | {"layers": data["layers"] * 2}, '"padded" is listed twice'),
        (in_first_layer(name="gone"), 'no layer "gone"'),
        (in_first_layer(ofset=[0]), 'layer "padded": the key "ofset" is unknown'),
        (in_first_layer(step=0), '"step" must be 1e-30 or more'),
        (in_first_layer(step=[1, 2]), '"step" has 2 entries, but the layer reads 32 channels'),
        (in_first_layer(mean=[1e300] * 32), '"mean" must lie within'),
        (in_first_layer(zero_point=256), "must be from 0 to 255"),
        (in_first_layer(zero_point=0.5), "in place of an integer"),
        (in_first_layer(offset=[1] * 32), 'a padded convolution takes no "offset"'),
    ],
)
def test_a_faulty_file_is_named_with_its_fault_and_the_cure(file, change, message):
    file.write_bytes(resaved(file.read_text(), change))
    with pytest.raises(sampan.ModelError, match=f"{file.name}.*{message}.*sampan quantize"):
        sampan.load(file.parent, precision="int8")


def test_text_that_is_not_json(file):
    text = file.read_text()
    for data, message in [
        (text.replace('"weights"', "weights").encode(), "in line 4"),
        (text.encode("utf-16"), "UTF-16"),
    ]:
        file.write_bytes(data)
        with pytest.raises(sampan.ModelError, match=message):
            sampan.load(file.parent, precision="int8")


def test_a_calibration_for_other_weights(file):
    other = network()
    other.weights["w3"][5] += 1  # the batch norm's, which no quantized layer holds
    with pytest.raises(sampan.ModelError, match="made for other weights; calibrate again"):
        sampan.load(other.save(file.parent), precision="int8")


def test_int8_needs_a_calibration_and_a_calibration_needs_int8(folder, file):
    with pytest.raises(sampan.InputError, match=r"there is no .*inference.pdmodel.int8.json.*sampan quantize"):
        sampan.load(folder, precision="int8")
    with pytest.raises(sampan.InputError, match="in memory needs the option `calibration`"):
        sampan.load_memory(*network().serialize(), precision="int8")
    with pytest.raises(sampan.InputError, match="does not quantize a float Graph"):
        sampan.Graph.load(folder).compile(precision="int8")
    with pytest.raises(sampan.InputError, match='a calibration needs precision "int8"'):
        sampan.load(folder, calibration=file)


def test_a_quantized_model_needs_no_calibration(tmp_path, file):
    program = Program()
    program.output(program.add("fake_quantize_abs_max", {"X": program.input("x", [2])}))
    assert sampan.load(program.save(tmp_path), precision="int8").run([np.float32([1, -4])])[0].tolist() == [32, -127]
    with pytest.raises(sampan.InputError, match="quantized already"):
        sampan.load(tmp_path, precision="int8", calibration=file)
    with pytest.raises(sampan.InputError, match="quantized already"):
        sampan.quantize(tmp_path, [np.float32([1, 2])])


GOOD = samples(1)[0]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ([], {}, "there are no samples"),
        ("samples", {}, "not a path"),
        ([GOOD, GOOD[:0]], {}, "sample 1 is empty"),
        ({"a": GOOD, "b": GOOD * np.nan}, {}, 'sample "b" holds NaN or infinity'),
        ([GOOD] * 7 + [GOOD * np.inf], {}, "sample 7 holds NaN or infinity"),
        ([GOOD * 1e36], {}, 'sample 0 gives NaN or infinity to layer "outliers"'),
        ([GOOD[0]], {}, 'sample 0: input "x"'),
        ([GOOD], {"budget": 1e-9}, "no layer can be int8 within the error budget"),
        ([GOOD], {"budget": float("nan")}, "must be a positive number"),
        ([GOOD], {"output": "inference.pdiparams"}, "is a part of the model"),
        ([GOOD], {"output": "."}, "is a folder"),
        ([GOOD], {"output": "missing/int8.json"}, "cannot write .* choose another file"),
    ],
)
def test_a_failure_leaves_every_file_as_it_was(file, monkeypatch, given, options, message):
    monkeypatch.chdir(file.parent)
    before = {each: each.read_bytes() for each in file.parent.iterdir()}
    with pytest.raises(sampan.InputError, match=message):
        sampan.quantize(".", given, **options)
    assert {each: each.read_bytes() for each in file.parent.iterdir()} == before


def test_the_command(folder, tmp_path, capsys):
    data = tmp_path / "data"
    data.mkdir()
    (data / "labels.txt").write_text("not a sample")
    command = ["quantize", str(folder), "--data", str(data), "--mean", "127.5", "--scale", "1/64"]
    assert main(command) == 4
    assert "holds no samples" in capsys.readouterr().err

    for number, x in enumerate(samples(4)):
        np.save(data / f"{number}.npy", x)
        np.savez(data / f"{number}.npz", x=-x)
        Image.fromarray(np.clip(x[0].transpose(1, 2, 0) * 64 + 127, 0, 255).astype(np.uint8)).save(
            data / f"{number}.png"
        )
    assert main(command) == 0
    assert "3 of 4 layers" in capsys.readouterr().out
    assert error_on_others(sampan.load(folder, precision="int8"), folder) < 0.05

    page = Image.open(data / "0.png")
    page.save(data / "book.tif", save_all=True, append_images=[page.resize((20, 8))] * 3)
    elsewhere = str(tmp_path / "int8.json")
    assert main([*command, "--json", "--output", elsewhere]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["file"], report["calibrated_on"], report["measured_on"]) == (elsewhere, 12, 4)
    assert main(["run", str(folder), str(data / "0.npy"), "--precision", "int8", "--calibration", elsewhere]) == 0

"""The examples of the docs, taken from the pages, give what the pages say."""

import ast
import json
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from command import saved
from examples_in_docs import ROOT, examples, run_commands, run_python
from test_cli_check import overflowing

import sampan
from examples.line_reader import SAMPLE_TEXT, codec
from testbed import models, ocr, pictures

pytestmark = pytest.mark.filterwarnings("ignore::sampan.PrecisionWarning")

REC = "PP-OCRv4_mobile_rec"
TEXTS = list(pictures.SENTENCES[:2])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")


@pytest.fixture
def given():
    """The files and names that the examples take for granted."""
    for folder in (Path(REC), Path("PP-OCRv4_rec")):
        folder.mkdir()
        for file in models.REC["legacy"]().parent.iterdir():
            (folder / file.name).symlink_to(file)
    batch = ocr.line_batch(list(map(pictures.line, TEXTS)), 544)
    return {"sampan": sampan, "np": np, "path": REC, "batch": batch, "lines": batch}


def reads_the_lines(model, given):
    return ocr.decode_lines(model.run([given["batch"]])[0]) == TEXTS


def test_every_python_example_parses():
    assert all(ast.parse(text).body for text in examples("python", ""))


def test_run_spells_the_line():
    run_commands("sampan run examples/line_reader")
    with np.load("out.npz") as outputs:
        classes, _ = outputs.values()
    assert codec.decode(np.eye(codec.BLANK + 1)[classes[0]]) == SAMPLE_TEXT
    assert f"`{SAMPLE_TEXT}`" in (ROOT / "docs/cli.md").read_text()


def test_inspect_shows_the_fused_kernel():
    assert "conv 3x3+bias+relu" in run_commands("sampan inspect examples/line_reader/model --shape")[0]


def test_bench_times_that_shape_and_writes_a_trace():
    assert "float32[8,1,32,320]" in run_commands("sampan bench examples/line_reader")[0]
    assert any(event["name"].startswith("conv") for event in json.loads(Path("trace.json").read_text())["traceEvents"])


def test_check_prints_what_is_shown():
    Path(saved(overflowing())).rename("overflow.onnx")
    printed, shown = run_commands("sampan check overflow.onnx", status=1)
    assert printed.splitlines() == shown


@pytest.mark.parametrize("words", ['model.run({"x": lines})', 'model.run({"x": batch})'])
def test_the_first_examples_read_the_lines(given, words, capsys):
    assert ocr.decode_lines(run_python(words, given)["scores"]) == TEXTS
    assert capsys.readouterr().out.strip() in examples("python", words)[0]


def test_pictures_in_and_classes_out(given):
    names = run_python("argmax=True", given | {"rgb": np.asarray(pictures.line(TEXTS[0]))[None]})
    assert ocr.decode_lines(np.arange(6625) == names["classes"][..., None]) == TEXTS[:1]
    assert np.median(names["probabilities"]) > 0.9


def test_bfloat16_still_reads_the_lines(given):
    assert reads_the_lines(run_python('rec", precision="bf16")', given)["model"], given)
    for line in examples("python", "bfloat16_op_types=")[0].splitlines():
        assert reads_the_lines(eval(line, given), given)


def test_quantizing_from_python(given):
    samples = [ocr.line_batch([pictures.full_line(160, variant)], 160) for variant in range(3)]
    names = run_python("sampan.quantize(", given | {"samples": samples})
    assert 0 < names["report"].error <= 0.1
    assert reads_the_lines(names["model"], given)


def test_quantizing_from_the_command_line(given):
    Path("lines").mkdir()
    for variant in range(3):
        pictures.full_line(160, variant).save(f"lines/{variant}.png")
    np.save("x.npy", given["batch"])
    assert "float32[2,68,6625]" in run_commands("sampan quantize PP-OCRv4")[0]
    [calibration] = Path().glob("*/*.int8.json")
    assert reads_the_lines(sampan.load(calibration.parent, precision="int8"), given)


def test_a_run_is_stopped(given):
    names = given | {"model": sampan.load(REC), "inputs": [given["batch"][:1, ..., :32]], "event": threading.Event()}
    names["event"].set()
    with pytest.raises(sampan.CancelledError):
        run_python("event.is_set", names)


def test_the_alphabet_is_in_the_metadata(given):
    Path("PP-OCRv6_rec_small.onnx").symlink_to(models.REC_V6["onnx"]())
    names = run_python('metadata["character"]', given)
    assert len(names["alphabet"]) + 2 == names["model"].outputs[0].shape[-1]  # with the blank and the space


def test_pages_are_read(given):
    lines = list(map(pictures.line, TEXTS))
    lines[0].save("scan.tif", save_all=True, append_images=lines[1:])
    for got, want in zip(run_python("read_pages(", given)["pages"], lines, strict=True):
        np.testing.assert_array_equal(got, want)


def test_a_graph_is_built_run_and_rewritten():
    names = run_python("graph = sampan.Graph()", {})
    assert names["y"].tolist() == [[0.5, 0.5]] * 3
    assert names["gradients"]["x"].tolist() == [[0] * 4] * 3
    assert run_python("add_paddle_op(", names)["out"].shape == (None, 2)
    for line in examples("python", "graph.apply(")[0].splitlines():
        if shown := re.search(r"  # ([^;]+)", line):
            assert eval(line, names) == ast.literal_eval(shown[1])


@pytest.mark.ci
def test_the_checks_of_sampan_testing_pass_and_can_fail():
    names = run_python("check_op(", {})
    run_python("check_gradients(*", names)
    run_python("scan_pass(", names)
    with pytest.raises(AssertionError):
        exec(examples("python", "check_op(")[0].replace("expected=2", "expected=3"), names)


@pytest.mark.ci
def test_a_model_from_the_hub():
    names = run_python("hub.fetch_file(", {"sampan": sampan})
    assert names["vocabulary"].read_text().splitlines()[101] == "[CLS]"
    assert names["model"].outputs[0].shape[-1] == 384


@pytest.mark.ci
def test_a_plugin_reads_the_lines(given):
    model = run_python('device="openvino:CPU"', given)["model"]
    assert any(op.device != "cpu" for op in model.placement())
    assert reads_the_lines(model, given)

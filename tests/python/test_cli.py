"""The `sampan` command, but for `check`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command import LINE, LINE_READER, as_json, failure, files_of_at_most, saved, succeed
from onnx_text import model_of, noise
from PIL import Image

import sampan
from sampan import cli
from sampan.cli import _report

TWO_INPUTS = "(float[n,3] a, int64[2] b) => (float[n,3] file, int64[2] twice) { file = Neg(a) twice = Add(b, b) }"
ECHO = "(float[1,3,h,w] x) => (float[1,3,h,w] y) { y = Identity(x) }"
SCALING = ["--mean", "127.5", "--scale", "1/127.5"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.float32([[1, 2, np.nan]]))
    np.save("b.npy", np.int64([3, 4]))
    np.savez("both.npz", a=np.load("a.npy"), b=np.load("b.npy"))


@pytest.mark.parametrize("files", [["a.npy", "b.npy"], ["b=b.npy", "a.npy"], ["both.npz"], ["b=both.npz", "a.npy"]])
def test_run_takes_arrays_by_order_or_name_and_saves_the_outputs(files):
    report = as_json("run", saved(TWO_INPUTS), "-o", "out.npz", *files, "--values")
    assert [output["values"] for output in report["outputs"]] == [[[-1, -2, "nan"]], [6, 8]]
    with np.load("out.npz") as outputs:
        np.testing.assert_array_equal(outputs["file"], np.float32([[-1, -2, np.nan]]), strict=True)
        assert outputs["twice"].tolist() == [6, 8]


@pytest.mark.parametrize("fold", [[], ["--fold-picture"]])
def test_run_normalises_a_picture_in_the_models_channel_order(rng, fold):
    pixels = rng.integers(0, 256, (4, 6, 3), np.uint8)
    Image.fromarray(pixels).save("p.png")
    succeed("run", saved(ECHO), "p.png", "--bgr", "--mean", "1,2,3", "--scale", "1/4", "-o", "y.npy", *fold)
    np.testing.assert_array_equal(np.load("y.npy")[0].transpose(1, 2, 0), (pixels[..., ::-1] - [1.0, 2, 3]) / 4)


@pytest.mark.parametrize(("size", "shape"), [("8x", [8, 12]), ("x3", [2, 3]), ("5x5", [5, 5])])
def test_run_resizes_a_picture(size, shape):
    Image.fromarray(np.full((4, 6), 0x8000, np.uint16)).save("deep.png")
    (output,) = as_json("run", saved(ECHO), "deep.png", "--size", size, "--scale", "1")["outputs"]
    assert (output["shape"], output["min"], output["max"]) == ([1, 3, *shape], 128, 128)


def echo(kind):
    return saved(f"({kind} x) => ({kind} y) {{ y = Identity(x) }}")


@pytest.mark.parametrize(
    ("kind", "axes"),
    [
        ("float[n,h,w,3]", (0, 1, 2)),
        ("float[1,8,w,3]", (0, 1, 2)),
        ("float[n,c,h,w]", (2, 0, 1)),
        ("float[n,c,8,12]", (2, 0, 1)),
        ("uint8[n,h,w,c]", (0, 1, 2)),
        ("uint8[n,3,h,w]", (2, 0, 1)),
    ],
)
def test_run_puts_the_channels_where_the_model_has_them(rng, kind, axes):
    pixels = rng.integers(0, 256, (8, 12, 3), np.uint8)
    Image.fromarray(pixels).save("p.png")
    succeed("run", echo(kind), "p.png", "--scale", "1", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), pixels.transpose(axes)[None])


def test_run_takes_every_page_or_says_why_not():
    clear, black = Image.new("RGBA", (6, 5)), Image.new("L", (6, 5))
    clear.save("two.tif", append_images=[black], save_all=True)
    succeed("run", echo("float[n,1,h,w]"), "two.tif", "-o", "y.npy")
    assert np.load("y.npy").mean((1, 2, 3)).tolist() == [1, 0]
    assert 'has 2 pages, but input "x" takes 1' in failure(4, "run", saved(ECHO), "two.tif")
    clear.save("unlike.tif", append_images=[Image.new("L", (7, 5))], save_all=True)
    assert "differ in size" in failure(4, "run", echo("float[n,1,h,w]"), "unlike.tif")


@pytest.mark.parametrize("file", ["y.npy", "y.npz"])
def test_a_result_that_does_not_fit_on_the_disk_leaves_the_earlier_one(file):
    Path(file).write_text("earlier")
    model = saved(ECHO)
    with files_of_at_most(1000):
        assert f'"{file}": ' in failure(4, "run", model, LINE, "-o", file)
    assert Path(file).read_text() == "earlier"


def test_a_failed_bench_makes_no_trace():
    failure(4, "bench", LINE_READER, "--trace", "trace.json")
    assert not Path("trace.json").exists()


def test_run_reads_a_line_with_everything_folded():
    succeed("run", LINE_READER, LINE, *SCALING, "-o", "scores.npy")
    best, probability = as_json("run", LINE_READER, LINE, *SCALING, "--fold-picture", "--argmax", "--values")["outputs"]
    assert best["values"] == np.load("scores.npy").argmax(-1).tolist()
    np.testing.assert_allclose(probability["values"], np.load("scores.npy").max(-1), rtol=1e-5)


def test_inspect_shows_ops_devices_and_fused_kernels():
    graph = "(float[1,3,8,8] x) => (float[1,4,8,8] y) { c = Conv(x, k) s = Mul(c, two) y = Relu(s) }"
    path = saved(model_of(graph, k=noise(4, 3, 1, 1), two=np.float32(2)))
    report = as_json("inspect", path)
    assert report["inputs"] == [{"name": "x", "dtype": "float32", "shape": [1, 3, 8, 8]}]
    assert report["file_op_types"] == {"Conv": 1, "Mul": 1, "Relu": 1}
    assert [(op["op"], op["name"], op["device"]) for op in report["ops"]] == [
        ("conv", "c", "cpu"),
        ("relu", "y", "cpu"),
    ]
    assert report["kernels"]["conv 1x1+relu"] == 1
    text = succeed("inspect", path, "--ops", "--graph", "--device", "reference")
    assert "3 ops in the file" in text
    assert "| reference |" in text
    assert 'output "y"' in text


def test_inspect_needs_no_shape():
    assert "--shape" in succeed("inspect", LINE_READER)
    assert as_json("inspect", LINE_READER)["kernels"] is None
    assert "softmax" in as_json("inspect", LINE_READER, "--shape", "x=1,1,32,40")["kernels"]


def test_bench_reports_latency_memory_ops_and_a_trace(tmp_path):
    report = as_json("bench", LINE_READER, "--shape", "2,1,32,40", "--runs", "5", "--trace", "trace.json")
    assert (report["runs"], report["inputs"]) == (5, {"x": "float32[2,1,32,40]"})
    percentiles = [report["latency_ms"][name] for name in ("min", "p50", "p90", "p99", "max")]
    assert percentiles == sorted(percentiles)
    assert 0 < report["memory_bytes"]["after_load"] <= report["memory_bytes"]["peak"]

    profile = sampan.load(LINE_READER).profile([noise(2, 1, 32, 40)])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(event["name"], event["args"]["flops"]) for event in events] == [(e.kernel, e.flops) for e in profile]
    flops = sum((op["gflops_per_second"] or 0) * op["ms"] * 1e6 for op in report["ops"])
    assert flops == pytest.approx(sum(entry.flops for entry in profile))


def test_bench_shows_progress_only_on_standard_error(monkeypatch, capsys):
    monkeypatch.setattr(_report.Progress, "QUIET_SECONDS", 0)
    assert cli.main(["bench", str(LINE_READER), "--shape", "1,1,32,40", "--seconds", "0.01", "--top", "2"]) == 0
    out, err = capsys.readouterr()
    assert err.startswith("timing: run 1 ")
    assert "timing" not in out
    assert "GFLOP/s" in out
    assert " more " in out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "COMMAND"),
        (["run", "MODEL", "--threads", "0"], 2, "positive"),
        (["run", "MODEL", "--scale", "1/0"], 2, "list of numbers"),
        (["run", "MODEL", "-o", "out.txt"], 2, "neither .npy nor .npz"),
        (["run", "missing"], 3, '"missing"'),
        (["run", "a.npy"], 3, "not a Paddle program"),
        (["run", "MODEL", "a.npy"], 4, '"b" is missing'),
        (["run", "MODEL", "b.npy", "a.npy"], 4, "the dtype differs"),
        (["run", "MODEL", "both.npz", "a.npy"], 4, "no input is left"),
        (["run", "MODEL", "both.npz", "a=a.npy"], 4, "given twice"),
        (["run", "MODEL", "c=a.npy"], 4, "nor NAME=FILE"),
        (["run", "MODEL", "none.npy"], 4, "No such file"),
        (["run", "MODEL", "cut.npy"], 4, "cannot be read"),
        (["run", "MODEL", "cut.npz"], 4, "cannot be read"),
        (["run", "MODEL", "locked.npz"], 4, "cannot be read"),
        (["run", "MODEL", "objects.npy"], 4, "cannot be read"),
        (["run", "MODEL", LINE], 4, "takes no picture"),
        (["run", "MODEL", "both.npz", "-o", "out.npy"], 4, "2 outputs"),
        (["run", "MODEL", "both.npz", "-o", "no/out.npz"], 4, "No such file"),
        (["run", "MODEL", "both.npz", "--disable", "gravity"], 4, '"gravity"'),
        (["run", "MODEL", "both.npz", "--softmax"], 4, "need --argmax"),
        (["run", "MODEL", "both.npz", "--device", "abacus"], 5, "abacus"),
        (["run", LINE_READER, "cut.png"], 4, "cannot be read as a picture"),
        (["run", LINE_READER, "model.onnx"], 4, "is not a picture"),
        (["run", LINE_READER, LINE, "--mean", "1,2,3"], 4, "3 numbers"),
        (["bench", LINE_READER], 4, "--shape"),
        (["bench", LINE_READER, "--shape", "y=1,2"], 4, "NAME=SIZES"),
        (["inspect", LINE_READER, "--shape", "1,2"], 4, "rank"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_has_its_exit_code_and_one_line(tmp_path, arguments, status, message):
    for whole in (tmp_path / "a.npy", tmp_path / "both.npz", LINE):
        (tmp_path / f"cut{whole.suffix}").write_bytes(whole.read_bytes()[:130])
    locked = bytearray((tmp_path / "both.npz").read_bytes())
    locked[locked.index(b"PK\x01\x02") + 8] |= 1  # the flag that says a member is encrypted
    (tmp_path / "locked.npz").write_bytes(locked)
    np.save("objects.npy", np.array([{}]))
    model = saved(TWO_INPUTS)
    assert message in failure(status, *(model if argument == "MODEL" else argument for argument in arguments))


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_command_has_help(command):
    assert command in succeed("--help")
    assert "--json" in succeed(command, "--help")


def test_python_dash_m_is_the_command():
    command = [sys.executable, "-m", "sampan", "run", "missing"]
    done = subprocess.run(command, cwd=Path(sampan.__file__).parents[1], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "")
    assert done.stderr.startswith("sampan run: ")

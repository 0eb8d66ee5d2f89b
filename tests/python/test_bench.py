"""The benchmark's judgement: what it accepts, what it leaves out, and how it averages. Nothing here tests speed."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from command import LINE_READER

import sampan
from bench.__main__ import COMMANDS, main
from bench.agreement import disagreement
from bench.chart import chart
from bench.commands.builds import pair
from bench.commands.profile import median_steps, totals_by_kind
from bench.engines import ENGINES, Engine
from bench.measure import Trial
from bench.race import race
from bench.report import report
from bench.results import Failure, Measurement, Result, geometric_mean
from bench.worker import Worker
from bench.workloads import WORKLOADS, Workload
from testbed.cache import UnavailableError, cached

ONES = np.ones((2, 3), np.float32)


def with_last(value):
    changed = ONES.copy()
    changed[-1, -1] = value
    return changed


def test_rounding_differences_agree():
    assert disagreement([with_last(1.0005)], [ONES]) is None
    assert disagreement([with_last(1.0005) * 100], [ONES * 100]) is None


@pytest.mark.parametrize(
    ("outputs", "complaint"),
    [
        ([ONES, with_last(1.01)], "output 1 is off by 0.01"),
        ([ONES, with_last(np.nan)], "off by nan"),
        ([ONES, ONES[:1]], "float32[1, 3] instead of float32[2, 3]"),
        ([ONES, ONES.astype(np.float16)], "float16"),
        ([ONES], "1 outputs instead of 2"),
    ],
)
def test_a_wrong_output_is_caught(outputs, complaint):
    assert complaint in disagreement(outputs, [ONES, ONES])


# Stand-in engines. They are module-level functions so that a worker process can import them.


def load_right(program, threads):
    return lambda inputs: [-inputs[0]]


def load_wrong_on_the_last_call(program, threads):
    return lambda inputs: load_right(program, threads)([ONES])


def load_refusing(program, threads):
    raise ValueError("no such op:\nwhile")


def load_crashing(program, threads):
    os._exit(7)


def unavailable():
    raise UnavailableError("no converter")


TOY = Workload("toy", "", {"onnx": lambda: Path(__file__), "pir": unavailable}, 1.0, lambda: [[ONES], [2 * ONES]])


def race_toy(load_sampan, rounds=1):
    engines = [Engine("sampan", load_sampan, ("onnx",)), Engine("onnxruntime", load_right, ("onnx",))]
    return race(TOY, engines, threads=1, rounds=rounds)


def test_engines_that_agree_are_timed_in_every_round():
    result = race_toy(load_right, rounds=2)
    assert (result.failures, result.checked_against) == ([], "onnxruntime")
    assert {name: len(m.round_seconds) for name, m in result.measurements.items()} == {"sampan": 2, "onnxruntime": 2}


@pytest.mark.parametrize(
    ("load", "reason", "wrong_output"),
    [
        (load_wrong_on_the_last_call, "disagrees with onnxruntime: output 1", True),
        (load_refusing, "ValueError: no such op: while", False),
        (load_crashing, "crashed with exit code 7", False),
    ],
)
def test_a_failing_engine_is_reported_and_not_timed(load, reason, wrong_output):
    result = race_toy(load)
    [failure] = result.failures
    assert (failure.engine, failure.wrong_output) == ("sampan", wrong_output)
    assert reason in failure.reason
    assert list(result.measurements) == ["onnxruntime"]


def load_rounding(program, threads):
    return lambda inputs: [-1.01 * inputs[0]]


def test_a_narrow_precision_is_measured_by_its_distance_and_is_no_peer():
    narrow = Engine("sampan bf16", load_rounding, ("onnx",), is_exact=False)
    result = race(TOY, [Engine("sampan", load_right, ("onnx",)), narrow], threads=1, rounds=1)
    assert result.measurements["sampan bf16"].error == pytest.approx(0.01, rel=1e-4)
    assert result.ratio(lambda m: m.seconds) is None
    text = report([result_of("a", sampan=2.0, paddle=3.0, **{"sampan bf16": 1.0})], ["sampan", "sampan bf16"], None)
    assert ["a", "2.00x", "3.00x", "-"] in [line.replace("|", " ").split() for line in text.splitlines()]


@pytest.mark.parametrize(("change", "verdict"), [(0, (True, True)), (1e-6, (False, True)), (0.1, (False, False))])
def test_another_build_is_really_the_one_that_runs(tmp_path, change, verdict):
    shutil.copytree(Path(sampan.__file__).parent, tmp_path / "sampan")
    with (tmp_path / "sampan/__init__.py").open("a") as other:
        other.write(f"_run = Model.run\nModel.run = lambda self, x: [y + {change} for y in _run(self, x)]\n")
    line = Workload("line", "", {"pir": lambda: LINE_READER}, 1.0, lambda: [[np.ones((1, 1, 32, 32), np.float32)]])
    pairing = pair(line, tmp_path, threads=1, rounds=1)
    assert (pairing.has_same_bits, pairing.agrees) == verdict


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"python -m bench {command}" in capsys.readouterr().out


def test_a_model_that_cannot_be_had_is_reported():
    engines = [Engine("sampan", load_right, ("pir",)), Engine("paddle", load_right, ("legacy",))]
    assert race(TOY, engines, threads=1, rounds=1).failures == [
        Failure("sampan", "pir", "no converter"),
        Failure("paddle", None, "does not read onnx or pir files"),
    ]


def process_id(trial):
    return os.getpid()


def test_a_worker_is_stopped_between_requests():
    worker = Worker()
    try:
        _, status = os.waitpid(worker.call(process_id), os.WUNTRACED)
        assert os.WIFSTOPPED(status)
        assert worker.call(Trial.start, Engine("numpy", load_right, ()), Path(__file__), 1, [[ONES]]).version
    finally:
        worker.close()


def test_only_openvino_tries_two_formats():
    assert {name: engine.formats_for(WORKLOADS["resnet50"].model) for name, engine in ENGINES.items()} == {
        "sampan": ["pir"],
        "openvino": ["legacy", "onnx"],
        "onnxruntime": ["onnx"],
        "paddle": ["pir"],
        "MNN": ["onnx"],
    }


def result_of(workload, **seconds):
    measurements = {engine: Measurement("", "onnx", [3 * s, s], 1.0, 10**6) for engine, s in seconds.items()}
    return Result(workload, 1, 10.0, "paddle", measurements, [])


def test_ratios_use_each_engines_best_round():
    result = result_of("a", sampan=1.0, openvino=2.0, paddle=5.0)
    assert result.ratio(lambda m: m.seconds) == 2
    assert result.ratio(lambda m: m.seconds, "paddle") == 5
    assert result.ratio(lambda m: m.seconds, "onnxruntime") is None
    assert result.share_of_peak("openvino", peak_gflops=20) == 0.25


def test_geometric_mean_skips_what_is_missing():
    assert geometric_mean([2, None, 8]) == pytest.approx(4)
    assert geometric_mean([None]) is None


def test_report_shows_a_failed_workload_and_leaves_it_out_of_the_means():
    failed = replace(result_of("c", paddle=1.0), failures=[Failure("sampan", "onnx", "cannot read ONNX")])
    results = [result_of("a", sampan=1.0, paddle=2.0), result_of("b", sampan=1.0, paddle=8.0), failed]
    text = report(results, ["sampan", "paddle"], peak_gflops=20)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    assert ["c", "-", "1000.0", "-", "-"] in rows
    assert ["geometric mean", "", "", "4.00x (2 of 3)", "4.00x (2 of 3)"] in rows
    assert "c, sampan (onnx): cannot read ONNX" in text


def test_chart_draws_bars_in_proportion_to_speed():
    results = [result_of("a<b", sampan=1.0, openvino=2.0, paddle=8.0), result_of("alone", sampan=1.0)]
    picture = ElementTree.fromstring(chart(results))
    assert [float(shape.get("width")) for shape in picture if shape.get("height") == "6"] == [280, 140, 35]
    assert {"a<b", "alone", "2.00"} <= {shape.text for shape in picture}


def test_report_admits_unchecked_outputs():
    alone = replace(result_of("a", sampan=1.0), checked_against=None)
    assert "unchecked" in report([alone], ["sampan"], peak_gflops=None)


def test_profile_takes_medians_and_groups_kernels_by_kind():
    def entries(seconds):
        kernels = ["softmax", "conv 3x3+bias", "conv 3x3+bias+relu"]
        return [SimpleNamespace(op_type="op", name=k, kernel=k, seconds=seconds, flops=5) for k in kernels]

    runs = iter(map(entries, [1, 90, 2]))
    model = SimpleNamespace(run=lambda inputs: [], profile=lambda inputs: next(runs))
    totals = totals_by_kind(median_steps(model, calls=[[ONES]], runs=3))
    assert [(t.kernel, t.seconds, t.flops) for t in totals] == [
        ("conv 3x3", 4, 10),
        ("softmax", 2, 5),
        ("total", 6, 15),
    ]


def test_an_interrupted_build_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    def interrupted(folder):
        (folder / "half").touch()
        unavailable()

    monkeypatch.setenv("SAMPAN_CACHE", str(tmp_path))
    with pytest.raises(UnavailableError):
        cached("model", interrupted)
    assert list(tmp_path.iterdir()) == []
    cached("model", lambda folder: (folder / "whole").touch())
    assert [file.name for file in cached("model", interrupted).iterdir()] == ["whole"]


def test_the_modelled_efficiency_is_whole_on_one_thread_and_less_on_more(capsys):
    assert main(["threads", "--workloads", "cls", "--threads", "1", "16"]) == 0
    alone, shared = capsys.readouterr().out.splitlines()[2].replace("%", "").split("|")[2:4]
    assert int(alone) == 100 > int(shared) > 0

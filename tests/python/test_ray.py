"""sampan.ray: columns in and out, and a real cluster on this machine."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from onnx_text import load, model_of

import sampan
from sampan.ray import _Actor, _pool, run_batch
from testbed.clients import variables
from testbed.environments import environment

READER = Path(__file__).parents[2] / "examples/line_reader/model"


def ragged(*rows):
    column = np.empty(len(rows), object)
    column[:] = [np.array(row, np.float32) for row in rows]
    return column


@pytest.fixture(scope="module")
def model():
    body = "{ y = Neg(x) top = ReduceMax<axes = [1], keepdims = 0>(x) }"
    return load(model_of(f"(float[N, W] x) => (float[N, W] y, float[N] top) {body}", opset=13))


def test_outputs_take_the_place_of_inputs(model):
    result = run_batch(model, {"id": np.array([7, 8]), "x": np.float32([[1, 2], [4, 3]])})
    assert {name: column.tolist() for name, column in result.items()} == {
        "id": [7, 8],
        "y": [[-1, -2], [-4, -3]],
        "top": [2, 4],
    }


def test_rows_of_different_shapes_keep_their_order(model):
    result = run_batch(model, {"x": ragged([1, 2], [-3], [5, 4])})
    assert [row.tolist() for row in result["y"]] == [[-1, -2], [3], [-5, -4]]
    assert (result["top"].dtype, result["top"].tolist()) == (np.float32, [2, -3, 5])


def test_columns_that_do_not_fit_are_explained(model):
    x = np.ones((2, 3), np.float32)
    with pytest.raises(sampan.InputError, match="no column for input \"x\"; the columns are 'image'"):
        run_batch(model, {"image": x})
    with pytest.raises(sampan.InputError, match='output "y" would replace'):
        run_batch(model, {"x": x, "y": x})
    with pytest.raises(sampan.InputError, match=r"has shape \[3, 2\] for 2 rows"):
        run_batch(load(model_of("(float[N, 3] x) => (float[3, N] y) { y = Transpose(x) }")), {"x": x})


@pytest.mark.parametrize(("cpus", "asked", "threads"), [(0.5, None, 1), (3, None, 3), (64, None, 8), (1, 2, 2)])
def test_an_actors_threads_follow_its_cpus(model, monkeypatch, cpus, asked, threads):
    monkeypatch.setattr("sampan._core.default_threads", lambda: 8)
    contents, options = model._portable()
    actor = _Actor(contents, {**options, "threads": asked}, lambda model, batch: model._portable()[1], cpus)
    assert actor({})["threads"] == threads


@pytest.mark.parametrize(
    ("device", "actors", "share"),
    [("cpu", 4, None), ("cuda", None, 1), ("cuda", 2, 1), ("cuda", 5, 0.3333), ("cuda", (1, 8), 0.25)],
)
def test_actors_share_the_cards(monkeypatch, device, actors, share):
    data = SimpleNamespace(ActorPoolStrategy=dict)
    ray = SimpleNamespace(data=data, is_initialized=lambda: True, cluster_resources=lambda: {"GPU": 2.0})
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.setitem(sys.modules, "ray.data", data)
    assert _pool(actors, 1, device).get("num_gpus") == share


@pytest.mark.long
def test_no_row_is_lost_when_an_actor_is_killed(tmp_path):
    shutil.copytree(READER, tmp_path / "model")
    # Ray asks the clouds' metadata services where it runs, even with its statistics off, unless it finds this file.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    local_only = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps the node's address on the loopback
    }
    # On a busy machine, starting takes longer than Ray expects.
    patience = {
        "RAY_raylet_start_wait_time_s": "300",
        "RAY_agent_register_timeout_ms": "300000",
        "RAY_worker_register_timeout_seconds": "300",
    }
    python = environment("ray", ("ray[data]==2.61.0", "pillow", "psutil", "pyyaml"))
    with tempfile.TemporaryDirectory() as sockets:  # their paths must be short
        job = subprocess.run(
            [python, Path(__file__).with_name("ray_job.py"), tmp_path, sockets],
            env=variables(python, with_oracles=False) | local_only | patience,
            capture_output=True,
            text=True,
            timeout=900,
        )
    assert job.returncode == 0, job.stderr
    assert (tmp_path / "killed").exists() and (tmp_path / "killed a reader").exists()

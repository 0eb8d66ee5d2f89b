"""hf:// addresses, through the real huggingface_hub."""

import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from local_hub import LocalHub
from test_formats import LAYOUTS, LEGACY, PARAMETERS, PIR, check
from test_pickling import write_onnx_with_external_data

import sampan

CLUTTER = {"README.md": b"?", "config.json": b"{}", "training/state.pdparams": b"?"}
NOT_NEEDED = {*CLUTTER, "inference.pdiparams.info", "._m.pdmodel"}


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with LocalHub() as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield server


def publish(hub, files, revision="main"):
    hub.repositories.setdefault("harbour/net", {})[revision] = CLUTTER | files


def refusal(address):
    with pytest.raises(sampan.ModelError) as caught:
        sampan.load(address)
    message = str(caught.value)
    assert address in message and "\n" not in message
    return message


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_fetched_without_the_rest_of_its_repository(hub, layout):
    files = LAYOUTS[layout]
    publish(hub, files)
    check(sampan.load("hf://harbour/net"))
    assert set(hub.downloads) == {name for name in files.keys() - NOT_NEEDED if files[name] != b"unread"}


@pytest.mark.parametrize("location", ["model.onnx_data", "data/" + "long" * 40])
def test_onnx_brings_its_external_data_and_no_other_variant(hub, tmp_path, location):
    folder = write_onnx_with_external_data(tmp_path / "source", location)
    files = {f"onnx/{name}": (folder / name).read_bytes() for name in ("model.onnx", location)}
    publish(hub, files | {"onnx/model_int8.onnx": b"?", "onnx/model_int8.onnx_data": b"?"})
    model = sampan.load("hf://harbour/net")
    assert sorted(hub.downloads) == sorted(files)
    data = pickle.dumps(model)
    shutil.rmtree(tmp_path / "cache")
    check(pickle.loads(data))
    assert len(hub.downloads) == len(files)


@pytest.mark.parametrize("path", ["b", "b/", "b/net", "b/net.json", "b/net.pdiparams"])
def test_a_path_picks_one_of_several_models(hub, path):
    publish(hub, {"a/net.pdmodel": b"?", "a/net.pdiparams": b"?", "b/net.json": PIR, "b/net.pdiparams": PARAMETERS})
    assert refusal("hf://harbour/net").endswith("add the path of one model: 'a/net.pdmodel', 'b/net.json'")
    check(sampan.load(f"hf://harbour/net/{path}"))
    assert hub.downloads == ["b/net.json", "b/net.pdiparams"]


def test_an_address_serves_wherever_a_path_does(hub):
    publish(hub, LAYOUTS["legacy"] | {"other.bin": PARAMETERS})
    check(sampan.load(Path("hf://harbour/net")))
    check(sampan.load("hf://harbour/net/inference.pdmodel", parameters="hf://harbour/net/other.bin"))
    check(sampan.Graph.load("hf://harbour/net").compile())
    check(sampan.paddle.create_predictor(sampan.paddle.Config("hf://harbour/net")).model)
    assert sampan.hub.fetch_file("hf://harbour/net/config.json").read_bytes() == b"{}"


def test_a_calibration_is_fetched_only_for_int8(hub):
    publish(hub, LAYOUTS["pir"] | {"inference.json.int8.json": b"{}"})
    check(sampan.load("hf://harbour/net"))
    assert len(hub.downloads) == 2
    with pytest.raises(sampan.ModelError, match="not a calibration"):
        sampan.load("hf://harbour/net", precision="int8")


def test_revisions(hub):
    publish(hub, {})
    publish(hub, LAYOUTS["pir"], revision="refs/pr/1")
    check(sampan.load("hf://harbour/net@refs%2Fpr%2F1"))
    assert "no Paddle program" in refusal("hf://harbour/net")
    assert "has no such revision" in refusal("hf://harbour/net@v9")


def test_the_cache_serves_when_the_hub_does_not(hub, monkeypatch):
    publish(hub, LAYOUTS["pir"])
    sampan.load("hf://harbour/net")
    check(sampan.load("hf://harbour/net"))
    hub.refusal = (503, "")
    check(sampan.load("hf://harbour/net"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    check(sampan.load("hf://harbour/net"))
    assert "HF_HUB_OFFLINE is set" in refusal("hf://harbour/other")
    assert len(hub.downloads) == 2


def test_the_cache_does_not_pass_one_variant_off_as_the_repositorys_model(hub):
    publish(hub, LAYOUTS["pir"] | {"small.pdmodel": LEGACY, "small.pdiparams": PARAMETERS})
    sampan.load("hf://harbour/net/small")
    hub.refusal = (503, "")
    assert "only the cache was searched" in refusal("hf://harbour/net")
    check(sampan.load("hf://harbour/net/small"))


@pytest.mark.parametrize(
    ("address", "answer", "message"),
    [
        ("hf://harbour", None, "an address is hf://owner/name"),
        ("hf://harbour/no net", None, "no valid name"),
        ("hf://harbour/absent", None, "no such repository, or it is private"),
        ("hf://harbour/net/absent.onnx", None, "no Paddle program"),
        ("hf://harbour/net", (403, "GatedRepo"), "is gated"),
        ("hf://harbour/net", (503, ""), "answered with HTTP status 503"),
    ],
)
def test_a_failure_is_explained_in_one_line(hub, address, answer, message):
    publish(hub, LAYOUTS["pir"])
    hub.refusal = answer
    assert message in refusal(address)


def test_a_hub_that_is_down_is_named(hub):
    hub.shutdown()
    hub.server_close()
    assert f"is not in the cache, and the request to {hub.url} failed" in refusal("hf://harbour/net")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert 'pip install "sampan[hub]"' in refusal("hf://harbour/net")


@pytest.mark.ci
def test_a_published_model():
    model = sampan.load("hf://Xenova/all-MiniLM-L6-v2")
    cat, kitten, tax = ([101, token, 102] for token in (4937, 18401, 4171))
    ids = np.array([cat, kitten, tax])
    [states] = model.run({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})
    meanings = states.mean(axis=1)
    similarity = np.corrcoef(meanings)[0]
    assert similarity[1] > 0.6 > 0.4 > similarity[2]

import os

import numpy as np
import pytest

from sampan import DeviceInfo
from sampan._stand_in import switches
from sampan.testing import available_devices

# ONNX Runtime reports to its makers as soon as it is imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

_CI_FILES = (
    "cuda/*",
    "test_plugin_*",
    "test_clients.py",
    "test_real_models.py",
    "test_accuracy.py",
    "test_searchable.py",
    "test_service*",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(item.path.match(pattern) for pattern in _CI_FILES):
            item.add_marker("ci")


@pytest.fixture(params=available_devices(), ids=str)
def device(request):
    """`reference`, and `cpu` at each ISA cap that this machine allows. The cap holds for the whole test."""
    with request.param.isa_capped():
        yield request.param


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def nothing_warned_yet(monkeypatch):
    """The stand-ins give each warning once in a process."""
    monkeypatch.setattr(switches, "_warned", set())


@pytest.fixture
def two_cards(monkeypatch):
    """The stand-ins find two cards that work, and one that does not."""
    problems = {"cpu": None, "cuda:0": None, "cuda:1": None, "cuda:2": "too old"}
    monkeypatch.setattr(switches, "devices", lambda: [DeviceInfo(name, "", fault) for name, fault in problems.items()])
    monkeypatch.setattr(switches, "usable_gpus", switches.usable_gpus.__wrapped__)

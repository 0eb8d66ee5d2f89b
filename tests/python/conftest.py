import os

import numpy as np
import pytest

from sampan.testing import available_devices

# ONNX Runtime reports to its makers as soon as it is imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

_CI_FILES = ("cuda/*", "test_plugin_*", "test_clients.py")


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
    monkeypatch.setattr("sampan._stand_in.switches._warned", set())

"""Cached exports and conversions between model formats.

Each runs in a process of its own, because Paddle keeps its mode and its parameter names in globals.
"""

import hashlib
import sys
from pathlib import Path

from .cache import cached, run_step
from .environments import environment

_SCRIPTS = Path(__file__).parent / "scripts"

# Paddle 3.2 fails on common ops when it writes a legacy program, and paddle2onnx 2.1 writes invalid ONNX for SLANet.
_PADDLE_2_REQUIREMENTS = ("paddlepaddle==2.6.2", "paddle2onnx==1.3.1", "numpy<2", "packaging", "setuptools")


def export_pir(network: str) -> Path:
    """One of scripts/export_seeded.py's networks, as this Python's Paddle exports it."""
    return run_script(sys.executable, "export_seeded.py", network, network) / "inference.json"


def export_legacy(network: str) -> Path:
    """The same network with the same weights, as Paddle 2 exports it."""
    weights = export_pir(network).with_name("weights.npz")
    return run_script(_paddle_2_python(), "export_seeded.py", network, network, weights) / "inference.pdmodel"


def legacy_to_pir(name: str, program: Path) -> Path:
    return run_script(sys.executable, "legacy_to_pir.py", name, program) / "inference.json"


def legacy_to_onnx(name: str, program: Path) -> Path:
    return run_script(_paddle_2_python(), "legacy_to_onnx.py", name, program) / "inference.onnx"


def onnx_to_mnn(program: Path) -> Path:
    """Beside it, a .json file lists the names of its inputs and of its outputs."""
    return run_script(sys.executable, "onnx_to_mnn.py", program.stem, program) / "inference.mnn"


def run_script(python: str | Path, script: str, name: str, *arguments: str | Path) -> Path:
    """The folder that the script wrote. Its name depends on the script's text, so an edit never finds stale files."""
    recipe = hashlib.sha256((_SCRIPTS / script).read_bytes() + repr(arguments).encode()).hexdigest()[:12]
    return cached(
        f"converted/{name}-{recipe}",
        lambda folder: run_step(f"run {script} for {name}", python, _SCRIPTS / script, folder, *arguments),
    )


def _paddle_2_python() -> Path:
    """Paddle 2.6 needs Python 3.12 or older."""
    return environment("paddle-2.6", _PADDLE_2_REQUIREMENTS)

"""Published voices, and models as ONNX Runtime's tools rewrite them, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

import sampan
from testbed import models
from testbed.published import (
    as_declared,
    as_optimised,
    as_transformer,
    in_float16,
    in_four_bits,
    kokoro_inputs,
    lines,
    phonemes,
    sentences,
    session,
)

pytestmark = pytest.mark.long


def assert_agree(got, wanted, tolerance):
    for one, want in zip(got, wanted, strict=True):
        np.testing.assert_allclose(one, want, rtol=0, atol=tolerance, equal_nan=False, strict=True)


# ONNX Runtime rounds to float16 between those of its ops that have that type, and Sampan does not.
@pytest.mark.parametrize(
    ("tool", "tolerance"), [(in_float16, 2e-2), (as_optimised, 1e-3), (as_transformer, 1e-3), (in_four_bits, 1e-3)]
)
@pytest.mark.parametrize(("name", "inputs"), [("MINILM", sentences), ("REC_V6", lines)])
def test_a_rewritten_model(tmp_path, name, inputs, tool, tolerance):
    path, feed = tmp_path / "model.onnx", inputs()
    tool(getattr(models, name)["onnx"](), path)
    oracle = session(path)
    feed = as_declared(feed, oracle)
    assert_agree(sampan.load(path).run(feed), oracle.run(None, feed), tolerance)


def test_a_piper_voice():
    path, feed = models.PIPER["onnx"](), phonemes()
    model = sampan.load(path)
    assert_agree(model.run(feed), session(path).run(None, feed), 1e-3)
    feed["scales"] = np.float32([0.667, 1, 0.8])
    first, again, other = (model.run(feed, seed=seed)[0] for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()


def test_kokoro_on_either_side_of_its_spectrum():
    """It takes the phase of nearly silent bins, on which ONNX Runtime's own settings disagree."""
    path, feed = models.KOKORO["onnx"](), kokoro_inputs(8)
    model = onnx.load(path)
    transform = next(node for node in model.graph.node if node.op_type == "STFT")
    name = transform.output[0]
    model.graph.output.add(name=name)
    sound, spectrum = session(model.SerializeToString()).run(None, feed)
    assert_agree(sampan.load(path, outputs=[name]).run(feed), [spectrum], 1e-2 * np.abs(spectrum).max())

    model.graph.node.remove(transform)
    model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, None, 11, 2]))
    assert_agree(sampan.load_memory(model.SerializeToString()).run(feed | {name: spectrum})[:1], [sound], 1e-3)

"""Published voices, and models as ONNX Runtime's tools rewrite them, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer

import sampan
from testbed import models, ocr, pictures

pytestmark = pytest.mark.long


def session(path, **settings):
    options = onnxruntime.SessionOptions()
    for name, value in {"intra_op_num_threads": 1, "log_severity_level": 3, **settings}.items():
        setattr(options, name, value)
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def in_float16(source, target):
    onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def as_optimised(source, target):
    level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    session(source, graph_optimization_level=level, optimized_model_filepath=str(target))


def as_transformer(source, target):
    optimizer.optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(target))


def in_four_bits(source, target):
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def sentences(count=2, length=40):
    mask = (np.arange(length) < np.linspace(length, length // 2, count)[:, None]).astype(np.int64)
    tokens = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def lines(count=2, width=320):
    return {"x": ocr.line_batch([pictures.full_line(width, variant) for variant in range(count)], width)}


def phonemes(count=60):
    ids = np.random.default_rng(0).integers(14, 60, (1, count))
    return {"input": ids, "input_lengths": np.array([count]), "scales": np.float32([0, 1, 0])}


def kokoro_inputs(count=20):
    rng = np.random.default_rng(0)
    ids, style = rng.integers(20, 100, (1, count)), rng.normal(0, 0.1, (1, 256))
    return {"input_ids": ids, "style": np.float32(style), "speed": np.float32([1])}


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
    feed = {i.name: np.int32(feed[i.name]) if "int32" in i.type else feed[i.name] for i in oracle.get_inputs()}
    assert_agree(sampan.load(path).run(feed), oracle.run(None, feed), tolerance)


def test_a_piper_voice():
    path, feed = models.PIPER["onnx"](), phonemes()
    model = sampan.load(path)
    assert_agree(model.run(feed), session(path).run(None, feed), 1e-3)
    feed["scales"] = np.float32([0.667, 1, 0.8])
    first, again, other = (model.run(feed, seed=seed)[0] for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()


def test_kokoro_up_to_its_spectrum(tmp_path):
    """What follows takes the phase of nearly silent bins, on which ONNX Runtime's own settings disagree."""
    path, feed = models.KOKORO["onnx"](), kokoro_inputs()
    whole = onnx.load(path)
    spectrum = next(node.output[0] for node in whole.graph.node if node.op_type == "STFT")
    whole.graph.output.add(name=spectrum)
    sound, want = session(whole.SerializeToString()).run(None, feed)
    del whole
    got_sound, got = sampan.load(path, outputs=["waveform", spectrum]).run(feed)
    assert_agree([got], [want], 1e-2 * np.abs(want).max())
    assert got_sound.shape == sound.shape
    assert got_sound.std() == pytest.approx(sound.std(), rel=0.1)

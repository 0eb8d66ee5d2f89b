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

"""Published ONNX models against ONNX Runtime."""

from functools import cache

import numpy as np
import onnxruntime
import pytest

import sampan
from testbed import models, ocr, pictures

TOLERANCE = 1e-3


@cache
def both(model_name):
    """Each model is loaded once, so that one loaded model meets every shape."""
    path = getattr(models, model_name)["onnx"]()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return sampan.load(path), onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


@pytest.fixture(scope="module", autouse=True)
def _release_models():
    yield
    both.cache_clear()


def checked_run(model_name, inputs):
    model, oracle = both(model_name)
    outputs = model.run(inputs)
    for got, want in zip(outputs, oracle.run(None, inputs), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(got, want, rtol=0, atol=TOLERANCE, equal_nan=False)
    return outputs[0]


def lines(count, width):
    return ocr.line_batch([pictures.full_line(width, variant) for variant in range(count)], width)


@pytest.mark.parametrize(("count", "height", "width"), [(1, 320, 480), (2, 96, 224)])
@pytest.mark.parametrize("name", ["DET", "DET_V6"])
def test_detection(name, count, height, width):
    x = ocr.page_batch([pictures.page(height, width, variant) for variant in range(count)])
    for text_probability in checked_run(name, {"x": x}):
        assert 0.02 < np.mean(text_probability > 0.5) < 0.6


@pytest.mark.parametrize(("count", "width"), [(1, 320), (3, 203), (1, 16)])
@pytest.mark.parametrize("name", ["REC", "REC_V6"])
def test_recognition(name, count, width):
    checked_run(name, {"x": lines(count, width)})


@pytest.mark.parametrize(("count", "width"), [(1, 192), (3, 96)])
def test_direction_classifier(count, width):
    x = lines(count, width)
    # A line laid over its upside-down self leaves the model in doubt, so that the softmax hides no error.
    for batch in (x, (x + x[..., ::-1, ::-1]) / 2):
        checked_run("CLS", {"x": batch})


@pytest.mark.ci
def test_the_loop_of_a_table_reader():
    cells = checked_run("SLANET", {"x": ocr.table_batch(pictures.table(3, 3))})
    assert cells.shape[1] > 3 * 3


def test_the_alphabet_in_the_metadata_reads_rendered_lines():
    model, oracle = both("REC_V6")
    assert model.metadata == oracle.get_modelmeta().custom_metadata_map
    alphabet = ["", *model.metadata["character"].splitlines(), " "]
    rendered = pictures.line(pictures.SENTENCES[0])
    [[scores]] = model.run([ocr.line_batch([rendered], rendered.width)])
    best = scores.argmax(axis=1)
    assert "".join(alphabet[i] for i in best[np.diff(best, prepend=0) != 0]) == pictures.SENTENCES[0]


@pytest.mark.parametrize("lengths", [[12], [40, 7, 23], [1], [130, 128]])
def test_sentence_encoder(lengths):
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    tokens = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    checked_run("MINILM", {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)})


@pytest.mark.parametrize(("name", "norms"), [("REC", 5), ("REC_V6", 5), ("MINILM", 13)])
def test_spelled_out_ops_are_recognised(name, norms):
    ops = both(name)[0].op_types()
    assert ops.count("layer_norm") == norms
    assert not {"power", "sqrt", "erf"} & set(ops)

"""PP-OCRv4 det and rec, the direction classifier and SLANet_plus, with their published weights, against Paddle."""

from functools import cache

import numpy as np
import pytest

import sampan
from testbed import models, ocr, pictures
from testbed.oracle import PaddleModel

TOLERANCE = 1e-3
MODELS = {"det": models.DET, "rec": models.REC, "cls": models.CLS, "slanet": models.SLANET}


@pytest.fixture(scope="module", params=["legacy", "pir"])
def loaded(request):
    """Each model is loaded once per format, so that one loaded model meets every shape."""
    return cache(lambda name: sampan.load(str(MODELS[name][request.param]())))


@pytest.fixture(scope="module")
def oracle():
    return cache(lambda name: PaddleModel(MODELS[name]["legacy"]()))


def assert_matches(outputs, expected):
    [got], [want] = outputs, expected
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_allclose(got, want, rtol=0, atol=TOLERANCE, equal_nan=False)


def lines(count, width):
    return ocr.line_batch([pictures.full_line(width, variant) for variant in range(count)], width)


@pytest.mark.parametrize(("count", "height", "width"), [(1, 320, 480), (3, 96, 224), (1, 640, 960), (2, 160, 96)])
def test_det_matches_paddle(loaded, oracle, count, height, width):
    x = ocr.page_batch([pictures.page(height, width, variant) for variant in range(count)])
    outputs = loaded("det").run([x])
    assert_matches(outputs, oracle("det").run([x]))
    for text_probability in outputs[0]:
        assert 0.02 < np.mean(text_probability > 0.5) < 0.6


@pytest.mark.parametrize(("count", "width"), [(1, 320), (6, 320), (2, 96), (1, 704), (3, 203), (1, 16)])
def test_rec_matches_paddle(loaded, oracle, count, width):
    x = lines(count, width)
    assert_matches(loaded("rec").run([x]), oracle("rec").run([x]))


@pytest.mark.parametrize(("count", "width"), [(1, 192), (6, 192), (3, 96), (2, 333), (7, 40)])
def test_cls_matches_paddle(loaded, oracle, count, width):
    x = lines(count, width)
    # A sure answer hides errors behind the softmax. A line laid over its upside-down self leaves the model in doubt.
    for batch in (x, (x + x[..., ::-1, ::-1]) / 2):
        assert_matches(loaded("cls").run([batch]), oracle("cls").run([batch]))


def test_rec_reads_rendered_lines(loaded):
    rendered = [pictures.line(text) for text in pictures.SENTENCES]
    [scores] = loaded("rec").run({"x": ocr.line_batch(rendered, max(line.width for line in rendered))})
    assert ocr.decode_lines(scores) == list(pictures.SENTENCES)


@pytest.mark.parametrize(("degrees", "direction"), [(0, 0), (180, 1)])
def test_cls_tells_upright_from_upside_down(loaded, degrees, direction):
    rendered = [pictures.line(text).rotate(degrees) for text in pictures.SENTENCES]
    [scores] = loaded("cls").run({"x": ocr.line_batch(rendered, 192)})
    assert scores.argmax(axis=1).tolist() == [direction] * len(rendered)


def test_a_shape_gives_the_same_bits_after_other_shapes(loaded):
    model = loaded("rec")
    [first] = model.run([lines(2, 160)])
    model.run([lines(1, 480)])
    [again] = model.run([lines(2, 160)])
    np.testing.assert_array_equal(again, first)


@pytest.mark.parametrize("layouts", [[(9, 3)], [(3, 4), (6, 2)]], ids=str)
def test_slanet_gives_paddles_tokens(loaded, oracle, layouts):
    x = np.concatenate([ocr.table_batch(pictures.table(rows, columns)) for rows, columns in layouts])
    (boxes, scores), (want_boxes, want_scores) = loaded("slanet").run([x]), oracle("slanet").run([x])
    tokens = scores.argmax(axis=-1)
    assert tokens.tolist() == want_scores.argmax(axis=-1).tolist()
    assert tokens.shape[1] > max(rows * columns for rows, columns in layouts)
    assert_matches([boxes], [want_boxes])
    assert_matches([scores], [want_scores])

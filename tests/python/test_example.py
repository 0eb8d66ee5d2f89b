"""The embedded models and the demo."""

from random import Random

import pytest
from command import succeed
from PIL import Image, ImageOps

import sampan
from examples import line_finder
from examples.line_reader import MODEL_FOLDER
from examples.line_reader.codec import decode, prepare, stack
from examples.line_reader.synthetic import FONTS, random_text, render, render_worn


@pytest.fixture(scope="module")
def read():
    model = sampan.load(str(MODEL_FOLDER))
    return lambda pictures: [decode(line) for line in model.run([stack([prepare(p) for p in pictures])])[0]]


def test_both_models_are_under_1_mb():
    files = [*MODEL_FOLDER.iterdir(), *line_finder.MODEL_FOLDER.iterdir()]
    assert 0 < sum(file.stat().st_size for file in files) < 1_000_000


@pytest.mark.parametrize("options", [[], ["--accurate"]], ids=["default", "accurate"])
def test_the_demo_reads_its_page(options):
    models = "--det", line_finder.MODEL_FOLDER, "--rec", MODEL_FOLDER
    assert succeed("ocr", line_finder.SAMPLE_PICTURE, *models, *options) == line_finder.SAMPLE_TEXT + "\n"


@pytest.mark.parametrize("font", FONTS)
def test_reads_fresh_lines(read, font):
    texts = ["The quick brown fox jumps over a dog", "Paid $38.75 by card", "Pack my bag"]
    assert read([render(text, font, 30) for text in texts]) == texts


def test_reads_most_worn_lines_without_a_mistake(read):
    rng = Random(3)  # neither training nor its evaluation used this seed
    texts = [random_text(rng, 12) for _ in range(200)]
    right = sum(read([render_worn(text, rng)]) == [text] for text in texts)
    assert right >= 160


def test_reads_light_text_and_transparent_paper(read):
    light = ImageOps.invert(render("Night ferry", "DejaVuSans.ttf", 24))
    transparent = Image.new("RGBA", light.size, "black")
    transparent.putalpha(light)
    assert read([light, transparent]) == ["Night ferry"] * 2


def test_reads_nothing_on_blank_paper(read):
    assert read([Image.new("L", (200, 40), "white")]) == [""]

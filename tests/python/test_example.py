"""The embedded line reader and its demo."""

import re
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from PIL import Image, ImageOps

import sampan
from examples.line_reader import MODEL_FOLDER, SAMPLE_TEXT
from examples.line_reader.codec import decode, prepare, stack
from examples.line_reader.synthetic import FONTS, random_text, render, render_worn

DEMO = Path(__file__).parents[2] / "examples" / "read_line.py"


def run_demo(*arguments):
    return subprocess.run([sys.executable, DEMO, *arguments], capture_output=True, text=True)


def printed_fields(demo):
    assert demo.returncode == 0, demo.stderr
    return dict(re.findall(r"^([\w ]+): +(.*)$", demo.stdout, re.MULTILINE))


@pytest.fixture(scope="module")
def read():
    model = sampan.load(str(MODEL_FOLDER))
    return lambda pictures: [decode(line) for line in model.run([stack([prepare(p) for p in pictures])])[0]]


def test_model_is_under_500_kb():
    assert 0 < sum(file.stat().st_size for file in MODEL_FOLDER.iterdir()) < 500_000


def test_demo_prints_the_text_the_ops_and_the_time():
    fields = printed_fields(run_demo())
    before, after, kernels = (int(fields[name].split()[0]) for name in ("Before fusion", "After fusion", "Kernels run"))
    assert fields["Text"] == SAMPLE_TEXT
    assert 0 < after < before
    assert 0 < kernels < before
    assert re.match(r"[\d.]+ ms", fields["Time"])


def test_demo_reads_the_picture_it_is_given(tmp_path):
    render("Order 7391 ships today", "DejaVuSans.ttf", 24).save(tmp_path / "order.jpg")
    assert printed_fields(run_demo(tmp_path / "order.jpg"))["Text"] == "Order 7391 ships today"


@pytest.mark.parametrize("content", [None, b"not a picture"], ids=["missing", "not a picture"])
def test_demo_explains_a_bad_picture_in_one_line(tmp_path, content):
    path = tmp_path / "bad.png"
    if content is not None:
        path.write_bytes(content)
    demo = run_demo(path)
    assert (demo.returncode, demo.stdout) == (1, "")
    [message] = demo.stderr.splitlines()
    assert str(path) in message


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

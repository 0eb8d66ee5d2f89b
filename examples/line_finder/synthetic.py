"""Made-up pages, each with the map that a DB detector should give for it."""

import math
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from ..line_reader.codec import HEIGHT, MARGIN
from ..line_reader.synthetic import FONTS, font, random_text
from . import SAMPLE_TEXT

UNCLIP_RATIO = 1.0  # as in model/inference.yml
SIDE = 384
_FINE = 2  # pages are drawn this many times as large, so that their maps have fractions of a pixel

Bounds = tuple[float, float, float, float]


def core(ink: Bounds) -> Bounds:
    """The rectangle that DB's rule grows into the crop that the line reader was trained on."""
    left, top, right, bottom = ink
    margin = (bottom - top) * MARGIN / (HEIGHT - 2 * MARGIN)
    width, height = right - left + 4 * margin, bottom - top + 2 * margin
    # The root of: growth = ratio * (width - growth) * (height - growth) / (width + height - 2 * growth).
    a, b, c = UNCLIP_RATIO + 2, (UNCLIP_RATIO + 1) * (width + height), UNCLIP_RATIO * width * height
    inset = (b - math.sqrt(b * b - 4 * a * c)) / (4 * a)
    return left - 2 * margin + inset, top - margin + inset, right + 2 * margin - inset, bottom + margin - inset


def page(rng: Random) -> NDArray[np.float32]:
    """[2, SIDE, SIDE]: the picture, with paper near 0 and ink near 1, and its map."""
    side = SIDE * _FINE
    layers = [Image.new("L", (side, side)) for _ in range(2)]
    ink, cores = map(ImageDraw.Draw, layers)
    usual, top = rng.uniform(12, 28), 0.0
    while top < side:
        size = round(_FINE * usual * rng.choice([0.75, 1, 1, 1, 1, 1, 1.3, 2]))
        face, left = font(rng.choice(FONTS), size), rng.uniform(-50, 200)
        while left < side:
            text = random_text(rng, rng.choice([1, 1, 6, 15, 40]))
            ink.text((left, top), text, fill=255, font=face)
            inked = ink.textbbox((left, top), text, font=face)
            cores.rectangle([round(edge) - (i > 1) for i, edge in enumerate(core(inked))], fill=255)
            left = inked[2] + size * rng.uniform(1.4, 6)
        top += size * rng.choice([1.15, 1.25, 1.35, 1.5, 2, 3])
        if rng.random() < 0.1:
            ink.line((rng.uniform(0, 200), top + 4, rng.uniform(300, side), top + 4), 255, rng.randint(1, 4))
            top += 8
    angle = rng.choice([0, 0, 0, 0, 0, 90, 180, 270]) + rng.choice([0, 0, rng.uniform(-6, 6)])
    picture, truth = (layer.rotate(angle, Image.Resampling.BILINEAR).reduce(_FINE) for layer in layers)
    levels = np.asarray(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.7)))) / 255
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(0, 0.03), levels.shape)
    worn = rng.choice([0, rng.uniform(0, 0.2)]) + levels * rng.uniform(0.6, 1) + noise * (rng.random() < 0.5)
    return np.stack([worn.clip(0, 1), np.asarray(truth) / 255]).astype(np.float32)


def sample_page() -> Image.Image:
    """SAMPLE_TEXT as a title, two columns and a table, a little askew."""
    picture = Image.new("L", (1300, 640), 255)
    pen, (title, *lines) = ImageDraw.Draw(picture), SAMPLE_TEXT.splitlines()
    pen.text((650, 50), title, font=font("DejaVuSerif-Bold.ttf", 48), anchor="ma")
    for i, line in enumerate(lines[:10]):
        pen.text((70 + 610 * (i // 5), 150 + 42 * (i % 5)), line, font=font("DejaVuSerif.ttf", 28))
    for row, line in enumerate(lines[10:]):
        for x, cell in zip((300, 680, 900), line.rsplit(" ", 2), strict=True):
            pen.text((x, 450 + 46 * row), cell, font=font("DejaVuSans.ttf", 28))
    return picture.rotate(1.5, Image.Resampling.BICUBIC, fillcolor=255)

"""How pictures become the model's input, and how its output becomes text. Training and reading share this."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

ALPHABET = "".join(map(chr, range(ord(" "), ord("~") + 1)))
BLANK = len(ALPHABET)  # CTC's class for "no new character here"
HEIGHT = 32
MARGIN = 3


def prepare(picture: Image.Image) -> NDArray[np.float32]:
    """Crops a picture to its ink and scales it to [HEIGHT, width], with paper near 0 and ink near 1."""
    white = Image.new("RGBA", picture.size, "white")
    ink = ImageOps.autocontrast(Image.alpha_composite(white, picture.convert("RGBA")).convert("L"))
    if np.median(np.asarray(ink)) > 127:  # most of any line is paper
        ink = ImageOps.invert(ink)
    box = ink.point(lambda level: 255 * (level > 100)).getbbox()
    if box is None:
        return np.zeros((HEIGHT, HEIGHT), np.float32)
    ink = ink.crop(box)
    height = HEIGHT - 2 * MARGIN
    ink = ink.resize((max(1, round(ink.width * height / ink.height)), height), Image.Resampling.BILINEAR)
    return np.pad(np.asarray(ink, np.float32) / 255, ((MARGIN, MARGIN), (2 * MARGIN, 2 * MARGIN)))


def stack(lines: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    """Pads prepared lines to one width: [N, 1, HEIGHT, width]."""
    width = max(line.shape[1] for line in lines)
    return np.stack([np.pad(line, ((0, 0), (0, width - line.shape[1])))[None] for line in lines])


def decode(scores: NDArray[np.float32]) -> str:
    """Greedy CTC decoding of [columns, classes]: take each column's best class, merge repeats, drop blanks."""
    return "".join(ALPHABET[best] for best, _ in groupby(scores.argmax(axis=-1)) if best != BLANK).strip()

"""Made-up lines of text, drawn in the fonts of Debian's fonts-dejavu-core and fonts-liberation."""

import string
from functools import cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

FONTS = [
    *(f"DejaVu{family}{style}.ttf" for family in ("Sans", "Serif", "SansMono") for style in ("", "-Bold")),
    *(
        f"Liberation{family}-{style}.ttf"
        for family in ("Sans", "Serif", "Mono")
        for style in ("Regular", "Bold", "Italic")
    ),
]

# Common letters come up more often, so that context can settle look-alikes such as l, I and 1.
_LETTERS = string.ascii_lowercase + "aeiou" * 2 + "lnrst"
_ANY = string.ascii_letters + string.digits + string.punctuation


def random_text(rng: Random, length: int) -> str:
    """Nonsense words, numbers and punctuation: at least `length` characters, and at most a word more."""
    text = _random_word(rng)
    while len(text) < length:
        text += " " + _random_word(rng)
    return text


def _random_word(rng: Random) -> str:
    size = rng.randint(1, 8)
    letters = "".join(rng.choices(_LETTERS, k=size))
    number = "".join(rng.choices(string.digits, k=min(size, 5)))
    jumble = "".join(rng.choices(_ANY, k=size))
    word = rng.choices([letters, letters.capitalize(), letters.upper(), number, jumble], [8, 4, 2, 2, 4])[0]
    return word + rng.choice(".,.,:;!?-") if rng.random() < 0.15 else word


@cache
def font(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(name, size, layout_engine=ImageFont.Layout.BASIC)


def render(text: str, name: str, size: int) -> Image.Image:
    """Clean black text on white."""
    face = font(name, size)
    picture = Image.new("L", (round(face.getlength(text)) + size, 2 * size), 255)
    ImageDraw.Draw(picture).text((size // 2, size), text, fill=0, font=face, anchor="lm")
    return picture


def render_worn(text: str, rng: Random) -> Image.Image:
    """Text as a scanner might see it: any font and size, stretched, tilted, blurred and noisy."""
    size = rng.randint(14, 40)
    picture = render(text, rng.choice(FONTS), size)
    picture = picture.resize((round(picture.width * rng.uniform(0.85, 1.15)), picture.height))
    if rng.random() < 0.3:
        picture = picture.rotate(rng.uniform(-1, 1), Image.Resampling.BILINEAR, fillcolor=255)
    if rng.random() < 0.3:
        picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0, size / 35)))
    levels = 30 + 0.75 * np.asarray(picture)
    if rng.random() < 0.5:
        levels += np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(0, 8), levels.shape)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))

"""Seeded lines and pages of made-up text, as a scanner or a camera might give them.

The fonts are those of Debian's fonts-dejavu-core and fonts-liberation, and for Chinese fonts-wqy-microhei.
"""

import io
import string
from functools import cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

FONTS = (
    *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSerif-Bold", "DejaVuSansMono"),
    *("LiberationSans-Regular", "LiberationSans-Italic", "LiberationSansNarrow-Regular"),
    *("LiberationSerif-Regular", "LiberationSerif-Italic", "LiberationMono-Regular", "LiberationMono-Bold"),
)
_WORDS = """
account address amount anchor balance before bridge cargo checked crew customer daily deck delivery depot due engine
exactly fare freight from gross harbour invoice item jetty journey keep kilo lantern market method net number of
office order oyster paid parcel passenger per pier price quantity quay receipt return river route sail shipping signed
station subtotal tax the ticket tide timber total unit value vessel voyage weight wharf with yard zinc zone
"""

Colour = tuple[int, int, int]


def line(seed: int) -> tuple[str, Image.Image]:
    """A text and its picture, cropped about as closely as a detector would."""
    draw = Random(f"line {seed}")
    return _cropped(_text(draw, draw.randint(1, 4)), font(draw.choice(FONTS), draw.randint(12, 40)), draw)


def chinese_line(seed: int) -> tuple[str, Image.Image]:
    """The same for a random string of GB 2312's commoner characters."""
    draw = Random(f"chinese line {seed}")
    codes = (bytes([draw.randint(0xB0, 0xD6), draw.randint(0xA1, 0xFE)]) for _ in range(draw.randint(3, 12)))
    text = b"".join(codes).decode("gb2312")
    return _cropped(text, ImageFont.truetype("wqy-microhei.ttc", draw.randint(14, 40)), draw)


def _cropped(text: str, face: ImageFont.FreeTypeFont, draw: Random) -> tuple[str, Image.Image]:
    ink, paper = _colours(draw)
    height, margin = round(face.size * draw.uniform(1.25, 1.6)), round(face.size * draw.uniform(0.1, 0.5))
    picture = Image.new("RGB", (round(face.getlength(text)) + 2 * margin, height), paper)
    ImageDraw.Draw(picture).text((margin, height / 2), text, fill=ink, font=face, anchor="lm")
    return text, worn(picture.rotate(draw.uniform(-1, 1), Image.Resampling.BILINEAR, fillcolor=paper), draw)


def page(seed: int, height: int, width: int) -> Image.Image:
    """Rows of phrases in several fonts and sizes."""
    draw = Random(f"page {seed}")
    ink, paper = _colours(draw)
    picture = Image.new("RGB", (width, height), paper)
    top = draw.randint(8, 30)
    while top < height - 48:
        face = font(draw.choice(FONTS), draw.randint(12, 32))
        left = draw.uniform(8, 80)
        while left + face.getlength(text := _text(draw, draw.randint(1, 4))) < width:
            ImageDraw.Draw(picture).text((left, top), text, fill=ink, font=face)
            left += face.getlength(text) + face.size * draw.uniform(4, 8)
        top += round(face.size * draw.uniform(1.6, 2.4))
    return worn(picture, draw)


@cache
def font(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(name, size, layout_engine=ImageFont.Layout.BASIC)


def _text(draw: Random, count: int) -> str:
    def token() -> str:
        word = draw.choice(_WORDS.split())
        code = "".join(draw.choices(string.ascii_uppercase + string.digits, k=draw.randint(3, 7)))
        date = f"{draw.randint(1990, 2039)}-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}"
        amount = draw.choice(["${:,.2f}", "{:.1f}%", "({:.0f})"]).format(draw.lognormvariate(4, 2))
        return draw.choice([word, word, word, word.title(), word.upper(), f"{word}:", code, date, amount])

    return " ".join(token() for _ in range(count))


def _colours(draw: Random) -> tuple[Colour, Colour]:
    """Ink and paper. One time in six the ink is the lighter."""
    dark = (draw.randint(0, 110), draw.randint(0, 110), draw.randint(0, 110))
    light = (draw.randint(175, 255), draw.randint(175, 255), draw.randint(175, 255))
    return (light, dark) if draw.random() < 1 / 6 else (dark, light)


def worn(picture: Image.Image, draw: Random) -> Image.Image:
    """With blur, noise and JPEG's artefacts."""
    blurred = np.asarray(picture.filter(ImageFilter.GaussianBlur(draw.uniform(0, 1))))
    noise = np.random.default_rng(draw.getrandbits(32)).normal(0, draw.uniform(0, 20), blurred.shape)
    file = io.BytesIO()
    Image.fromarray(np.clip(blurred + noise, 0, 255).astype(np.uint8)).save(file, "JPEG", quality=draw.randint(30, 95))
    return Image.open(file).convert("RGB")

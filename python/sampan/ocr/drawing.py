"""A picture that shows what was read, and where."""

import math
from contextlib import suppress
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from sampan._text import printable
from sampan.ocr._page import Box, Page

__all__ = ["draw"]

_SIDES = 900, 2400  # between which a page's longer side is shown
_TYPE_SIZE = 48
_FONTS = ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf")
_CJK_FONTS = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc", "PingFang.ttc", "msyh.ttc")


def draw(page: Page, picture: Image.Image) -> Image.Image:
    """The picture with the boxes of lines and words, and beside it each line's text and number in the same place.

    A line is green if it scores 0.9, and red otherwise. The letters come from the system's fonts.
    """
    scale = min(max(max(picture.size), _SIDES[0]), _SIDES[1]) / max(picture.size)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    canvas = Image.new("RGB", (2 * width, height), "white")
    canvas.paste(picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))
    pen = ImageDraw.Draw(canvas, "RGBA")
    for number, line in enumerate(page.lines, 1):
        colour = (0, 150, 60) if line.score >= 0.9 else (220, 30, 30)
        for word in line.words:
            pen.polygon([(x * scale, y * scale) for x, y in word.box], fill=(*colour, 50))
        pen.polygon([(x * scale, y * scale) for x, y in line.box], outline=colour)
        beside = tuple((x * scale + width, y * scale) for x, y in line.box)
        _letter(canvas, printable(line.text), beside)
        pen.text(beside[0], f"{number} ", fill=colour, font=_font(_FONTS, 14), anchor="ra")
    return canvas


def _letter(canvas: Image.Image, text: str, box: Box) -> None:
    """Stretches the text to fill the box."""
    font = _font(_CJK_FONTS + _FONTS if any("\u2e80" <= c < "\ud800" for c in text) else _FONTS, _TYPE_SIZE)
    letters = Image.new("L", (max(1, round(font.getlength(text))), round(1.3 * _TYPE_SIZE)))
    ImageDraw.Draw(letters).text((0, letters.height / 2), text, fill=255, font=font, anchor="lm")
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = box
    size = max(1, round(math.hypot(x1 - x0, y1 - y0))), max(1, round(math.hypot(x3 - x0, y3 - y0)))
    angle = math.degrees(math.atan2(y0 - y1, x1 - x0))
    letters = letters.resize(size, Image.Resampling.BILINEAR).rotate(angle, Image.Resampling.BILINEAR, expand=True)
    canvas.paste("black", (round((x0 + x2 - letters.width) / 2), round((y0 + y2 - letters.height) / 2)), letters)


@cache
def _font(names: tuple[str, ...], size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in names:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)

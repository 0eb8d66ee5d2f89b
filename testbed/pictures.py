"""Pictures of text, drawn with the fonts of Debian's fonts-dejavu-core. On noise, a detector answers all zeros."""

from itertools import cycle, islice, product

from PIL import Image, ImageDraw, ImageFont

SENTENCES = (
    "The ferry leaves at seven",
    "Invoice 20931 is due in March",
    "Fresh mangoes and green tea",
    "Keep the harbour gate closed",
    "Room 418 has a river view",
    "Twelve boats crossed the bay",
)


def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype("DejaVuSans.ttf", size, layout_engine=ImageFont.Layout.BASIC)


def _prose(first: int, sentences: int) -> str:
    return ". ".join(islice(cycle(SENTENCES), first, first + sentences))


def line(text: str) -> Image.Image:
    """One line, cropped about as closely as a detector would."""
    font = _font(32)
    picture = Image.new("RGB", (round(font.getlength(text)) + 16, 48), "white")
    ImageDraw.Draw(picture).text((8, 24), text, fill="black", font=font, anchor="lm")
    return picture


def full_line(width: int, variant: int = 0) -> Image.Image:
    """A line 48 high whose text runs through its whole width."""
    return line(_prose(variant, sentences=width // 300 + 1)).crop((0, 0, width, 48))


def page(height: int, width: int, variant: int = 0) -> Image.Image:
    """Lines of several sizes, colours and lengths."""
    picture = Image.new("RGB", (width, height), "ivory")
    draw = ImageDraw.Draw(picture)
    styles = cycle([(26, "black"), (18, "navy"), (22, "darkred"), (16, "dimgray")])
    for row, (top, (size, colour)) in enumerate(zip(range(12, height - 32, 44), styles, strict=False), variant):
        draw.text((16, top), _prose(row, sentences=1 + row % 3), fill=colour, font=_font(size))
    return picture


def table(rows: int, columns: int) -> Image.Image:
    """A ruled table of figures under a row of headings, the first of which spans two columns."""
    width, height, margin = 120, 40, 10
    picture = Image.new("RGB", (columns * width + 2 * margin, rows * height + 2 * margin), "white")
    draw, font = ImageDraw.Draw(picture), _font(18)

    def cell(row: int, column: int, text: str, span: int = 1) -> None:
        left, top = margin + column * width, margin + row * height
        draw.rectangle((left, top, left + span * width, top + height), outline="black")
        draw.text((left + span * width / 2, top + height / 2), text, fill="black", font=font, anchor="mm")

    cell(0, 0, "Cargo in and out", span=2)
    for column in range(2, columns):
        cell(0, column, f"Pier {column}")
    for row, column in product(range(1, rows), range(columns)):
        cell(row, column, f"{(row * 37 + column * 101) * 7.3:.1f}")
    return picture

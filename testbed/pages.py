"""Whole pages of the kinds that people read, with their true text in reading order.

The fonts are those of Debian's fonts-dejavu-core, fonts-liberation and, for Chinese, fonts-wqy-microhei.
"""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from random import Random

from PIL import Image, ImageDraw

from .documents import font, worn

PROSE = """
The ferry left the northern quay a little after seven, when the fog had begun to lift.
Nobody on board could remember a colder spring, although the cook claimed that 1996 was worse.
"We will need three more barrels," said the captain, "and a better map of the shallows."
Between the islands the current runs at five knots; small boats wait for the turn of the tide.
Her letter arrived on 11 March, with a cheque for $1,100 and a list of missing parcels.
It is still unclear who pulled the bell, but the whole village followed the noise to the mill.
Prices fell by 22% in the autumn (see page 88), and they have not recovered since.
A narrow staircase leads to the office, where the harbour master keeps all of his books.
Why would anyone carry coffee, wool and roofing slates in the same small vessel?
The committee's report, filed in July, calls for a new bridge and two additional lanterns.
Passengers who travel daily may buy a season ticket, which is valid for twelve months.
After supper they mended the nets, argued about football, and fell asleep on deck.
"""
_CHINESE = """
清晨七点，渡船离开了北边的码头，江面上的雾慢慢散去。
船长说今年的春天比往年更冷，大家都穿上了厚厚的棉衣。
这批货物包括茶叶、大米和木材，总重量约为三百二十吨。
村里的老人常常坐在桥头，一边喝茶，一边谈论天气和收成。
新的车站将在明年五月开放，每天可以接待两万名旅客。
请在月底以前付清运费，并把收据交给办公室的工作人员。
"""
_GOODS = "Green tea,Rope,Lamp oil,Brass bell,Coffee beans,Wool blanket,Roofing slate,Sail cloth,Anchor chain,Rice"
_MENUS = "File,Edit,View,Tools,Window,Help,Inbox,Drafts,Settings,Accounts,Network,Printers,Updates,Storage,Privacy"


class Sheet:
    """A picture, and the lines that have been written on it."""

    def __init__(self, width: int, height: int, paper: str = "white", ink: str = "black") -> None:
        self.picture = Image.new("RGB", (width, height), paper)
        self.pen = ImageDraw.Draw(self.picture)
        self.lines: list[str] = []
        self._ink = ink

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def write(self, x: float, y: float, text: str, size: int, face: str = "DejaVuSans", anchor: str = "la") -> None:
        self.pen.text((x, y), text, fill=self._ink, font=font(face, size), anchor=anchor)
        self.lines.append(text)

    def column(self, x: int, y: int, width: int, count: int, size: int, face: str, words: Iterator[str]) -> None:
        """`count` full lines of the words."""
        line = next(words)
        for row in range(count):
            while font(face, size).getlength(longer := _joined(line, word := next(words))) <= width:
                line = longer
            self.write(x, y + row * round(1.35 * size), line, size, face)
            line = word


def _joined(line: str, word: str) -> str:
    return line + word if word >= "\u3000" else f"{line} {word}"


def prose_words(seed: int, sentences: str = PROSE) -> Iterator[str]:
    draw, choices = Random(f"prose {seed}"), sentences.strip().splitlines()
    while True:
        for sentence in draw.sample(choices, len(choices)):
            yield from words_of(sentence)


def prose(seed: int = 0) -> Sheet:
    """A book's page at 200 dpi."""
    sheet = Sheet(1200, 1700)
    sheet.write(600, 110, f"Chapter {11 + seed}", 48, "LiberationSerif-Bold", "ma")
    sheet.column(120, 230, 960, 30, 30, "LiberationSerif-Regular", prose_words(seed))
    return sheet


def narrow(seed: int = 0) -> Sheet:
    """Two columns of narrow type under a title, and small print below, from a poor scanner."""
    sheet, words = Sheet(1300, 1000, "ivory"), prose_words(seed + 100)
    sheet.write(650, 50, "News from the harbour and the islands", 56, "LiberationSansNarrow-Bold", "ma")
    for x in (80, 670):
        sheet.column(x, 160, 550, 18, 28, "LiberationSansNarrow-Regular", words)
    sheet.column(80, 890, 1140, 2, 16, "LiberationSansNarrow-Regular", words)
    sheet.picture = worn(sheet.picture, Random(f"narrow {seed}"))
    return sheet


def invoice(seed: int = 0) -> Sheet:
    """A4 at 150 dpi, with many doubled digits."""
    sheet, draw = Sheet(1240, 1754), Random(f"invoice {seed}")
    face = ("LiberationSans-Regular", "DejaVuSans", "LiberationMono-Regular", "LiberationSerif-Regular")[seed % 4]

    def digits(count: int) -> str:
        return "".join(draw.choice("1100478") * draw.randint(1, 3) for _ in range(count))[:count].replace("0", "9", 1)

    sheet.write(100, 100, "INVOICE", 52, "LiberationSans-Bold")
    for row, (name, value) in enumerate([("Number:", digits(9)), ("Account:", digits(14)), ("Date:", "2011-11-22")]):
        sheet.write(100, 220 + 36 * row, name, 22, face)
        sheet.write(260, 220 + 36 * row, value, 22, face)
    rows = [("Code", "Description", "Quantity", "Price", "Amount")]
    for _ in range(14):
        price, amount = f"{digits(3)}.{digits(2)}", f"{digits(2)},{digits(3)}.00"
        rows.append((digits(6), draw.choice(_GOODS.split(",")), digits(draw.randint(1, 3)), price, amount))
    for row, cells in enumerate(rows):
        for x, anchor, cell in zip((110, 280, 740, 920, 1130), ("la", "la", "ra", "ra", "ra"), cells, strict=True):
            sheet.write(x, 430 + 46 * row, cell, 22, face, anchor)
        sheet.pen.line((100, 466 + 46 * row, 1140, 466 + 46 * row), "gray")
    sheet.write(100, 1620, f"Please pay within 30 days to account {digits(12)}, quoting the number above.", 16, face)
    return sheet


def screenshot(seed: int = 0) -> Sheet:
    """A window with small type, light on dark for odd seeds."""
    sheet, draw = Sheet(1440, 900, *(("#1e2227", "#c8ccd4") if seed % 2 else ("#fafafa", "#333"))), Random(seed)
    names, words = _MENUS.split(","), prose_words(seed + 200)
    sheet.pen.rectangle((0, 34, 1440, 35), "gray")
    for place, name in enumerate(names[:6]):
        sheet.write(16 + 80 * place, 9, name, 13)
    for row, name in enumerate(names[6:]):
        sheet.pen.ellipse((16, 62 + 44 * row, 30, 76 + 44 * row), draw.choice(["teal", "orange", "steelblue"]))
        sheet.write(44, 60 + 44 * row, name, 14)
        sheet.write(260, 60 + 44 * row, " ".join(islice(words, 9)), 13, "LiberationSans-Regular")
        sheet.write(1400, 61 + 44 * row, f"{draw.randint(10, 23)}:{draw.randint(10, 59)}", 12, anchor="ra")
    sheet.column(260, 520, 700, 8, 14, "LiberationSans-Regular", words)
    sheet.write(16, 876, "Connected to 10.0.0.11, 4 messages waiting", 11)
    return sheet


def chinese(seed: int = 0) -> Sheet:
    sheet = Sheet(1100, 1200)
    sheet.write(550, 80, "江边小镇的一天", 52, "wqy-microhei", "ma")
    sheet.column(100, 200, 900, 22, 30, "wqy-microhei", prose_words(seed, _CHINESE))
    return sheet


KINDS: dict[str, Callable[[int], Sheet]] = {
    kind.__name__: kind for kind in (prose, narrow, invoice, screenshot, chinese)
}


def words_of(text: str) -> list[str]:
    """Each Chinese character is a word. Curly quotation marks count as straight ones."""
    plain = text.translate(str.maketrans("\u2018\u2019\u201c\u201d", "''\"\""))
    return re.findall(r"[\u3000-\uffff]|[^\s\u3000-\uffff]+", plain)


def words_found(truth: str, text: str) -> int:
    """How many of the true words the text has, exactly and with their punctuation, in any order."""
    return (Counter(words_of(truth)) & Counter(words_of(text))).total()


def words_in_order(truth: str, text: str) -> int:
    matcher = difflib.SequenceMatcher(None, words_of(truth), words_of(text), autojunk=False)
    return sum(block.size for block in matcher.get_matching_blocks())

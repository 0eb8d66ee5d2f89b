"""What the reader makes of pages of every shape. The model is PP-OCRv6 tiny, which misreads a word now and then."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps
from reading import LINES, TEXT, note, tiny_reader

import sampan
from testbed import pages
from testbed.documents import font


def read(picture, **options):
    return tiny_reader(**options).read(picture)


def bounds(box):
    return (*np.min(box, axis=0), *np.max(box, axis=0))


@pytest.mark.parametrize("kind", pages.KINDS)
def test_each_kind_of_page_is_read_in_order(kind):
    sheet = pages.KINDS[kind](2)
    assert pages.words_in_order(sheet.text, read(sheet.picture).text) >= 0.97 * len(pages.words_of(sheet.text))


def test_an_invoice_is_read_across_with_all_its_doubled_digits():
    sheet = pages.invoice(4)
    rows = read(sheet.picture).text.splitlines()
    cells = sheet.lines[7:-1]
    truth = [" ".join(cells[i : i + 5]) for i in range(0, len(cells), 5)]
    assert [re.findall("[0-9.,]+", row) for row in rows[4:-1]] == [re.findall("[0-9.,]+", row) for row in truth]


@pytest.mark.parametrize("gutter", [22, 60])
def test_columns_are_read_one_after_the_other_however_close(gutter):
    sheet, words = pages.Sheet(1300, 460), pages.prose_words(5)
    sheet.write(650, 20, "A title that runs across all three columns of the page", 40, anchor="ma")
    for column in range(3):
        sheet.column(30 + column * (370 + gutter), 100, 370, 10, 24, "LiberationSerif-Regular", words)
    assert pages.words_in_order(sheet.text, read(sheet.picture).text) >= 0.97 * len(pages.words_of(sheet.text))


@pytest.mark.parametrize("angle", [0, 3, -12, 30, 90, 97, 180, 172, 270])
def test_a_turned_page_gives_its_text_and_angle(angle):
    page = read(note().rotate(-angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white"))
    assert page.text == TEXT
    assert abs((page.angle - angle + 180) % 360 - 180) < 1.5


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_words_have_boxes_in_the_pixels_of_the_picture(turns):
    picture, face = note(), font("DejaVuSans", 24)
    words = read(picture.rotate(90 * turns, expand=True)).lines[0].words
    assert [word.text for word in words] == LINES[0].split()
    start = 0
    for word in words:
        left, right = (24 + face.getlength(LINES[0][:end]) for end in (start, start + len(word.text)))
        mask = Image.new("1", picture.size)
        mask.paste(1, (round(left), 25, round(right), 52))
        assert bounds(word.box) == pytest.approx(mask.rotate(90 * turns, expand=True).getbbox(), abs=7)
        start += len(word.text) + 1


def test_lines_that_run_against_their_page_are_read():
    picture = Image.new("RGB", (800, 700), "white")
    picture.paste(note(), (0, 0))
    picture.paste(note(["This line stands on its head"]).rotate(180), (0, 250))
    picture.paste(note(["A remark in the margin"]).rotate(90, expand=True), (680, 40))
    assert {line.text for line in read(picture).lines} == {
        *LINES,
        "This line stands on its head",
        "A remark in the margin",
    }


@pytest.mark.parametrize("size", [36, 170])
def test_vertical_chinese_is_read_from_the_right(size):
    columns = ["船长说今年的春天更冷", "新的车站将在明年开放", "请把收据交给工作人员"]
    sheet = pages.Sheet(7 * size, 12 * size)
    for x, column in enumerate(columns):
        for y, character in enumerate(column):
            sheet.write((4.8 - 1.8 * x) * size, (0.7 + 1.05 * y) * size, character, size, "wqy-microhei")
    assert read(sheet.picture).text.split() == columns


def test_light_text_on_dark_is_read():
    assert read(ImageOps.invert(note())).text == read(note(paper="navy", ink="yellow")).text == TEXT


def test_small_print_is_found_on_a_huge_page_with_huge_letters():
    sheet = pages.Sheet(7000, 5000)
    sheet.write(500, 300, "HARBOUR PLAN", 600)
    for i, label in enumerate(["North gate", "Pump house 12", "Scale 1:500"]):
        sheet.write(300 + 3000 * i, 2000 + 1400 * i, label, 13)
    assert read(sheet.picture.convert("L")).text == sheet.text


def test_a_huge_headline_stays_whole_above_small_print():
    sheet = pages.Sheet(2400, 900)
    sheet.write(60, 20, "Storm warning", 300)
    sheet.column(60, 480, 900, 12, 13, "DejaVuSans", pages.prose_words(1))
    assert read(sheet.picture).lines[0].text == "Storm warning"


def test_a_very_long_line_loses_nothing():
    text = " ".join(f"pier {1000 + 37 * i}" for i in range(90))
    sheet = pages.Sheet(round(font("DejaVuSans", 20).getlength(text)) + 40, 40)
    sheet.write(20, 8, text, 20)
    assert read(sheet.picture).text == text


def test_no_cap_drops_lines():
    sheet = pages.Sheet(3500, 1620)
    for i in range(3200):
        sheet.write(10 + 70 * (i % 50), 10 + 25 * (i // 50), str(23 + i % 7), 16)
    assert len(read(sheet.picture).lines) == 3200


@pytest.mark.parametrize("size", [(1, 900), (900, 1), (1, 1), (3, 40_000), (500, 400)])
def test_a_picture_without_text_gives_an_empty_page(size, rng):
    for picture in (Image.new("RGB", size, "white"), rng.integers(0, 256, size[::-1], np.uint8)):
        page = read(picture)
        assert (page.text, page.lines, page.width, page.height) == ("", [], *size)


def test_a_page_reads_the_same_on_any_threads_after_any_page():
    pictures = [pages.screenshot(0).picture.crop((0, 0, 700, 400)), note(), note().rotate(90, expand=True)]
    alone = [read(picture, threads=1) for picture in pictures]
    assert list(tiny_reader(threads=5).read_all(pictures[::-1])) == alone[::-1]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(tiny_reader(threads=2).read, pictures)) == alone


def test_the_accurate_reader_gives_the_same_text():
    assert read(note(), accurate=True).text == TEXT


def test_reading_can_be_stopped():
    for limit in ({"timeout": 0}, {"should_stop": lambda: True}):
        with pytest.raises(sampan.CancelledError):
            tiny_reader().read(note(), **limit)

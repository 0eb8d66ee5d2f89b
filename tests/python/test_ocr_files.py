"""From files to pages, in Python and with `sampan ocr`."""

import json
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command import call, failure, succeed
from PIL import Image
from reading import LINES, TEXT, note, tiny_flags, tiny_reader

import sampan
from sampan.ocr import Block, Line, Page, Word
from sampan.ocr.formats import as_hocr, as_json, as_text

NAMES = ["North quay", "Green island", "Old harbour"]
TYPE = b"BT /F1 9 Tf 20 50 Td (Ferry to Green bay) Tj ET"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, *names, **options):
    first, *others = (note([name]) for name in names)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    first.save(path, **options, **({"save_all": True, "append_images": others} if others else {}))
    return path


def pdf(contents=TYPE, page=b"", trailer=b""):
    """PDFium rebuilds the table of objects that this lacks."""
    return b"""%%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 1/Kids[3 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 4 0 R %b
/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length %d>> stream
%b
endstream endobj
trailer <</Root 1 0 R %b>>
%%%%EOF
""" % (page, len(contents), contents, trailer)


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)) + chunk(b"IDAT")
    )


def texts(sources, **options):
    return [page.text for page in tiny_reader().read_all(sources, **options)]


def ocr(*arguments, status=0):
    return call(status, "ocr", *arguments, *tiny_flags())


def test_every_kind_of_source_gives_the_same_lines():
    picture = note()
    picture.save("note.png")
    array = np.asarray(picture)
    sources = [
        "note.png",
        Path("note.png"),
        Path("note.png").read_bytes(),
        picture,
        array,
        array[..., ::-1],
        array[..., 0],
    ]
    first, *others = map(tiny_reader().read, [*sources, np.asarray(picture.convert("RGBA")), picture.convert("L")])
    assert (first.text, first.source, first.number) == (TEXT, "note.png", 1)
    assert all(page.lines == first.lines for page in others)


@pytest.mark.parametrize("array", [np.zeros((9, 9, 3)), np.zeros((9, 9, 2), np.uint8), np.zeros((0, 9), np.uint8)])
def test_an_array_that_is_no_picture_is_refused(array):
    with pytest.raises(sampan.InputError, match="an array must be uint8"):
        tiny_reader().read(array)


@pytest.mark.parametrize("name", ["book.tif", "book.pdf"])
def test_every_page_of_a_file_is_read(name):
    save(name, *NAMES)
    assert [(page.number, page.text) for page in tiny_reader().read_all(name)] == list(enumerate(NAMES, 1))
    assert texts(Path(name).read_bytes(), pages="2-") == texts(name, pages=[3, 2]) == NAMES[1:]
    with pytest.raises(sampan.InputError, match="has several pages; read_all"):
        tiny_reader().read(name)
    with pytest.raises(sampan.InputError, match="none of the pages"):
        texts(name, pages="4")


@pytest.mark.parametrize("dpi", [50, 1200])
def test_a_scan_in_a_pdf_is_drawn_pixel_for_pixel(dpi):
    page = tiny_reader().read(save("scan.pdf", NAMES[0], resolution=dpi))
    assert (page.text, page.width, page.height) == (NAMES[0], *note(NAMES[:1]).size)


def test_type_in_a_pdf_is_read_as_the_page_is_shown():
    page = tiny_reader().read(pdf(page=b"/Rotate 90"))
    assert (page.text, round(page.angle), page.height) == ("Ferry to Green bay", 90, 2 * page.width)
    assert tiny_reader().read(pdf(b"")).lines == []


def test_reading_is_lazy():
    taken = []
    pages = tiny_reader(threads=2).read_all(taken.append(i) or note(NAMES[:1]) for i in range(1000))
    assert next(pages).text == NAMES[0]
    pages.close()
    assert len(taken) < 6


def bad_files():
    whole = {suffix: Path(save(f"whole.{suffix}", NAMES[0])).read_bytes() for suffix in ("png", "pdf")}
    password = b"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%b>/U<%b>>>" % (b"11" * 32, b"22" * 32)
    return {
        "cut.png": (whole["png"][:-300], "truncated"),
        "cut.pdf": (whole["pdf"][:-300], "cut short"),
        "locked.pdf": (pdf(trailer=password), "encrypted"),
        "letter.png": (b"Dear Sir", "not a picture"),
        "empty.pdf": (b"", "not a picture"),
        "vast.png": (png_header(30_000, 30_000), "more than 600,000,000 pixels"),
    }


def test_bad_files_are_named_and_the_others_still_read():
    bad = bad_files()
    for name, (contents, _) in bad.items():
        Path(name).write_bytes(contents)
    out, err = ocr(save("a.png", NAMES[0]), *bad, "missing.png", save("b.png", NAMES[1]), status=4)
    assert out == f"{NAMES[0]}\n\f{NAMES[1]}\n"
    messages = [line for line in err.splitlines() if line.startswith("sampan ocr:")]
    causes = {name: cause for name, (_, cause) in bad.items()} | {"missing.png": "No such file"}
    for message, (name, cause) in zip(messages, causes.items(), strict=True):
        assert f'"{name}"' in message and cause in message


def test_a_folder_is_read_in_natural_order():
    for path, name in zip(["in/page2.png", "in/page10.jpg", "in/sub/page1.tif"], NAMES, strict=True):
        save(path, name)
    Path("in/notes.txt").write_text("no picture")
    Path("in/._page2.png").write_text("no picture")
    assert texts("in") == NAMES
    Path("none").mkdir()
    assert "no pictures or PDFs" in failure(4, "ocr", "none", *tiny_flags())


def test_two_inputs_never_share_an_output():
    inputs = [save(path, name) for path, name in zip(["a/x.png", "a/x.jpg", "b/x.png"], NAMES, strict=True)]
    ocr(*inputs, "-o", "out")
    assert [Path(f"out/{path}.txt").read_text() for path in inputs] == [f"{name}\n" for name in NAMES]
    ocr("a/x.png", "-o", "flat/")
    ocr("b/x.png", "-o", "flat/")
    assert sorted(file.read_text() for file in Path("flat").glob("*.txt")) == [f"{NAMES[0]}\n", f"{NAMES[2]}\n"]


def test_an_input_or_an_earlier_output_is_never_lost():
    before = Path(save("a.png", NAMES[0])).read_bytes()
    assert "is one of the inputs" in failure(4, "ocr", "a.png", "-o", "a.png", *tiny_flags())
    Path("out.txt").write_text("earlier")
    ocr("missing.png", "-o", "out.txt", status=4)
    assert (Path("a.png").read_bytes(), Path("out.txt").read_text()) == (before, "earlier")


def test_a_stopped_job_goes_on_with_what_is_unfinished_or_changed(monkeypatch):
    for i, name in enumerate(NAMES):
        save(f"in/{i}.png", name)
    read, real = [], sampan.ocr.Reader._read_sheet

    def recording(self, source, *rest):
        read.append(source.name)
        if read == ["0.png", "1.png", "2.png"]:
            raise KeyboardInterrupt
        return real(self, source, *rest)

    def job(*options, status=0):
        read.clear()
        ocr("in", "-o", "out", "--threads", 1, *options, status=status)
        return read

    monkeypatch.setattr(sampan.ocr.Reader, "_read_sheet", recording)
    job(status=130)
    assert sorted(file.name for file in Path("out").glob("*.txt")) == ["0.png.txt", "1.png.txt"]
    assert job() == ["2.png"]
    assert job() == []
    save("in/0.png", "Another text")
    Path("out/2.png.txt").unlink()
    assert job() == ["0.png", "2.png"]
    assert Path("out/0.png.txt").read_text() == "Another text\n"
    assert job("--accurate", status=130)[0] == "0.png"


def test_json_hocr_and_drawings():
    note().save("note.png")
    [page] = json.loads(succeed("ocr", "note.png", "--format", "json", *tiny_flags()))["pages"]
    assert (page["source"], page["text"], [line["text"] for line in page["lines"]]) == ("note.png", TEXT, LINES)
    ocr("note.png", "-o", "note.hocr", "--draw")
    words = ElementTree.parse("note.hocr").findall(".//*[@class='ocrx_word']")
    assert [word.text for word in words] == TEXT.split()
    left = min(x for x, _ in page["lines"][0]["words"][0]["box"])
    assert float(words[0].get("title").split()[1]) == pytest.approx(left, abs=1)
    with Image.open("note.png.1.boxes.png") as drawing:
        assert drawing.crop((drawing.width // 2, 0, *drawing.size)).convert("L").getextrema()[0] < 64


def test_text_stays_text():
    text, box = '</script>&"\x1b[2J', ((0, 0), (9, 0), (9, 9), (0, 9))
    lines = [Line(text, 1, box, [Word(text, 1, box)], 0)]
    page = Page(text, lines, [Block("paragraph", text, box, lines, [])], 9, 9, source='"><b>\udcff.png')
    assert "\x1b" not in "".join(as_text([page]))
    data = "".join(as_json([page]))
    assert "<" not in data and json.loads(data)["pages"][0]["text"] == text
    [word] = ElementTree.fromstring("".join(as_hocr([page])).encode()).findall(".//*[@class='ocrx_word']")
    assert word.text == text.replace("\x1b", "\\x1b")


def test_a_long_job_shows_its_speed(monkeypatch):
    monkeypatch.setattr("sampan.cli._report.Progress.QUIET_SECONDS", 0)
    assert "pages per second" in ocr(save("a.png", NAMES[0]))[1]

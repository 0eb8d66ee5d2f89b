"""Searchable PDFs, read back by PDFium and pdfminer."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
import pytest
from command import call, failure, succeed
from pdfminer.high_level import extract_text
from PIL import Image
from reading import TEXT, note, tiny_flags, tiny_reader


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pages_of(path):
    return [page.get_textpage().get_text_range().split() for page in pdfium.PdfDocument(path)]


@pytest.mark.parametrize("angle", [0, 4, -7, 90, 183])
def test_selecting_a_word_selects_that_word(angle):
    picture = note(size=36).rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    picture.save("note.png", dpi=(144, 144))
    succeed("ocr", "note.png", *tiny_flags(), "-o", "note.pdf")
    page = pdfium.PdfDocument("note.pdf")[0]
    layer = page.get_textpage()
    text = layer.get_text_range()
    words = [word for line in tiny_reader().read(picture).lines for word in line.words]
    assert [word.text for word in words] == TEXT.split()
    for word in words:
        x, y = np.mean(word.box, axis=0) / 2
        at = layer.get_index(x, page.get_height() - y, 4, 4)
        assert text[:at].rpartition(" ")[2].rpartition("\n")[2] + text[at:].split()[0] == word.text
    shown = next(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])).get_bitmap().to_pil()
    np.testing.assert_array_equal(shown.convert("RGB"), picture)


def test_a_second_pass_leaves_one_layer_and_the_input_unharmed():
    note().save("scan.pdf", resolution=100, save_all=True, append_images=[note(["Green island"])], quality=95)
    before = Path("scan.pdf").read_bytes()
    succeed("ocr", "scan.pdf", *tiny_flags(), "--pages", "2", "-o", "second.pdf")
    assert pages_of("second.pdf") == [[], ["Green", "island"]]
    succeed("ocr", "second.pdf", *tiny_flags(), "--format", "pdf", "-o", "out/")
    assert extract_text("out/second.pdf.pdf").split() == [*TEXT.split(), "Green", "island"]
    assert "is one of the inputs" in failure(4, "ocr", "scan.pdf", *tiny_flags(), "-o", "scan.pdf")
    assert Path("scan.pdf").read_bytes() == before


def test_a_bad_file_is_refused_and_the_others_are_done():
    note().save("good.png")
    Path("bad.pdf").write_bytes(b"%PDF-1.4\n")
    _, errors = call(4, "ocr", "bad.pdf", "good.png", *tiny_flags(), "--format", "pdf", "-o", "out")
    assert '"bad.pdf" is a PDF that is damaged' in errors
    assert [file.name for file in Path("out").glob("*.pdf")] == ["good.png.pdf"]
    assert "-o must name" in failure(4, "ocr", "good.png", *tiny_flags(), "--format", "pdf")


def test_ocrmypdf_takes_the_plugin_without_tesseract():
    note().rotate(90, expand=True).save("scan.pdf", resolution=150, quality=95)
    _, det, _, rec = tiny_flags()
    flags = (
        "--plugin",
        "sampan.ocrmypdf",
        "--sampan-det",
        det,
        "--sampan-rec",
        rec,
        "--rotate-pages",
        "--sidecar",
        "text",
    )
    command = [sys.executable, "-m", "ocrmypdf", *flags, "scan.pdf", "out.pdf"]
    subprocess.run(command, env=os.environ | {"PATH": ""}, check=True)
    assert pages_of("out.pdf") == [TEXT.split()] == [Path("text").read_text().split()]
    assert pdfium.PdfDocument("out.pdf")[0].get_rotation() == 90

"""Checks the page reader, with PP-OCRv6 small, on OCRmyPDF's test resources and on scans that have their true text."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pypdfium2

import sampan
from sampan import cli
from sampan.ocr import Reader

from . import models
from .pages import words_found, words_in_order, words_of

_PLACES = "Bokale Tarnose Lehuntze Mugerre Errobi Hiriburu Angelu Milafranga BAIONA Basusarri"
# Words that each file's only page must have.
_WORDS = {
    "baiona_alpha.png": _PLACES,
    "baiona_cmyk.jpg": _PLACES,
    "baiona_colormapped.png": _PLACES,
    "c02-22.pdf": "went tip-toeing along a path amongst the trees back towards the end of the garden,",
    "epson.pdf": "Optical character recognition is the mechanical or electronic conversion of images",
    "vector.pdf": "Sample Vector PDF for Testing",
    "graph_ocred.pdf": "Support Oppose 600 Newyorkbrad",
    "truetype_font_nomapping.pdf": "Phone",
    "aspect.pdf": "This should be a perfect circle.",
    "enormous.pdf": "81 megapixels",
}
# The files whose pages all show what another does, and how many they have.
_COPIES = {
    "linn.png": {"ccitt.pdf": 1, "jbig2.pdf": 1, "cardinal.pdf": 4, "rotated_skew.pdf": 1},
    "typewriter.png": {"2400dpi.pdf": 1},
}
_REFUSED = ("invalid.pdf", "hugemono.pdf")

Check = tuple[str, float, float]  # what was measured, its value, and the least that it may be


def _share_in_order(truth: str, text: str) -> float:
    return words_in_order(truth, text) / len(words_of(truth))


def check_documents(reader: Reader, folder: Path) -> Iterator[Check]:
    for name, words in _WORDS.items():
        yield f"{name}: known words", words_found(words, reader.read(folder / name).text), len(words_of(words))
    originals = {name: reader.read(folder / name).text for name in _COPIES}
    transcript = (folder / "linn.txt").read_text(encoding="utf-8")  # itself read by a machine
    yield "linn.png: words of linn.txt, in order", _share_in_order(transcript, originals["linn.png"]), 0.9
    for original, copies in _COPIES.items():
        for name, count in copies.items():
            shares = [_share_in_order(originals[original], page.text) for page in reader.read_all(folder / name)]
            yield f"{name}: words of {original}, in order", min(shares) * (len(shares) == count), 0.97
    yield "3small.pdf: unlike pages", len({page.text for page in reader.read_all(folder / "3small.pdf")}), 3
    yield "no_contents.pdf: empty", not reader.read(folder / "no_contents.pdf").lines, True
    for name in _REFUSED:
        message = ""
        try:
            reader.read(folder / name)
        except sampan.InputError as error:
            message = str(error)
        yield f"{name}: refused by name", name in message, True


def check_searchable(folder: Path, det: Path, rec: Path) -> Iterator[Check]:
    transcript = (folder / "linn.txt").read_text(encoding="utf-8")
    truths = _WORDS | dict.fromkeys(_COPIES["linn.png"], transcript)
    with tempfile.TemporaryDirectory() as out:
        files = sorted(folder.glob("*.pdf"))
        cli.main(["ocr", *map(str, files), f"--det={det}", f"--rec={rec}", "--format=pdf", f"--output={out}"])
        for file in files:
            result = Path(out, f"{file.name}.pdf")
            yield f"{file.name}: made searchable, or refused", result.exists() != (file.name in _REFUSED), True
            if result.exists() and (truth := truths.get(file.name)):
                texts = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(result)]
                shares = [words_found(truth, text) / len(words_of(truth)) for text in texts]
                yield f"{file.name}: known words in its layer", min(shares), 0.9
                if file.name == "graph_ocred.pdf":
                    yield f"{file.name}: one layer", texts[0].count("Newyorkbrad") == 1, True


def check_scans(reader: Reader, folder: Path) -> Iterator[Check]:
    for truth in sorted(folder.glob("*.txt")):
        scan = truth.with_suffix(".tif")
        share = _share_in_order(truth.read_text(encoding="utf-8"), reader.read(scan).text)
        yield f"{scan.name}: true words, in order", share, 0.93


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m testbed.recorded_documents", description=__doc__)
    parser.add_argument("documents", type=Path)
    parser.add_argument("scans", type=Path)
    arguments = parser.parse_args()
    reader = Reader(*models.page_reader("v6-small")[:2])
    checks = [*check_documents(reader, arguments.documents), *check_scans(reader, arguments.scans)]
    checks += check_searchable(arguments.documents, reader.det, reader.rec)
    for what, value, least in checks:
        print(f"{what}: {value:.3g}" + f", but {least:.3g} is needed" * (value < least))
    return int(any(value < least for _, value, least in checks))


if __name__ == "__main__":
    sys.exit(main())

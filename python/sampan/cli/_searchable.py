"""What `sampan ocr --format pdf` does with one file: it has OCRmyPDF add a layer of text."""

import io
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from sampan._text import printable
from sampan.errors import InputError
from sampan.ocr._documents import Selection, is_pdf, label_of, page_sizes, sheets_of
from sampan.pictures import MAX_PIXELS

try:
    import img2pdf
    import ocrmypdf
    import pikepdf
    from ocrmypdf.pdfinfo import PageInfo, PdfInfo
    from PIL import Image

    from sampan.ocrmypdf import OPTION_PREFIX, shared_reader
except ImportError as error:
    raise ImportError(f'searchable PDFs need more packages: pip install "sampan[pdf]" ({error})') from None

__all__ = ["make_searchable", "shared_reader"]

_USUAL_DPI = 300
_LONGEST_SIDE = 200  # inches, as PDF has it


def make_searchable(file: Path, output: IO[bytes], pages: str | None, options: dict[str, Any]) -> int:
    """Gives the number of pages that were read. A PDF keeps its other pages, and a picture file loses them."""
    selection, label = Selection(pages), label_of(file)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.pdf")
        if file.is_file() and is_pdf(file):
            numbers = [number for number, _ in enumerate(page_sizes(file), 1) if number in selection]
            shutil.copyfile(file, copy)
        else:
            numbers = list(range(1, 1 + _write_pictures(file, selection, copy)))
        if not numbers:
            raise InputError(f"{label} has none of the pages that were asked for")
        with _blaming(label, copy):
            info = PdfInfo(copy, detailed_analysis=True, check_pages=[number - 1 for number in numbers])
            garbled = {number: _is_garbled(info[number - 1]) for number in numbers}
            with pikepdf.open(copy) as document:
                has_form = "/AcroForm" in document.Root and bool(document.Root.AcroForm.get("/Fields"))
            # Real text stays, and an earlier layer is replaced, which OCRmyPDF cannot do in a form.
            _add_text(copy, [n for n in garbled if not garbled[n]], "skip" if has_form else "redo", options)
            _add_text(copy, [n for n in garbled if garbled[n]], "force", options)
        with copy.open("rb") as result:
            shutil.copyfileobj(result, output)
    return len(garbled)


def _is_garbled(page: PageInfo) -> bool:
    """Whether much of its text is in fonts that do not say which characters they draw. It must become a picture."""
    if not page.has_corrupt_text:
        return False
    garbled, every = (len(list(page.get_textareas(visible=True, corrupt=corrupt))) for corrupt in (True, None))
    return 4 * garbled > every


def _add_text(pdf: Path, pages: list[int], mode: str, options: dict[str, Any]) -> None:
    if not pages:
        return
    status = ocrmypdf.ocr(
        pdf,
        result := pdf.with_name("result.pdf"),
        plugins=["sampan.ocrmypdf"],
        mode=mode,
        pages=",".join(map(str, pages)),
        output_type="pdf",
        optimize=0,
        max_image_mpixels=MAX_PIXELS / 2e6,  # it refuses from twice that
        progress_bar=False,
        **{OPTION_PREFIX + name: value for name, value in options.items()},
    )
    if status != ocrmypdf.ExitCode.ok:
        raise ValueError(f"OCRmyPDF ended with {status.name}")
    result.replace(pdf)


def _write_pictures(file: Path, selection: Selection, pdf: Path) -> int:
    """As they are shown, and without loss. Gives their number."""
    pages = []
    for sheet in sheets_of(file, selection):
        dpi = max(sheet.dpi or _USUAL_DPI, max(sheet.pixels.shape) / _LONGEST_SIDE)
        Image.fromarray(sheet.pixels).save(png := io.BytesIO(), "PNG", dpi=(dpi, dpi))
        pages.append(png.getvalue())
    with _blaming(label_of(file), pdf), pdf.open("wb") as stream:
        img2pdf.convert(pages, outputstream=stream)
    return len(pages)


@contextmanager
def _blaming(label: str, copy: Path) -> Iterator[None]:
    """OCRmyPDF's log speaks of its own flags and files, so only its errors' first sentences are passed on."""
    logs = [logging.getLogger(name) for name in ("ocrmypdf", "pikepdf", "img2pdf", "fontTools", "fpdf")]
    quiet = logging.NullHandler()
    for log in logs:
        log.addHandler(quiet)
    try:
        yield
    except (ocrmypdf.exceptions.ExitCodeException, pikepdf.PdfError, Image.DecompressionBombError, ValueError) as error:
        cause = " ".join((str(error) or type(error).__doc__ or "").split()).replace(str(copy), "the file")
        raise InputError(f"{label} cannot be made searchable: {printable(cause.partition('. ')[0])}") from None
    finally:
        for log in logs:
            log.removeHandler(quiet)

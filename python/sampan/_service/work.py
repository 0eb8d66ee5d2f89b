"""Turning a request's file into its answer, a few at a time."""

import asyncio
import base64
import io
import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from sampan import _core
from sampan.cli._reader_options import as_flags
from sampan.cli._report import Status
from sampan.errors import InputError
from sampan.ocr import Page, Reader
from sampan.ocr._documents import Selection, page_sizes
from sampan.ocr.formats import FORMATS, as_json, page_data

_PREVIEW_SIDE = 1600


@dataclass(frozen=True)
class Limits:
    megabytes: int
    pages: int
    megapixels: int
    queue: int


@dataclass(frozen=True)
class Order:
    contents: bytes
    format: str
    pages: str | None
    has_pictures: bool


class Workers:
    def __init__(self, options: dict[str, Any], limits: Limits) -> None:
        self._options, self._limits = options, limits
        self._reader = Reader(**options)
        # A page alone takes all the threads. Several at once fill the gaps in which one only decodes or decides.
        self.count: int = options.get("threads") or _core.default_threads()
        self._places = asyncio.Semaphore(self.count)
        self._pool = ThreadPoolExecutor(self.count, "sampan-request")

    def trim(self) -> None:
        self._reader.trim()

    async def answer(self, order: Order) -> tuple[bytes, int]:
        """With the number of pages. Cancelling it ends the work."""
        stop = threading.Event()
        in_thread = asyncio.get_running_loop().run_in_executor
        async with self._places:
            try:
                count = await in_thread(self._pool, self._count_pages, order)
                if order.format == "pdf":
                    return await self._searchable(order), count
                return await in_thread(self._pool, self._read, order, stop), count
            finally:
                stop.set()

    def _count_pages(self, order: Order) -> int:
        selection, count = Selection(order.pages), 0
        for number, pixels in enumerate(page_sizes(order.contents), 1):
            count += number in selection
            if count > self._limits.pages:
                raise HTTPException(413, f"the document has more than {self._limits.pages} pages, which is the limit")
            if pixels > self._limits.megapixels * 1e6:
                raise HTTPException(
                    413, f"page {number} has more than {self._limits.megapixels} million pixels, which is the limit"
                )
            if number >= selection.last:
                break
        return count

    def _read(self, order: Order, stop: threading.Event) -> bytes:
        is_shown = order.has_pictures and order.format == "json"
        pages = self._reader.read_all(
            order.contents, pages=order.pages, keep_pictures=is_shown, should_stop=stop.is_set
        )
        return "".join(as_json(pages, _with_preview) if is_shown else FORMATS[order.format].write(pages)).encode()

    async def _searchable(self, order: Order) -> bytes:
        """In a process of its own: OCRmyPDF cannot be stopped, and it uses PDFium without our lock."""
        with tempfile.TemporaryDirectory() as folder:
            document, result = Path(folder, "document"), Path(folder, "out.pdf")
            document.write_bytes(order.contents)
            flags = as_flags(self._options | ({"pages": order.pages} if order.pages else {}))
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "sampan", "ocr", str(document), f"--output={result}", *flags),
                stderr=asyncio.subprocess.PIPE,
                env=os.environ | {"TMPDIR": folder},
                start_new_session=True,  # so that a signal to the service's group lets it finish
            )
            try:
                _, messages = await process.communicate()
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
            if process.returncode != Status.SUCCESS:
                message = messages.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("sampan ocr: ")
                if process.returncode == Status.INPUT:
                    raise InputError(message.replace(f'"{document}"', "the document"))
                raise RuntimeError(f"making a searchable PDF ended with status {process.returncode}: {message}")
            return result.read_bytes()


def _with_preview(page: Page) -> dict[str, Any]:
    """A browser shows neither a PDF's page nor a TIFF in a picture element."""
    jpeg = io.BytesIO()
    if page.picture is not None:
        page.picture.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
        page.picture.save(jpeg, "JPEG", quality=85)
    return page_data(page) | {"picture": f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"}

"""What `sampan ocr` does: it reads each input, and writes the results as they come."""

import argparse
import io
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

import sampan
from sampan._files import replacing
from sampan.cli._ocr_folder import Journal, output_names, stamp
from sampan.cli._reader_options import reader_options
from sampan.cli._report import Progress, Status
from sampan.errors import InputError
from sampan.ocr import Page, Reader
from sampan.ocr._documents import DRAWING_SUFFIX, Selection, each_document
from sampan.ocr._models import settings_file
from sampan.ocr.formats import FORMATS

_SUFFIXES = {name: each.suffix for name, each in FORMATS.items()} | {"pdf": ".pdf"}


class Job:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        Selection(arguments.pages)  # refuses a bad one before the models are fetched
        self._files = list(dict.fromkeys(Path(str(file)) for file in each_document(arguments.inputs)))
        self._names = output_names(arguments.inputs, self._files)
        self._output = None if arguments.output is None else Path(arguments.output)
        self._is_folder = self._output is not None and self._writes_to_folder(self._output)
        suffix = self._output.suffix if self._output and not self._is_folder else ""
        implied = (
            "json" if arguments.json else next((n for n, own in _SUFFIXES.items() if own == suffix.lower()), "text")
        )
        self._format = arguments.format or implied
        self._inputs = set(map(_identity, self._files)) - {None}
        if self._output:
            self._require_no_input(self._output)
        self._options = reader_options(arguments)
        self._reader = self._reader_for_pdfs() if self._format == "pdf" else Reader(**self._options)
        self._progress = Progress()
        self._start = time.monotonic()
        self._files_done = self._pages_done = self._failures = 0

    def run(self) -> Status:
        with self._progress:
            if self._output is None:
                self._print(FORMATS[self._format].write(self._all_pages(Path())))
            elif self._is_folder:
                self._fill(self._output)
            else:
                self._write_one(self._output)
        return Status.INPUT if self._failures else Status.SUCCESS

    def _reader_for_pdfs(self) -> Reader:
        if self._output is None or (len(self._files) > 1 and not self._is_folder):
            raise InputError("each input becomes a PDF of its own, so -o must name that file, or a folder")
        if self._arguments.draw:
            raise InputError("--draw does not go with --format pdf")
        from sampan.cli._searchable import shared_reader

        return shared_reader(**self._options)

    def _require_no_input(self, output: Path) -> None:
        if _identity(output) in self._inputs:
            raise InputError(f'the output "{output}" is one of the inputs')

    def _writes_to_folder(self, output: Path) -> bool:
        if output.exists():
            return output.is_dir()
        has_several = len(self._arguments.inputs) > 1 or Path(self._arguments.inputs[0]).is_dir()
        return self._arguments.output.endswith(os.sep) or (has_several and not output.suffix)

    def _print(self, pieces: Iterable[str]) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # hOCR says that it is UTF-8, and a pipe has no encoding
            sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
        for piece in pieces:
            self._progress.clear()
            print(piece, end="", flush=True)

    def _write_one(self, output: Path) -> None:
        try:
            with replacing(output) as file:
                if self._format == "pdf":
                    with self._going_on():
                        self._write_pdf(self._files[0], file)
                else:
                    self._write_pages(self._all_pages(output.parent), file)
                if self._failures == len(self._files):
                    raise InputError  # which keeps an earlier output; the failures have been reported
        except InputError:
            pass

    def _fill(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        journal = Journal(folder, _SUFFIXES[self._format], self._settings())
        self._names = journal.claim(self._names)
        due = [file for file in self._names if not journal.is_finished(file, self._names[file])]
        self._files_done = len(self._files) - len(due)
        if self._files_done:
            self._progress.say(f"sampan ocr: {self._files_done} of {len(self._files)} files were read before")
        for file, write in self._writers(due, folder):
            output = journal.output(self._names[file])
            output.parent.mkdir(parents=True, exist_ok=True)
            with self._going_on():
                self._require_no_input(output)
                with replacing(output) as written:
                    write(written)
                journal.finish(file, self._names[file])

    def _writers(self, files: list[Path], drawings: Path) -> Iterator[tuple[Path, Callable[[IO[bytes]], None]]]:
        if self._format == "pdf":
            return ((file, partial(self._write_pdf, file)) for file in files)
        return ((file, partial(self._write_pages, pages)) for file, pages in self._documents(files, drawings))

    def _write_pages(self, pages: Iterable[Page], output: IO[bytes]) -> None:
        output.writelines(piece.encode() for piece in FORMATS[self._format].write(pages))

    def _write_pdf(self, file: Path, output: IO[bytes]) -> None:
        from sampan.cli._searchable import make_searchable

        self._count(make_searchable(file, output, self._arguments.pages, self._options))
        self._files_done += 1

    def _settings(self) -> object:
        """All that a file's output depends on, besides that file."""
        models = [m for m in (self._reader.det, self._reader.rec, self._reader.layout, self._reader.table) if m]
        files = [file for m in models for file in (m.iterdir() if m.is_dir() else m.parent.glob(f"{m.stem}.*"))]
        files += [*models, *map(settings_file, models), *([Path(self._arguments.keys)] if self._arguments.keys else [])]
        options = [getattr(self._arguments, name) for name in ("device", "accurate", "min_score", "pages", "draw")]
        return sampan.__version__, options, [stamp(file) for file in sorted(files) if file.is_file()]

    def _all_pages(self, drawings: Path) -> Iterator[Page]:
        for _, pages in self._documents(self._files, drawings):
            with self._going_on():
                yield from pages

    def _documents(self, files: list[Path], drawings: Path) -> Iterator[tuple[Path, Iterator[Page]]]:
        documents = self._reader.read_documents(files, pages=self._arguments.pages, keep_pictures=self._arguments.draw)
        with closing(documents):
            for file, (_, pages) in zip(files, documents, strict=True):
                yield file, (self._seen(page, drawings / self._names[file]) for page in pages)
                self._files_done += 1

    def _seen(self, page: Page, name: Path) -> Page:
        if page.picture is not None:
            from sampan.ocr.drawing import draw

            name.parent.mkdir(parents=True, exist_ok=True)
            with replacing(f"{name}.{page.number}{DRAWING_SUFFIX}") as file:
                draw(page, page.picture).save(file, "PNG", compress_level=3)
        self._count(1)
        return page

    def _count(self, pages: int) -> None:
        self._pages_done += pages
        rate = self._pages_done / (time.monotonic() - self._start)
        place = f"file {self._files_done + 1} of {len(self._files)}"
        self._progress.show(f"{place}, {self._pages_done} pages, {rate:.2f} pages per second")

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        """After a bad file, which is reported."""
        try:
            yield
        except InputError as error:
            self._failures += 1
            self._progress.say(f"sampan ocr: {error}")


def _identity(file: Path) -> tuple[int, int] | None:
    """The same under any of a regular file's names."""
    with suppress(OSError):
        if stat.S_ISREG((status := file.stat()).st_mode):
            return status.st_dev, status.st_ino
    return None

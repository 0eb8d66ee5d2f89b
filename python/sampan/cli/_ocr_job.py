"""What `sampan ocr` does: it reads each input, and writes the results as they come."""

import argparse
import io
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import sampan
from sampan._files import replacing
from sampan.cli._ocr_folder import Journal, output_names, stamp
from sampan.cli._report import Progress, Status
from sampan.errors import InputError
from sampan.ocr import Page, Reader
from sampan.ocr._documents import DRAWING_SUFFIX, Selection, each_document
from sampan.ocr._models import settings_file
from sampan.ocr.formats import FORMATS

_READER_OPTIONS = ("det", "rec", "threads", "device", "accurate", "size", "keys", "min_score")


class Job:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        Selection(arguments.pages)  # refuses a bad one before the models are fetched
        self._files = list(dict.fromkeys(Path(str(file)) for file in each_document(arguments.inputs)))
        self._names = output_names(arguments.inputs, self._files)
        self._output = None if arguments.output is None else Path(arguments.output)
        self._is_folder = self._output is not None and self._writes_to_folder(self._output)
        suffix = self._output.suffix if self._output and not self._is_folder else ""
        implied = "json" if arguments.json else next((n for n, f in FORMATS.items() if f.suffix == suffix), "text")
        self._format = FORMATS[arguments.format or implied]
        if (
            self._output
            and self._output.is_file()
            and any(f.exists() and f.samefile(self._output) for f in self._files)
        ):
            raise InputError(f'the output "{self._output}" is one of the inputs')

        self._reader = Reader(**{name: getattr(arguments, name) for name in _READER_OPTIONS})
        self._progress = Progress()
        self._start = time.monotonic()
        self._files_done = self._pages_done = self._failures = 0

    def run(self) -> Status:
        with self._progress:
            if self._output is None:
                self._print(self._format.write(self._all_pages(Path())))
            elif self._is_folder:
                self._fill(self._output)
            else:
                self._write_one(self._output)
        return Status.INPUT if self._failures else Status.SUCCESS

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
                file.writelines(piece.encode() for piece in self._format.write(self._all_pages(output.parent)))
                if self._failures == len(self._files):
                    raise InputError  # which keeps an earlier output; the failures have been reported
        except InputError:
            pass

    def _fill(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        journal = Journal(folder, self._format.suffix, self._settings())
        self._names = journal.claim(self._names)
        due = [file for file in self._names if not journal.is_finished(file, self._names[file])]
        self._files_done = len(self._files) - len(due)
        if self._files_done:
            self._progress.say(f"sampan ocr: {self._files_done} of {len(self._files)} files were read before")
        for file, pages in self._documents(due, folder):
            output = journal.output(self._names[file])
            output.parent.mkdir(parents=True, exist_ok=True)
            try:
                with replacing(output) as written:
                    written.writelines(piece.encode() for piece in self._format.write(pages))
                journal.finish(file, self._names[file])
            except InputError as error:
                self._fail(error)

    def _settings(self) -> object:
        """All that a file's output depends on, besides that file."""
        models = [self._reader.det, self._reader.rec]
        files = [file for m in models for file in (m.iterdir() if m.is_dir() else m.parent.glob(f"{m.stem}.*"))]
        files += [*models, *map(settings_file, models), *([Path(self._arguments.keys)] if self._arguments.keys else [])]
        options = [getattr(self._arguments, name) for name in ("device", "accurate", "min_score", "pages", "draw")]
        return sampan.__version__, options, [stamp(file) for file in sorted(files) if file.is_file()]

    def _all_pages(self, drawings: Path) -> Iterator[Page]:
        for _, pages in self._documents(self._files, drawings):
            try:
                yield from pages
            except InputError as error:
                self._fail(error)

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
        self._pages_done += 1
        rate = self._pages_done / (time.monotonic() - self._start)
        place = f"file {self._files_done + 1} of {len(self._files)}"
        self._progress.show(f"{place}, {self._pages_done} pages, {rate:.2f} pages per second")
        return page

    def _fail(self, error: InputError) -> None:
        self._failures += 1
        self._progress.say(f"sampan ocr: {error}")

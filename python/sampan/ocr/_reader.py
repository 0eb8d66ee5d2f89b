"""The reader: a thin layer that decodes files and hands their pages to the native pipeline."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import TypeVar

import numpy as np
from PIL import Image

from sampan import _core
from sampan._devices import find_plugins
from sampan._options import as_threads
from sampan._sources import PathLike
from sampan.errors import InputError
from sampan.ocr._documents import Selection, Sheet, Source, each_document, label_of, path_of, sheets_of
from sampan.ocr._models import (
    SIZES,
    Keys,
    configure_detector,
    configure_layout,
    configure_recognizer,
    configure_table,
    find_model,
)
from sampan.ocr._page import Block, Cell, Line, Page, Word

T = TypeVar("T")
_Outcome = Page | InputError | None  # None ends a document


class Reader:
    """Reads pages. Any number of threads may use one at once, and a page's text depends on that page alone.

    Args:
        det, rec: the detector and the recogniser, as anything that `sampan.load` takes. An inference.yml beside a model
            gives its settings. By default the official PP-OCRv6 models are fetched from the Hugging Face Hub.
        size: of the official models: "tiny", "small" or "medium".
        keys: the recogniser's alphabet, as a file with one character on each line or as a list. By default it is that
            of its inference.yml, or of its metadata.
        layout: a PicoDet or PP-DocLayout model, which finds titles, tables, figures and the like. Without one,
            paragraphs and titles come from geometry.
        table: a SLANet model, which finds a table's cells. Without `layout`, the whole picture is one table.
        accurate: take no shortcut: read every line in full, and search the page at a larger scale.
        min_score: a line that scores less is taken for dirt or a drawing.
    """

    def __init__(
        self,
        det: PathLike | None = None,
        rec: PathLike | None = None,
        threads: int | None = None,
        device: str = "cpu",
        accurate: bool = False,
        *,
        size: str = "small",
        keys: Keys | None = None,
        layout: PathLike | None = None,
        table: PathLike | None = None,
        min_score: float = 0.5,
    ) -> None:
        if size not in SIZES:
            raise InputError(f"size must be one of {', '.join(SIZES)}, not {size!r}")
        options = _core.ReaderOptions()
        self._threads = options.threads = as_threads(threads) or _core.default_threads()
        try:
            options.device, options.accurate, options.min_score = device, bool(accurate), min_score
        except TypeError:
            raise InputError(f"device is a name and min_score a number, not {device!r} and {min_score!r}") from None
        if device != "cpu":
            find_plugins()
        self.det, self.rec = find_model(det, "det", size), find_model(rec, "rec", size)
        self.layout = None if layout is None else find_model(layout, "layout", size)
        self.table = None if table is None else find_model(table, "table", size)
        configure_detector(options.det, self.det)
        configure_recognizer(options.rec, self.rec, keys)
        if self.layout:
            configure_layout(options.layout, self.layout)
        if self.table:
            configure_table(options.table, self.table)
        self._native = _core.Reader(self.det, self.rec, options)

    def trim(self) -> None:
        """Free the models' scratch memory, as `Model.trim` does."""
        self._native.trim()

    def read(
        self, source: Source, *, timeout: float | None = None, should_stop: Callable[[], object] | None = None
    ) -> Page:
        """Read one page: a path, a file's bytes, a PIL image or an RGB array. Several pages are an error.

        `timeout` and `should_stop` end the reading with `CancelledError`, as they end `Model.run`.
        """
        with closing(sheets_of(source, Selection())) as sheets:
            sheet, *others = itertools.islice(sheets, 2)
        if others:
            raise InputError(f"{label_of(source)} has several pages; read_all reads those")
        return self._read_sheet(source, sheet, False, should_stop, timeout)

    def read_all(
        self,
        sources: Source | Iterable[Source],
        *,
        pages: str | Iterable[int] | None = None,
        keep_pictures: bool = False,
        should_stop: Callable[[], object] = bool,
    ) -> Iterator[Page]:
        """Every page of one or many files and folders, in order. It reads only a page or a few ahead of the caller.

        A bad file raises `InputError` in its turn; `read_documents` can go on after that.

        Args:
            pages: which of each file, numbered from 1: numbers, or text such as "1-3,7,10-".
            keep_pictures: give each page the `picture` that was read.
            should_stop: is called now and then, from any thread, and ends the reading with `CancelledError` if true.
        """
        documents = self.read_documents(sources, pages=pages, keep_pictures=keep_pictures, should_stop=should_stop)
        with closing(documents):
            for _, document in documents:
                yield from document

    def read_documents(
        self,
        sources: Source | Iterable[Source],
        *,
        pages: str | Iterable[int] | None = None,
        keep_pictures: bool = False,
        should_stop: Callable[[], object] = bool,
    ) -> Generator[tuple[Source, Iterator[Page]], None, None]:
        """As `read_all`, but each file with its own pages, which raise `InputError` if that file is bad.

        As with `itertools.groupby`, a file's pages are gone once the next file is taken.
        """
        stop = threading.Event()
        steps = self._steps(sources, Selection(pages), keep_pictures, lambda: stop.is_set() or bool(should_stop()))
        with closing(_in_pipeline(steps, self._threads, stop)) as outcomes:
            for source, first in outcomes:
                own = itertools.takewhile(bool, itertools.chain([first], (outcome for _, outcome in outcomes)))
                yield source, _raising(own)
                deque(own, maxlen=0)

    def _steps(
        self, sources: Source | Iterable[Source], pages: Selection, keep_picture: bool, should_stop: Callable[[], bool]
    ) -> Generator[tuple[Source, _Outcome | Callable[[], _Outcome]], None, None]:
        def attempt(source: Source, sheet: Sheet) -> _Outcome:
            try:
                return self._read_sheet(source, sheet, keep_picture, should_stop)
            except InputError as error:
                return error

        for source in each_document(sources):
            try:
                for sheet in sheets_of(source, pages):
                    yield source, partial(attempt, source, sheet)
            except InputError as error:
                yield source, error
            yield source, None

    def _read_sheet(
        self,
        source: Source,
        sheet: Sheet,
        keep_picture: bool,
        should_stop: Callable[[], object] | None,
        timeout: float | None = None,
    ) -> Page:
        height, width = sheet.pixels.shape[:2]
        try:
            text, found, parts, angle = self._native.read(np.atleast_3d(sheet.pixels), timeout, should_stop)
        except InputError as error:
            raise InputError(f"page {sheet.number} of {label_of(source)}: {error}") from None
        lines = [Line(*own, [Word(*word) for word in words], row) for own, words, row in found]
        blocks = [
            Block(*own, lines[at : at + count], [Cell(*cell) for cell in cells]) for own, at, count, cells in parts
        ]
        picture = Image.fromarray(sheet.pixels) if keep_picture else None
        return Page(text, lines, blocks, width, height, angle, path_of(source), sheet.number, sheet.dpi, picture)


def _raising(outcomes: Iterator[_Outcome]) -> Iterator[Page]:
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            raise outcome
        if outcome is not None:
            yield outcome


def _in_pipeline(
    steps: Generator[tuple[T, _Outcome | Callable[[], _Outcome]], None, None], threads: int, stop: threading.Event
) -> Generator[tuple[T, _Outcome], None, None]:
    """Calls the steps that are functions on other threads, so that this one can decode the next page meanwhile.

    Several pages are read at once where there are more threads than one page keeps busy.
    """
    if threads == 1:
        with closing(steps):
            yield from ((key, step() if callable(step) else step) for key, step in steps)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    lanes = 1 + threads // 4
    waiting: deque[tuple[T, _Outcome | Future[_Outcome]]] = deque()

    def take() -> tuple[T, _Outcome]:
        key, outcome = waiting.popleft()
        return key, outcome.result() if isinstance(outcome, Future) else outcome

    pool = ThreadPoolExecutor(lanes, "sampan-page")
    try:
        for key, step in steps:
            waiting.append((key, pool.submit(step) if callable(step) else step))
            while sum(isinstance(outcome, Future) for _, outcome in waiting) > lanes or (
                waiting and not isinstance(waiting[0][1], Future)
            ):
                yield take()
        while waiting:
            yield take()
    finally:
        stop.set()
        steps.close()
        pool.shutdown(wait=False, cancel_futures=True)

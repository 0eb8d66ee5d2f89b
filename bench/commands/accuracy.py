"""Scores PP-OCRv4 in each lower precision against fp32, on rendered text that the calibration has not seen.

Then it scores the recognisers of PP-OCRv4 and v6 in int8-dynamic, on Latin and Chinese lines. The exit status is 1 if
a recogniser loses half a point of character accuracy, or 0.3 in that second part, if the detector finds under 99% of
the boxes of fp32, or if an output is not finite.
"""

import argparse
import difflib
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

import sampan
from sampan._table import format_table
from sampan.pictures import SUFFIXES, read_picture
from testbed import documents, models, ocr

from ..arguments import add_count
from ..workloads import WORKLOADS

MOST_POINTS_LOST = 0.5
MOST_POINTS_LOST_WITHOUT_SAMPLES = 0.3
LEAST_RECALL = 99
PAGE_SIZE = (480, 640)
# Naming the op types rounds both factors on every CPU, as one with bfloat16 arithmetic does by default.
_BOTH_FACTORS = ("conv2d", "matmul", "matmul_v2")

Box = tuple[slice, slice]
Line = tuple[str, Image.Image]


class Score(NamedTuple):
    precision: str
    percent: float
    is_finite: bool
    int8_share: float = 0


class Result(NamedTuple):
    """The total is of characters or boxes. The first score is that of fp32."""

    total: int
    scores: list[Score]


def text_boxes(probability: ocr.Floats) -> list[Box]:
    """The regions that PaddleOCR's default thresholds keep, before it enlarges them."""
    labels, _ = ndimage.label(probability > 0.3, np.ones((3, 3)))
    return [
        box
        for label, box in enumerate(ndimage.find_objects(labels), 1)
        if min(labels[box].shape) >= 3 and probability[box][labels[box] == label].mean() >= 0.6
    ]


def count_found(wanted: Sequence[Box], boxes: Sequence[Box]) -> int:
    """How many of `wanted` share over half of their union with one of `boxes`."""

    def area(*boxes: Box) -> int:
        sides = (min(box[axis].stop for box in boxes) - max(box[axis].start for box in boxes) for axis in (0, 1))
        return int(np.prod([max(side, 0) for side in sides]))

    return sum(any(3 * area(want, box) > area(want) + area(box) for box in boxes) for want in wanted)


def score_recogniser(lines: int, calibration_lines: int = 64) -> Result:
    samples = [_at_own_width(documents.line(-1 - seed)[1]) for seed in range(calibration_lines)]
    return _score_readings(_in_each_precision(models.REC["legacy"](), samples), map(documents.line, range(lines)))


def scanned_lines(folder: Path) -> Iterator[Line]:
    """The lines that the page reader finds in each picture, with the nearest line of NAME.txt if one is near."""
    reader = sampan.ocr.Reader(*models.page_reader("v6-small")[:2], accurate=True)
    for file in sorted(file for file in folder.iterdir() if file.suffix in SUFFIXES):
        truths, picture = file.with_suffix(".txt").read_text(encoding="utf-8").splitlines(), read_picture(file)
        for line in reader.read(picture).lines:
            for truth in difflib.get_close_matches(line.text, truths, 1, 0.9):
                yield truth.strip(), picture.crop((*np.min(line.box, axis=0), *np.max(line.box, axis=0)))


def score_without_samples(program: Path, lines: Iterable[Line]) -> Result:
    readers = [(precision, sampan.load(program, precision=precision), 0) for precision in ("fp32", "int8-dynamic")]
    return _score_readings(readers, lines)


def _at_own_width(picture: Image.Image) -> ocr.Floats:
    return ocr.line_batch([picture], max(16, round(picture.width * ocr.LINE_HEIGHT / picture.height)))


def _score_readings(readers: Iterable[tuple[str, sampan.Model, float]], lines: Iterable[Line]) -> Result:
    """Character accuracy: one less the edits that make the readings right, over the number of characters."""
    tests = [(text, _at_own_width(picture)) for text, picture in lines]
    characters = sum(len(text) for text, _ in tests)
    scores = []
    for precision, model, share in readers:
        edits, is_finite = 0, True
        for text, batch in tests:
            [output] = model.run([batch])
            edits += ocr.edit_distance(text, ocr.decode_lines(output, model.metadata.get("character"))[0])
            is_finite &= bool(np.isfinite(output).all())
        scores.append(Score(precision, 100 * (1 - edits / characters), is_finite, share))
    return Result(characters, scores)


def score_detector(pages: int, calibration_pages: int = 16, size: tuple[int, int] = PAGE_SIZE) -> Result:
    """The share of fp32's boxes that are found."""
    samples = [ocr.page_batch([documents.page(-1 - seed, *size)]) for seed in range(calibration_pages)]
    tests = [ocr.page_batch([documents.page(seed, *size)]) for seed in range(pages)]
    wanted: list[list[Box]] = []
    scores = []
    for precision, model, share in _in_each_precision(models.DET["legacy"](), samples):
        maps = [model.run([batch])[0][0, 0] for batch in tests]
        boxes = list(map(text_boxes, maps))
        wanted = wanted or boxes
        recall = 100 * sum(map(count_found, wanted, boxes)) / sum(map(len, wanted))
        scores.append(Score(precision, recall, bool(np.isfinite(maps).all()), share))
    return Result(sum(map(len, wanted)), scores)


def shortfalls(result: Result, least: float) -> list[str]:
    """The precisions that score below `least` or are not finite."""
    return [score.precision for score in result.scores if score.percent < least or not score.is_finite]


def _in_each_precision(program: Path, samples: Sequence[ocr.Floats]) -> Iterator[tuple[str, sampan.Model, float]]:
    yield "fp32", sampan.load(program), 0
    with tempfile.TemporaryDirectory() as folder:
        made = sampan.quantize(program, samples, output=Path(folder, "int8.json"))
        int8 = sampan.load(program, precision="int8", calibration=made.file)
    yield "int8", int8, sum(layer.share for layer in made.layers if layer.is_int8)
    yield "int8-dynamic", sampan.load(program, precision="int8-dynamic"), 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sampan.PrecisionWarning)
        default = sampan.load(program, precision="bf16")
        both = sampan.load(program, precision="bf16", bfloat16_op_types=_BOTH_FACTORS)
    yield "bf16", default, 0
    yield "bf16, both factors", both, 0


def _table(result: Result, measure: str) -> str:
    def row(score: Score) -> list[str]:
        change = f"{score.percent - result.scores[0].percent:+.2f}"
        finite = "yes" if score.is_finite else "NO"
        return [
            score.precision,
            f"{score.percent:.2f}%",
            change,
            finite,
            f"{score.int8_share:.0%}" if score.int8_share else "",
        ]

    return format_table(["precision", measure, "change", "finite", "calibrated work"], list(map(row, result.scores)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_count(parser, "--lines", 1000)
    add_count(parser, "--pages", 50)
    parser.add_argument("--scans", type=Path, metavar="FOLDER", help="also pictures, each with its text in NAME.txt")


def main(arguments: argparse.Namespace) -> int:
    rec = score_recogniser(arguments.lines)
    print(f"rec: {arguments.lines} lines, {rec.total} characters\n\n{_table(rec, 'accuracy')}\n", flush=True)
    det = score_detector(arguments.pages)
    print(f"det: {arguments.pages} pages, {det.total} boxes\n\n{_table(det, 'recall')}")
    failed = shortfalls(rec, rec.scores[0].percent - MOST_POINTS_LOST) + shortfalls(det, LEAST_RECALL)
    renderers = {"Latin": documents.line, "Chinese": documents.chinese_line}
    tests = {script: list(map(render, range(arguments.lines))) for script, render in renderers.items()}
    if arguments.scans:
        tests["scans"] = list(scanned_lines(arguments.scans))
    for name in ("rec", "rec-v6"):
        for script, lines in tests.items():
            read = score_without_samples(WORKLOADS[name].original_program(), lines)
            print(f"\n{name}, {script}: {read.total} characters\n\n{_table(read, 'accuracy')}", flush=True)
            if shortfalls(read, read.scores[0].percent - MOST_POINTS_LOST_WITHOUT_SAMPLES):
                failed.append(f"int8-dynamic in {name} on {script}")
    if failed:
        print(f"not accurate enough: {'; '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0

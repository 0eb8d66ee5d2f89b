"""The speed suite of ten workloads, and four more beside it. All the files are fp32."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed import models, ocr, pictures

Arrays = list[NDArray[Any]]


@dataclass(frozen=True)
class Workload:
    name: str
    description: str
    model: models.Model
    gflop: float  # two per multiply-add of the direct algorithms, over all calls
    calls: Callable[[], list[Arrays]]  # the inputs of each call; a workload's time is that of all its calls

    def original_program(self) -> Path:
        return next(iter(self.model.values()))()


def _page() -> list[Arrays]:
    return [[ocr.page_batch([pictures.page(640, 960)])]]


def _lines(count: int, *widths: int) -> list[Arrays]:
    return [[ocr.line_batch([pictures.full_line(width, i) for i in range(count)], width)] for width in widths]


def _table() -> list[Arrays]:
    # The decoder takes a step for each HTML token it writes, so the table's layout sets the work.
    return [[ocr.table_batch(pictures.table(rows=9, columns=3))]]


def _noise() -> list[Arrays]:
    # The untrained networks' batch norms were calibrated on noise like this.
    return [[np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)]]


def _tokens() -> list[Arrays]:
    return [[np.random.default_rng(0).integers(1000, size=(1, 128), dtype=np.int64)]]


def _thumbnail() -> list[Arrays]:
    return [[ocr.page_batch([pictures.page(896, 896).reduce(4)])]]


def _sentence() -> list[Arrays]:
    [[tokens]] = _tokens()
    return [[tokens + 1000, np.ones_like(tokens), np.zeros_like(tokens)]]


SUITE = {
    workload.name: workload
    for workload in (
        Workload("det", "PP-OCRv4 det, 1x3x640x960", models.DET, 6.9, _page),
        Workload("rec", "PP-OCRv4 rec, 6x3x48x320", models.REC, 8.4, lambda: _lines(6, 320)),
        Workload(
            "rec-widths",
            "PP-OCRv4 rec, 20 calls of 1x3x48x(96, 128, ... 704)",
            models.REC,
            35.0,
            lambda: _lines(1, *range(96, 705, 32)),
        ),
        Workload("cls", "PP-OCR direction classifier, 6x3x48x192", models.CLS, 0.20, lambda: _lines(6, 192)),
        Workload("det-v6", "PP-OCRv6 small det, 1x3x640x960", models.DET_V6, 13.0, _page),
        Workload("rec-v6", "PP-OCRv6 small rec, 6x3x48x320", models.REC_V6, 13.1, lambda: _lines(6, 320)),
        Workload("slanet", "SLANet_plus, 1x3x488x488, 48 decoder steps", models.SLANET, 4.3, _table),
        Workload("resnet50", "ResNet-50, 1x3x224x224", models.RESNET50, 8.2, _noise),
        Workload("mobilenetv3", "MobileNetV3 large, 1x3x224x224", models.MOBILENETV3, 0.43, _noise),
        Workload("encoder", "Encoder of 6 layers, 768 wide, 12 heads, 1x128 tokens", models.ENCODER, 11.2, _tokens),
    )
}

WORKLOADS = SUITE | {
    workload.name: workload
    for workload in (
        Workload("orientation", "PP-LCNet page orientation, 1x3x224x224", models.ORIENTATION, 0.31, _thumbnail),
        Workload("slanet-onnx", "SLANet_plus as ONNX", {"onnx": models.SLANET["onnx"]}, 4.3, _table),
        Workload("rec-v6-tiny", "PP-OCRv6 tiny rec, 6x3x48x320", models.REC_V6_TINY, 2.2, lambda: _lines(6, 320)),
        Workload("minilm", "all-MiniLM-L6-v2, 1x128 tokens", models.MINILM, 2.9, _sentence),
    )
}

"""A small run of `python -m bench accuracy`, and its measures."""

import numpy as np

from bench.commands import accuracy
from testbed import ocr


def test_the_recogniser_loses_under_half_a_point():
    result = accuracy.score_recogniser(lines=80, calibration_lines=32)
    fp32, int8, *_ = result.scores
    assert fp32.percent > 90
    assert int8.int8_share > 0.8
    assert accuracy.shortfalls(result, fp32.percent - accuracy.MOST_POINTS_LOST) == []


def test_the_detector_keeps_its_boxes():
    result = accuracy.score_detector(pages=10, calibration_pages=12, size=(320, 480))
    assert result.total > 60
    assert result.scores[1].int8_share > 0
    assert accuracy.shortfalls(result, accuracy.LEAST_RECALL) == []


def test_the_measures_notice_faults():
    assert [ocr.edit_distance("ferry", read) for read in ("ferry", "fery", "terrys", "")] == [0, 1, 2, 5]
    probability = np.zeros((30, 40), np.float32)
    probability[2:8, 2:20] = probability[12:18, 2:20] = 0.9
    probability[22:28, 2:20] = 0.4  # too faint
    boxes = accuracy.text_boxes(probability)
    assert len(boxes) == accuracy.count_found(boxes, boxes) == 2
    probability[8:12, 10] = 0.9  # joins the two
    assert accuracy.count_found(boxes, accuracy.text_boxes(probability)) == 0
    scores = [accuracy.Score("low", 98, True), accuracy.Score("nan", 100, False), accuracy.Score("good", 99, True)]
    assert accuracy.shortfalls(accuracy.Result(1, scores), 99) == ["low", "nan"]

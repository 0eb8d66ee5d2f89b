"""The int8 benchmark's judgement. Nothing here tests speed."""

import math

import pytest

from bench.commands.int8 import ENTRANTS, Standing, is_as_accurate_as_peers, report


def standings(errors=(0.1,) * 5):
    return dict(zip(ENTRANTS, map(Standing, (0.120, 0.060, 0.080, 0.100, 0.040), errors), strict=True))


@pytest.mark.parametrize(("own", "passes"), [(0.05, True), (0.14, True), (0.16, False), (math.nan, False)])
def test_the_error_is_held_against_the_more_accurate_peer(own, passes):
    assert is_as_accurate_as_peers(standings((0, 9, own, 0.9, 0.1))) == passes


def test_a_ratio_above_one_means_that_int8_in_sampan_is_ahead():
    ratios = report({"net": standings()}).split("\n\n")[1].splitlines()[-1]
    assert ratios.replace("|", " ").split() == ["net", "2.00x", "1.50x", "1.25x", "0.50x"]

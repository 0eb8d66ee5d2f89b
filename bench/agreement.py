"""Checks that engines computed the same thing, before their times are compared."""

import numpy as np

from .workloads import Arrays

TOLERANCE = 1e-3  # absolute for outputs within [-1, 1], otherwise relative to the largest value


def disagreement(outputs: Arrays, expected: Arrays) -> str | None:
    """How the outputs differ from the expected ones, or None if every element agrees."""
    if len(outputs) != len(expected):
        return f"{len(outputs)} outputs instead of {len(expected)}"
    for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"output {index} is {got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}"
        error = np.abs(got.astype(np.float64) - want).max(initial=0)
        allowed = TOLERANCE * np.abs(want).max(initial=1)
        if not error <= allowed:  # written so that NaN fails
            return f"output {index} is off by {error:.2g}, where {allowed:.2g} is allowed"
    return None

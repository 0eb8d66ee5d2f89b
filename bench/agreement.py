"""Checks that engines computed the same thing, before their times are compared."""

import numpy as np

from .workloads import Arrays

TOLERANCE = 1e-3  # absolute for outputs within [-1, 1], otherwise relative to the largest value


def distance(outputs: Arrays, expected: Arrays) -> float:
    """The norm of the difference over that of what is expected, for precisions in which no element agrees."""
    if [array.shape for array in outputs] != [array.shape for array in expected]:
        return np.inf
    got, want = (np.concatenate(arrays, axis=None, dtype=np.float64) for arrays in (outputs, expected))
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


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

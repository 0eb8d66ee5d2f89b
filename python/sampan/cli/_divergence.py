"""Finding where a model, loaded with some options, parts from the reference device."""

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import sampan
from sampan._arrays import Array, as_float64
from sampan.quantization import relative_error

Values = dict[str, Array]

FLOAT32: dict[str, Any] = {"precision": "fp32", "bfloat16_op_types": (), "calibration": None}
_UNLIMITED: dict[str, Any] = {"fallback": True, "memory_limit": None}
_REFERENCE = {"device": "reference", "optimize": False, **FLOAT32, **_UNLIMITED}

# How many values are exposed at a time, which bounds the memory.
_WINDOW = 128


class Difference(NamedTuple):
    name: str
    error: float


class Culprit(NamedTuple):
    """The first value that diverges, and the one before it that a fusion hides, if it is sound with that exposed."""

    difference: Difference
    hidden: str | None = None


def error_of(got: Array, want: Array) -> float:
    """The largest difference as a share of the largest finite magnitude wanted.

    It is infinite if the types differ, or any truth value, integer of over 8 bits, infinity or NaN does.
    """
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return math.inf
    if want.dtype.kind == "b" or (want.dtype.kind == "i" and want.itemsize > 1):
        return 0.0 if np.array_equal(got, want) else math.inf
    got, want = as_float64(got), as_float64(want)
    finite = np.isfinite(got) & np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return math.inf
    with np.errstate(over="ignore", divide="ignore"):
        largest = np.abs(got[finite] - want[finite]).max(initial=0)
        return float(largest / np.abs(want[finite]).max()) if largest else 0.0


def norm_error_of(got: Array, want: Array) -> float:
    """The measure of `quantize`. Under int8, single elements stray far while the whole stays close."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return math.inf
    return relative_error([[want]], [[got]])


class Comparison:
    """One model on one set of inputs. `load` takes the options that are to differ from those under test."""

    def __init__(
        self,
        load: Callable[..., sampan.Model],
        inputs: Mapping[str, Array],
        tolerance: float,
        say: Callable[[str], None],
        measure: Callable[[Array, Array], float] = error_of,
    ) -> None:
        self._load = load
        self._inputs = inputs
        self.tolerance = tolerance
        self._say = say
        self._measure = measure
        say("running the reference")
        self._outputs = self._run(**_REFERENCE)

    def outputs(self, **changes: Any) -> list[Difference]:
        return self._differences(self._run(**changes), self._outputs)

    def rounding(self) -> float:
        """The error that the precision alone brings: the reference's, when it computes in that. 0 if it cannot."""
        self._say("running the reference in the same precision")
        error = self._worst_error(device="reference", optimize=False, **_UNLIMITED)
        return error if math.isfinite(error) else 0.0

    def agrees_with(self, **changes: Any) -> bool:
        return self._worst_error(**changes) <= self.tolerance

    def first_divergence(self, names: Sequence[str], output: Difference) -> Culprit:
        """`names` are the file's values in running order, and `output` is one that diverges.

        An exposed value is never fused away, so a window of them shows the faults of single ops within it, but those of
        fusions only from before it. The second step finds such a fusion: exposing its inside cures the suspect.
        """
        earlier: list[list[str]] = []
        suspect, context, wanted = output, [], self._outputs[output.name]
        for start in range(0, len(names), _WINDOW):
            self._say(f"comparing values {start + 1} to {min(start + _WINDOW, len(names))} of {len(names)}")
            want = self._reference_values(names[start : start + _WINDOW])
            if bad := self._first_bad(self._differences(self._exposing(list(want)), want)):
                suspect, context, wanted = bad, list(want), want[bad.name]
                break
            earlier.append(list(want))

        def remains(exposed: list[str]) -> bool:
            self._say(f"looking for a fusion before {suspect.name}")
            # Any change moves the rounding a little, which may carry an error across the tolerance. That is no cure.
            error = self._measure(self._exposing(exposed + context)[suspect.name], wanted)
            return error > min(self.tolerance, suspect.error / 4)

        window = next((window for window in reversed(earlier) if not remains(window)), None)
        if window is None:
            return Culprit(suspect)
        after = bisect.bisect_left(range(len(window)), True, lo=1, key=lambda first: remains(window[first:]))
        want = self._reference_values(window[after:])
        bad = self._first_bad(self._differences(self._exposing(list(want)), want))
        return Culprit(bad or suspect, hidden=window[after - 1])

    def rules_to_disable(self, disabled: Sequence[str]) -> list[str]:
        """The one further rule without which the outputs agree best; else several, none of them spare; else none."""

        def without(rules: Sequence[str]) -> float:
            self._say(f"trying without {rules[0] if len(rules) == 1 else f'{len(rules)} rules'}")
            return self._worst_error(disable=[*disabled, *rules])

        rules = [rule for rule in sampan.rule_names() if rule not in disabled]
        error, best = min(((without([rule]), rule) for rule in rules), default=(math.inf, ""))
        if error <= self.tolerance:
            return [best]
        if without(rules) > self.tolerance:
            return []
        for spare in list(rules):
            if without(others := [rule for rule in rules if rule != spare]) <= self.tolerance:
                rules = others
        return rules

    def _worst_error(self, **changes: Any) -> float:
        try:
            return max(difference.error for difference in self.outputs(**changes))
        except (sampan.UnsupportedError, sampan.DeviceError):  # the change takes away a kernel, memory or a precision
            return math.inf

    def _first_bad(self, differences: Sequence[Difference]) -> Difference | None:
        return next((difference for difference in differences if difference.error > self.tolerance), None)

    def _run(self, **changes: Any) -> Values:
        model = self._load(**changes)
        return dict(zip((info.name for info in model.outputs), model.run(self._inputs), strict=True))

    def _exposing(self, names: list[str]) -> Values:
        """The model's own outputs stay, so that every value keeps its readers and fuses as it did."""
        return self._run(outputs=[*names, *self._outputs], **_UNLIMITED)

    def _reference_values(self, names: Sequence[str]) -> Values:
        """Leaves out what cannot be an output: tensor arrays, values inside functions or from branches not taken."""
        try:
            return self._run(**_REFERENCE, outputs=names) if names else {}
        except (sampan.InputError, sampan.ModelError):
            if (half := len(names) // 2) == 0:
                return {}
            return self._reference_values(names[:half]) | self._reference_values(names[half:])

    def _differences(self, got: Values, want: Values) -> list[Difference]:
        return [Difference(name, self._measure(got[name], array)) for name, array in want.items()]

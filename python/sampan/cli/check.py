"""Compare a device, precision and set of rules with the reference.

If an output differs, this names the first op that diverges and the rule to disable, and exits with 1. An error is the
largest difference in a value, as a share of its largest magnitude; for int8 it is that of `quantize`, the norm of the
difference over the norm. The reference is slow, so prefer small inputs.

examples:
  sampan check MODEL line.png --size 48x --precision bf16
  sampan check MODEL --shape 1,3,224,224 --tolerance 1e-5
"""

import argparse
import functools
from typing import Any

from sampan.cli._divergence import FLOAT32, Comparison, Difference, error_of, norm_error_of
from sampan.cli._inputs import add_input_arguments, gather_inputs
from sampan.cli._options import add_load_arguments, add_model_arguments, file_ops, load_model, positive_float
from sampan.cli._report import Progress, Report, Status, table
from sampan.quantization import DEFAULT_BUDGET

_FP32_TOLERANCE = 1e-3
_NARROW_TOLERANCE = 5e-2
# Two sound implementations of one precision round differently, and so end about this far apart in their errors.
_SPREAD_OF_ROUNDING = 1.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_input_arguments(parser, or_random=True)
    about = f"the largest error that passes; default: {_FP32_TOLERANCE} for fp32, {_NARROW_TOLERANCE} for 16 bits, "
    about += f"and for int8 {DEFAULT_BUDGET} beyond what rounding explains"
    parser.add_argument("--tolerance", type=positive_float, metavar="ERROR", help=about)
    add_load_arguments(parser)


def main(arguments: argparse.Namespace) -> Report:
    is_fp32, is_int8 = arguments.precision == "fp32", arguments.precision.startswith("int8")
    tolerance = arguments.tolerance or (_FP32_TOLERANCE if is_fp32 else _NARROW_TOLERANCE)
    inputs = gather_inputs(load_model(arguments).inputs, arguments)
    with Progress() as progress:
        load, measure = functools.partial(load_model, arguments), norm_error_of if is_int8 else error_of
        comparison = Comparison(load, inputs, tolerance, progress.show, measure)
        rounding = 0.0 if is_fp32 else comparison.rounding()
        if is_int8 and not arguments.tolerance:
            comparison.tolerance = tolerance = round(DEFAULT_BUDGET + _SPREAD_OF_ROUNDING * rounding, 3)
        outputs = comparison.outputs()
        worst = max(outputs, key=lambda output: output.error)
        agrees = worst.error <= tolerance
        diagnosis = {} if agrees else _diagnose(comparison, worst, rounding, arguments)

    data = {"agrees": agrees, "tolerance": tolerance, "rounding": rounding}
    data |= {"outputs": [output._asdict() for output in outputs], **diagnosis}
    rows = [[name, f"{error:.2e}", "agrees" if error <= tolerance else "DIFFERS"] for name, error in outputs]
    lines = [*table(["output", "error", f"within {tolerance:g}"], rows, text_columns=(0, 2)), ""]
    if rounding:
        lines.append(f"Rounding to {arguments.precision} gives the reference itself an error of {rounding:.2e}.")
    if arguments.precision == "int8" and rounding > DEFAULT_BUDGET:
        lines.append("That is much: the calibration may not have seen inputs like this one.")
    tested = f"{arguments.device} in {arguments.precision}"
    if agrees:
        return Report(data, [*lines, f"{tested} agrees with the reference."])
    return Report(data, [*lines, f"{tested} differs from the reference.", *_explain(diagnosis)], Status.FAILED)


def _diagnose(
    comparison: Comparison, output: Difference, rounding: float, arguments: argparse.Namespace
) -> dict[str, Any]:
    op_types = file_ops(arguments)
    (name, error), hidden = comparison.first_divergence(list(op_types), output)
    # Any rule moves the rounding a little, or keeps a layer from being rounded, without being at fault.
    is_rounding = output.error <= _SPREAD_OF_ROUNDING * rounding or rounding > comparison.tolerance
    rules = comparison.rules_to_disable(arguments.disable) if arguments.optimize and not is_rounding else []
    remedies = {}
    if not rules and arguments.precision != "fp32" and comparison.agrees_with(**FLOAT32):
        remedies["precision"] = "fp32"
    if not rules and not is_rounding and arguments.device != "cpu" and comparison.agrees_with(device="cpu"):
        remedies["device"] = "cpu"
    return {
        "first": {"op_type": op_types.get(name, "output"), "name": name, "error": error},
        "fused_from": None if hidden is None else {"op_type": op_types[hidden], "name": hidden},
        "is_rounding": is_rounding,
        "disable": rules,
        "agrees_with": remedies,
    }


def _explain(diagnosis: dict[str, Any]) -> list[str]:
    def label(op: dict[str, Any]) -> str:
        return f'{op["op_type"]} "{op["name"]}"'

    first, fused_from = diagnosis["first"], diagnosis["fused_from"]
    lines = [f"The first op that diverges is {label(first)}, with an error of {first['error']:.2e}."]
    if fused_from:
        lines.append(f"It does so only when it is fused with {label(fused_from)}.")
    if diagnosis["disable"]:
        return [*lines, f"The outputs agree with --disable {','.join(diagnosis['disable'])}"]
    is_rounding = diagnosis["is_rounding"]
    lines.append(
        "That is rounding, and no rule's fault." if is_rounding else "No choice of rules removes the difference."
    )
    return lines + [f"The outputs agree with --{option} {value}" for option, value in diagnosis["agrees_with"].items()]

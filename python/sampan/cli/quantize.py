"""Calibrate a float model for --precision int8.

Each file in DIR, or page of one, is a sample: a .npy file or a picture for a model with one input, or a .npz file with
an array for each input. The layers that do most harm stay in fp32 until the error is within the budget. The error is
that of the worst output: the mean norm of its difference from fp32 over its mean norm. The model's files never change.

examples:
  sampan quantize MODEL --data samples
  sampan quantize MODEL --data lines --size 48x --mean 127.5 --scale 1/127.5 --bgr
"""

import argparse
from pathlib import Path

import sampan
from sampan._arrays import Array
from sampan._files import PICTURE_SUFFIXES
from sampan.cli._inputs import ARRAY_SUFFIXES, read_files
from sampan.cli._options import add_model_arguments, positive_float, positive_int
from sampan.cli._pictures import add_picture_arguments, read_pages
from sampan.cli._report import Progress, Report, table
from sampan.quantization import DEFAULT_BUDGET, LayerReport, Quantization


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("--data", type=Path, required=True, metavar="DIR", help="a folder of samples; some tens are enough")
    add("--budget", type=positive_float, default=DEFAULT_BUDGET, metavar="ERROR", help="default: %(default)s")
    add("-o", "--output", metavar="FILE", help="default: the program's name with .int8.json added")
    add("--threads", type=positive_int, metavar="N", help="default: the CPUs that this process may use")
    add_picture_arguments(parser)


def main(arguments: argparse.Namespace) -> Report:
    samples = _read_samples(arguments)
    passed_on = {name: getattr(arguments, name) for name in ("budget", "output", "parameters", "threads")}
    with Progress() as progress:
        result = sampan.quantize(arguments.model, samples, progress=progress.show, **passed_on)
    data = result._asdict() | {"file": str(result.file), "layers": [layer._asdict() for layer in result.layers]}
    return Report(data | {"budget": arguments.budget}, _lines(result, arguments))


def _read_samples(arguments: argparse.Namespace) -> dict[str, dict[str, Array]]:
    files = sorted(file for file in arguments.data.iterdir() if _is_sample(file))
    if not files:
        raise sampan.InputError(
            f'"{arguments.data}" holds no samples; put .npy, .npz or picture files there, one for each run of the model'
        )
    wanted = sampan.load(arguments.model, device="reference", optimize=False, parameters=arguments.parameters).inputs
    samples = {}
    for file in files:
        if file.suffix.lower() in ARRAY_SUFFIXES or not wanted:
            # An absolute path cannot be taken for NAME=FILE.
            samples[file.name] = read_files([str(file.absolute())], wanted, arguments)
            continue
        for number, page in enumerate(read_pages(file, wanted[0], arguments), 1):
            samples[file.name if number == 1 else f"{file.name}/page {number}"] = {wanted[0].name: page}
    return samples


def _is_sample(file: Path) -> bool:
    is_known = file.suffix.lower() in (*ARRAY_SUFFIXES, *PICTURE_SUFFIXES)
    return is_known and not file.name.startswith(".") and not file.is_dir()


def _lines(result: Quantization, arguments: argparse.Namespace) -> list[str]:
    int8 = [layer for layer in result.layers if layer.is_int8]
    measured = [_row(layer) for layer in result.layers if layer.harm is not None]
    small = len(result.layers) - len(measured)
    speed = result.fp32_seconds / result.int8_seconds
    before_and_after = [
        ["fp32", "0", f"{result.fp32_seconds * 1e3:.3g}", "1.00"],
        ["int8", f"{result.error:.3g}", f"{result.int8_seconds * 1e3:.3g}", f"{speed:.2f}"],
    ]
    tests = f"{result.measured_on} others" if result.is_held_out else "the same, so the error may be higher on others"
    lines = [
        *table(["layer", "work", "harm", "runs in"], measured, (0, 3)),
        "",
        *table(["precision", "error", "ms", "speed"], before_and_after),
        "",
        f"{len(int8)} of {len(result.layers)} layers, with {sum(layer.share for layer in int8):.0%} of the work, "
        f"are int8 within the budget of {arguments.budget:g}; {small} would gain no speed.",
        f"Calibrated on {result.calibrated_on} sample(s) and measured on {tests}.",
        f'Wrote "{result.file}". Use it with --precision int8{" --calibration FILE" if arguments.output else ""}.',
    ]
    return lines if speed > 1 else [*lines, "On this CPU, int8 is no faster than fp32 for this model."]


def _row(layer: LayerReport) -> list[str]:
    return [layer.name, f"{layer.share:.1%}", f"{layer.harm:.3g}", "int8" if layer.is_int8 else "fp32"]

"""Converts a legacy model with paddle2onnx 1.3. Usage: legacy_to_onnx.py OUTPUT_FOLDER PROGRAM.pdmodel"""

import sys
from pathlib import Path

import paddle2onnx


def main(folder: Path, legacy: Path) -> None:
    # From opset 17 a layer norm stays one op, so the peers need not find it again.
    paddle2onnx.export(
        str(legacy), str(legacy.with_suffix(".pdiparams")), str(folder / "inference.onnx"), opset_version=17
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

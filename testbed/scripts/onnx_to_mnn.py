"""Converts an ONNX model for MNN. Usage: onnx_to_mnn.py OUTPUT_FOLDER PROGRAM.onnx

It calls the converter's library, because the package's `mnnconvert` command also sends a log to its makers.
"""

import json
import sys
from pathlib import Path

import _tools
import onnx


def main(folder: Path, program: Path) -> None:
    converted = folder / "inference.mnn"
    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", str(program), "--MNNModel", str(converted)])
    if not converted.exists():
        sys.exit("MNN's converter refused the model")
    graph = onnx.load(program).graph
    stored = {weight.name for weight in graph.initializer}
    names = [[value.name for value in values if value.name not in stored] for values in (graph.input, graph.output)]
    converted.with_suffix(".json").write_text(json.dumps(names))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

"""Translates a legacy model with Paddle 3. Usage: legacy_to_pir.py OUTPUT_FOLDER PROGRAM.pdmodel"""

import sys
from pathlib import Path

import paddle


def main(folder: Path, legacy: Path) -> None:
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    with paddle.pir_utils.OldIrGuard():
        old_program, _, _ = paddle.static.load_inference_model(str(legacy.with_suffix("")), executor)
    program = paddle.pir.translate_to_pir(old_program.desc)  # type: ignore[attr-defined]
    ops = program.global_block().ops
    feeds = [op.result(0) for op in ops if op.name() == "pd_op.feed"]
    fetches = [op.operand_source(0) for op in ops if op.name() == "pd_op.fetch"]
    paddle.static.save_inference_model(str(folder / "inference"), feeds, fetches, executor, program=program)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

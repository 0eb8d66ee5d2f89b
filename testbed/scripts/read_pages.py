"""A user's program for each page reader: files in, text out.

Arguments: the reader, its det, rec and dictionary, the threads, the JSON file to write, a picture to warm up on, and
the pages.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

Read = Callable[[list[str]], list[str]]


def sampan(det: str, rec: str, keys: str, threads: int, accurate: bool = False) -> Read:
    from sampan.ocr import Reader

    reader = Reader(det, rec, threads, accurate=accurate)
    return lambda files: [page.text for page in reader.read_all(files)]


def faster_paddle(det: str, rec: str, keys: str, threads: int) -> Read:
    """It has its own copies of the v6 models built in, and takes no others."""
    from faster_paddle import OcrEngine

    engine = OcrEngine(model_size=Path(rec).parents[1].name, threads=threads)
    return lambda files: [engine.ocr(Path(file).read_bytes())["text"] for file in files]


def rapidocr(engine: str, det: str, rec: str, keys: str, threads: int) -> Read:
    """Without the direction classifier, which is its quickest."""
    import rapidocr

    settings = {"Det.model_path": det, "Rec.model_path": rec, "Rec.rec_keys_path": keys, "Global.use_cls": False}
    if engine == "lite":
        os.environ["PPOCR_BENCH_THREADS"] = str(threads)
        settings["Rec.fast_mode"] = True
    else:
        settings |= {f"{stage}.engine_type": rapidocr.EngineType(engine) for stage in ("Det", "Cls", "Rec")}
    counts = ("onnxruntime.intra_op_num_threads", "openvino.inference_num_threads")
    ocr = rapidocr.RapidOCR(params=settings | {f"EngineConfig.{name}": threads for name in counts})
    return lambda files: ["\n".join(ocr(file).txts or []) for file in files]


def tesseract(det: str, rec: str, keys: str, threads: int) -> Read:
    """One process for all the files, so that it loads its model once."""
    import subprocess

    def read(files: list[str]) -> list[str]:
        variables = os.environ | {"OMP_THREAD_LIMIT": str(threads)}
        text = subprocess.check_output(["tesseract", "-", "-"], input="\n".join(files), env=variables, text=True)
        return text.split("\f")[: len(files)]

    return read


READERS: dict[str, Callable[[str, str, str, int], Read]] = {
    "sampan": sampan,
    "sampan-accurate": partial(sampan, accurate=True),
    "faster-paddle": faster_paddle,
    "rapidocr-openvino": partial(rapidocr, "openvino"),
    "rapidocr-onnxruntime": partial(rapidocr, "onnxruntime"),
    "rapidocrlite": partial(rapidocr, "lite"),
    "tesseract": tesseract,
}


def main() -> None:
    name, det, rec, keys, threads, report, first, *files = sys.argv[1:]
    read = READERS[name](det, rec, keys, int(threads))
    read([first])
    began = time.perf_counter()
    texts = read(files) if files else []
    seconds = time.perf_counter() - began
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    Path(report).write_text(json.dumps({"texts": texts, "seconds": seconds, "peak_bytes": 1024 * int(peak)}))


if __name__ == "__main__":
    main()

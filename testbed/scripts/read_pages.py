"""A user's program for each page reader: files in, text out.

Arguments: the reader, its det, rec and dictionary, the threads, the JSON file to write, a picture to warm up on, and
the pages. LAYOUT_MODEL and TABLE_MODEL name those models.
"""

import json
import os
import re
import resource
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


def sampan_markdown(det: str, rec: str, keys: str, threads: int) -> Read:
    from sampan.ocr import Reader
    from sampan.ocr.formats import as_markdown

    reader = Reader(det, rec, threads, layout=os.environ["LAYOUT_MODEL"], table=os.environ["TABLE_MODEL"])
    return lambda files: [_without_markup("".join(as_markdown([page]))) for page in reader.read_all(files)]


def rapid_documents(det: str, rec: str, keys: str, threads: int) -> Read:
    """The page is read once, and each table's model is given its share of the lines."""
    import cv2
    import numpy as np
    from rapid_layout import RapidLayout
    from rapid_table import ModelType, RapidTable, RapidTableInput
    from rapidocr import RapidOCR

    settings = {"Det.model_path": det, "Rec.model_path": rec, "Rec.rec_keys_path": keys, "Global.use_cls": False}
    ocr = RapidOCR(params=settings | {"EngineConfig.onnxruntime.intra_op_num_threads": threads})
    engine = {"intra_op_num_threads": threads}
    layout = RapidLayout(model_dir_or_path=os.environ["LAYOUT_MODEL"], engine_cfg=engine)
    table = RapidTable(
        RapidTableInput(ModelType.SLANETPLUS, os.environ["TABLE_MODEL"], use_ocr=False, engine_cfg=engine)
    )
    table.cfg.use_ocr = True  # with the lines that it is given, and no reader of its own

    def read(file: str) -> str:
        picture = cv2.imread(file)
        lines, regions = ocr(picture), layout(picture)
        if not lines.txts:
            return ""
        texts, centres = np.array(lines.txts, object), lines.boxes.mean(axis=1)
        for name, box in zip(regions.class_names, regions.boxes, strict=True):
            left, top, right, bottom = map(int, box)
            inside = ((centres > (left, top)) & (centres < (right, bottom))).all(axis=1)
            if name == "table" and inside.any():
                own = lines.boxes[inside] - (left, top), tuple(texts[inside]), tuple(np.array(lines.scores)[inside])
                [markup] = table(picture[top:bottom, left:right], ocr_results=[own]).pred_htmls
                texts[inside] = [_without_markup(markup)] + [""] * (inside.sum() - 1)
        return "\n".join(texts)

    return lambda files: list(map(read, files))


def _without_markup(text: str) -> str:
    return re.sub(r"</?[a-z]+[^<>]*>|\\", lambda match: " " * (match[0] != "\\"), text)


def ocrmypdf(is_ours: bool, det: str, rec: str, keys: str, threads: int) -> Read:
    """Makes the pages one PDF, makes that searchable with the command, and gives what its layer holds."""
    import subprocess
    import tempfile

    import img2pdf
    import pypdfium2

    flags = ["--plugin=sampan.ocrmypdf", f"--sampan-det={det}", f"--sampan-rec={rec}"] if is_ours else []
    command = [sys.executable, "-m", "ocrmypdf", "--output-type=pdf", "--optimize=0", f"--jobs={threads}", *flags]

    def read(files: list[str]) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            scan = img2pdf.convert(files, layout_fun=img2pdf.get_fixed_dpi_layout_fun((200, 200)))
            Path(folder, "in.pdf").write_bytes(scan)
            subprocess.run([*command, "in.pdf", "out.pdf"], cwd=folder, check=True)
            return [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(Path(folder, "out.pdf"))]

    return read


READERS: dict[str, Callable[[str, str, str, int], Read]] = {
    "sampan": sampan,
    "sampan-accurate": partial(sampan, accurate=True),
    "faster-paddle": faster_paddle,
    "rapidocr-openvino": partial(rapidocr, "openvino"),
    "rapidocr-onnxruntime": partial(rapidocr, "onnxruntime"),
    "rapidocrlite": partial(rapidocr, "lite"),
    "tesseract": tesseract,
    "sampan-markdown": sampan_markdown,
    "rapid-documents": rapid_documents,
    "ocrmypdf-sampan": partial(ocrmypdf, True),
    "ocrmypdf-tesseract": partial(ocrmypdf, False),
}


def main() -> None:
    name, det, rec, keys, threads, report, first, *files = sys.argv[1:]
    read = READERS[name](det, rec, keys, int(threads))
    read([first])
    began = time.perf_counter()
    texts = read(files) if files else []
    seconds = time.perf_counter() - began
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    peak = max(int(peak), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)  # of the largest process
    Path(report).write_text(json.dumps({"texts": texts, "seconds": seconds, "peak_bytes": 1024 * peak}))


if __name__ == "__main__":
    main()

"""A user's Ray program, which test_ray.py starts. Arguments: a folder with the model in it, and one for Ray."""

import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import ray

import sampan

ROWS, FATAL_ROW, PAGES = 96, 50, 150
scratch = Path(sys.argv[1])


def line(row):
    return np.random.default_rng(row).random((1, 32, 24 + row % 3 * 8), np.float32)


def run_and_die_once(model, batch):
    result = sampan.ray.run_batch(model, batch)
    if FATAL_ROW in batch["id"] and not (scratch / "killed").exists():
        (scratch / "killed").write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    witness = {"process": os.getpid(), "model": id(model), "threads": model._origin[1]["threads"]}
    return result | {key: np.full(len(batch["id"]), value) for key, value in witness.items()}


ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20, _temp_dir=sys.argv[2])
model = sampan.load(scratch / "model", threads=7)
[output] = model.outputs
rows = ray.data.from_items([{"id": row, "x": line(row)} for row in range(ROWS)], override_num_blocks=12)
deadly = sampan.ray.map_batches(rows, model, run_and_die_once, batch_size=4, actors=2)
shutil.rmtree(scratch / "model")  # as on another machine

results = deadly.take_all()
assert sorted(result["id"] for result in results) == list(range(ROWS))
for result in results:
    np.testing.assert_allclose(result[output.name], model.run([line(result["id"])[np.newaxis]])[0][0], atol=1e-5)
processes = {result["process"] for result in results}
assert processes - {int((scratch / "killed").read_text()), os.getpid()} and os.getpid() not in processes
assert len({(result["process"], result["model"]) for result in results}) == len(processes)
assert {result["threads"] for result in results} == {1}

examples = Path(__file__).parents[2] / "examples"
folder = scratch / "pages"
folder.mkdir()
for number in range(PAGES):
    shutil.copy(examples / "line_finder/page.png", folder / f"{number}.png")
(folder / "cut.png").write_bytes((folder / "0.png").read_bytes()[:900])
models = {"det": examples / "line_finder/model", "rec": examples / "line_reader/model"}
wanted = sampan.ocr.Reader(**models).read(folder / "0.png").text


def kill_a_reader(row):
    """Runs in a task after the readers, while they still have files."""
    if not (scratch / "killed a reader").exists():
        (scratch / "killed a reader").touch()
        ours = psutil.Process().parent().children()  # the workers of this test's own cluster
        next(worker for worker in ours if "_ReadingActor" in " ".join(worker.cmdline())).kill()
    return row


documents = sampan.ray.read_documents(folder, actors=2, num_cpus=0.5, **models)
[bad, *good] = sorted(documents.map(kill_a_reader, num_cpus=0.25).take_all(), key=lambda row: row["number"])
assert "truncated" in bad["error"] and bad["source"] == str(folder / "cut.png")
assert sorted(row["source"] for row in good) == sorted(str(folder / f"{number}.png") for number in range(PAGES))
assert {(row["number"], row["text"], row["error"]) for row in good} == {(1, wanted, "")}

contents = ray.data.read_binary_files(str(folder / "0.png"), include_paths=True)
assert [row["text"] for row in sampan.ray.read_documents(contents, actors=1, **models).take_all()] == [wanted]
ray.shutdown()

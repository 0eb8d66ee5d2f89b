"""A tiny detector of lines of dark print on light paper: its trained model, and the code that made it."""

from pathlib import Path

MODEL_FOLDER = Path(__file__).parent / "model"
SAMPLE_PICTURE = Path(__file__).parent / "page.png"
SAMPLE_TEXT = """\
The Harbour Gazette
Sampan finds each line on this page,
straightens it and reads it. The two
models that do so weigh less than one
megabyte, and they know nothing but
plain print on light paper.
Columns come out one after the other,
while the rows of a table are read
across. For real pages, use the
official models, which the command
fetches when it is given no others.
Ferry Time Fare
North quay 7:45 $12.75
Green island 16:35 $38.25"""

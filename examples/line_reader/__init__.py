"""A small reader of one line of printed ASCII text: its trained model, and the code that made it."""

from pathlib import Path

MODEL_FOLDER = Path(__file__).parent / "model"
SAMPLE_PICTURE = Path(__file__).parent / "line.png"
SAMPLE_TEXT = "Sampan reads 42 Paddle models, fast!"

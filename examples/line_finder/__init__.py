"""A tiny detector of lines of dark print on light paper: its trained model, and the code that made it."""

from pathlib import Path

MODEL_FOLDER = Path(__file__).parent / "model"

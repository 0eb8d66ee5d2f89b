"""Trains the line finder with Paddle on one CPU core, and saves it with Paddle's exporter.

From the repository's root: python -m examples.line_finder.train
"""

import argparse
import time
import warnings
from pathlib import Path
from random import Random

import numpy as np
import paddle
from numpy.typing import NDArray
from paddle import nn

from ..line_reader.train import conv_norm
from . import MODEL_FOLDER, SAMPLE_PICTURE
from .synthetic import SIDE, page, sample_page

BATCH, CROP = 8, 128
TRAINING_SEED, HELD_OUT_SEED = 1, 2


class LineFinder(nn.Layer):
    """Maps [N, 1, H, W] pictures to logits of the same shape."""

    def __init__(self) -> None:
        super().__init__()
        self.near = nn.Sequential(
            *(conv_norm(1, 8, (5, 5), stride=(2, 2)), nn.ReLU()),
            *(conv_norm(8, 16, (3, 3), stride=(2, 2)), nn.ReLU()),
        )
        self.far = nn.Sequential(
            *(conv_norm(16, 32, (3, 3), stride=(2, 2)), nn.ReLU()),
            *(conv_norm(32, 32, (3, 5)), nn.ReLU()),
            *(conv_norm(32, 32, (3, 5)), nn.ReLU()),
            *(conv_norm(32, 64, (3, 3)), nn.PixelShuffle(2)),
        )
        self.head = nn.Sequential(nn.ReLU(), conv_norm(16, 24, (3, 3)), nn.ReLU(), nn.Conv2DTranspose(24, 1, 4, 4))

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        near = self.near(x)
        logits: paddle.Tensor = self.head(near + self.far(near))
        return logits


def train(finder: LineFinder, steps: int) -> None:
    rng = Random(TRAINING_SEED)
    pages = [page(rng) for _ in range(steps // 10)]

    def crop() -> NDArray[np.float32]:
        y, x = (rng.randrange(SIDE - CROP) for _ in range(2))
        return rng.choice(pages)[:, y : y + CROP, x : x + CROP]

    rate = paddle.optimizer.lr.OneCycleLR(1e-2, steps, end_learning_rate=1e-5, phase_pct=0.1)
    optimizer = paddle.optimizer.AdamW(rate, parameters=finder.parameters(), weight_decay=0.02)
    start, losses = time.process_time(), []
    for step in range(1, steps + 1):
        pictures, truths = map(paddle.to_tensor, np.split(np.stack([crop() for _ in range(BATCH)]), 2, axis=1))
        loss = nn.functional.binary_cross_entropy_with_logits(finder(pictures), truths)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        rate.step()
        losses.append(float(loss))
        if step % 250 == 0:
            print(f"step {step}: loss {np.mean(losses[-250:]):.4f}, {time.process_time() - start:.0f} s", flush=True)


def evaluate(finder: LineFinder) -> None:
    rng = Random(HELD_OUT_SEED)
    pages = np.stack([page(rng) for _ in range(16)])
    found, true = finder(paddle.to_tensor(pages[:, :1])).numpy() > 0, pages[:, 1:] > 0.5
    print(f"{len(pages)} held-out pages: intersection over union {(found & true).sum() / (found | true).sum():.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--output", type=Path, default=MODEL_FOLDER, help="the folder to save the model in")
    arguments = parser.parse_args()

    warnings.filterwarnings("ignore", "When training, we now always track")
    paddle.seed(TRAINING_SEED)
    finder = LineFinder()
    train(finder, arguments.steps)
    model = nn.Sequential(finder, nn.Sigmoid())
    model.eval()
    evaluate(finder)

    pictures = paddle.static.InputSpec([None, 1, None, None], "float32", "x")
    paddle.jit.save(model, str(arguments.output / "inference"), input_spec=[pictures])
    (arguments.output / "inference.pdiparams.info").unlink(missing_ok=True)  # only for further training
    sample_page().quantize(8).save(SAMPLE_PICTURE, optimize=True)


if __name__ == "__main__":
    main()

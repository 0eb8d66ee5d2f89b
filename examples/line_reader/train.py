"""Trains the line reader with Paddle on one CPU core, and saves it with Paddle's exporter.

From the repository's root: python -m examples.line_reader.train
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
import paddle
from numpy.typing import NDArray
from paddle import nn
from PIL import Image

from testbed.ocr import edit_distance

from . import MODEL_FOLDER, SAMPLE_PICTURE, SAMPLE_TEXT
from .codec import ALPHABET, BLANK, HEIGHT, decode, prepare, stack
from .synthetic import random_text, render, render_worn

BATCH = 16
FEATURES = 96
TRAINING_SEED, HELD_OUT_SEED = 1, 2

Batch = tuple[NDArray[np.float32], list[str]]


def conv_norm(
    inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1), groups: int = 1
) -> nn.Layer:
    padding = [size // 2 if size % 2 else 0 for size in kernel]
    conv = nn.Conv2D(inputs, outputs, kernel, stride, padding, groups=groups, bias_attr=False)
    return nn.Sequential(conv, nn.BatchNorm2D(outputs))


class Context(nn.Layer):
    """Lets each column see its neighbours: the work an RNN does in larger readers."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Sequential(
            conv_norm(FEATURES, FEATURES, (1, 7), groups=FEATURES),
            conv_norm(FEATURES, FEATURES, (1, 1)),
            nn.Hardswish(),
        )

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        mixed: paddle.Tensor = self.mix(x)
        return x + mixed


class LineReader(nn.Layer):
    """Maps [N, 1, 32, W] pictures to [N, W / 4, classes] logits.

    The 2-D layers are dense because Paddle's CPU backward pass is slow for depthwise ones.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(conv_norm(1, 16, (5, 5), stride=(2, 2)), nn.ReLU()),
            *(conv_norm(16, 32, (3, 3), stride=(2, 1)), nn.ReLU(), nn.MaxPool2D(2)),
            *(conv_norm(32, 64, (3, 3)), nn.ReLU()),
            *(conv_norm(64, FEATURES, (HEIGHT // 8, 1)), nn.Hardswish()),
            *(Context() for _ in range(3)),
        )
        self.classify = nn.Linear(FEATURES, BLANK + 1)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        columns = self.features(x).squeeze(2).transpose([0, 2, 1])
        logits: paddle.Tensor = self.classify(columns)
        return logits


def batches(seed: int, length: int) -> Iterator[Batch]:
    """Endless fresh lines. Those of like width share a batch, so that little work goes on padding."""
    rng = Random(seed)
    while True:
        texts = [random_text(rng, length) for _ in range(4 * BATCH)]
        pool = sorted(((prepare(render_worn(text, rng)), text) for text in texts), key=lambda pair: pair[0].shape[1])
        for start in rng.sample(range(0, len(pool), BATCH), k=4):
            chosen = pool[start : start + BATCH]
            # A line with no tall letters, such as "-- ..", is scaled up to a width that would swamp its batch.
            chosen = [(line, text) for line, text in chosen if line.shape[1] <= HEIGHT * len(text)]
            yield stack([line for line, _ in chosen]), [text for _, text in chosen]


def ctc_loss(logits: paddle.Tensor, texts: list[str]) -> paddle.Tensor:
    lengths = [len(text) for text in texts]
    labels = np.array([[ALPHABET.index(c) for c in text.ljust(max(lengths))] for text in texts], np.int32)
    columns = paddle.full([len(texts)], logits.shape[1], "int64")
    by_column = logits.transpose([1, 0, 2])
    return nn.functional.ctc_loss(by_column, paddle.to_tensor(labels), columns, paddle.to_tensor(lengths), BLANK)


def train(reader: LineReader, steps: int) -> None:
    rate = paddle.optimizer.lr.OneCycleLR(6e-3, steps, end_learning_rate=1e-5, phase_pct=0.1)
    optimizer = paddle.optimizer.AdamW(rate, parameters=reader.parameters(), weight_decay=0.02)
    start, losses = time.monotonic(), []
    for step, (pictures, texts) in enumerate(islice(batches(TRAINING_SEED, length=10), steps), 1):
        loss = ctc_loss(reader(paddle.to_tensor(pictures)), texts)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        rate.step()
        losses.append(float(loss))
        if step % 250 == 0:
            print(f"step {step}: loss {np.mean(losses[-250:]):.4f}, {time.monotonic() - start:.0f} s", flush=True)


def evaluate(reader: LineReader) -> None:
    pairs = [
        (decode(scores), text)
        for pictures, texts in islice(batches(HELD_OUT_SEED, length=24), 128)
        for scores, text in zip(reader(paddle.to_tensor(pictures)).numpy(), texts, strict=True)
    ]
    errors = [edit_distance(read, text) for read, text in pairs]
    characters = sum(len(text) for _, text in pairs)
    print(f"{len(pairs)} held-out lines, {characters} characters")
    print(f"character accuracy {1 - sum(errors) / characters:.2%}, whole lines {errors.count(0) / len(pairs):.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--output", type=Path, default=MODEL_FOLDER, help="the folder to save the model in")
    arguments = parser.parse_args()

    warnings.filterwarnings("ignore", "When training, we now always track")
    paddle.seed(TRAINING_SEED)
    reader = LineReader()
    train(reader, arguments.steps)
    model = nn.Sequential(reader, nn.Softmax())
    model.eval()
    evaluate(reader)

    pictures = paddle.static.InputSpec([None, 1, HEIGHT, None], "float32", "x")
    paddle.jit.save(model, str(arguments.output / "inference"), input_spec=[pictures])
    (arguments.output / "inference.pdiparams.info").unlink(missing_ok=True)  # only for further training
    ink = prepare(render(SAMPLE_TEXT, "DejaVuSerif.ttf", 28))  # cropped, so that `sampan run` can take it as it is
    Image.fromarray(np.rint(255 * (1 - ink)).astype(np.uint8)).save(SAMPLE_PICTURE, optimize=True)


if __name__ == "__main__":
    main()

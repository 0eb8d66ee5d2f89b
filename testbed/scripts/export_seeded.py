"""Exports an untrained network. Usage: export_seeded.py OUTPUT_FOLDER NETWORK [WEIGHTS.npz]

Paddle 3 writes PIR and Paddle 2 a legacy program. They draw different numbers from one seed, so a run without
WEIGHTS.npz saves its own as weights.npz, for the other version to load.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.static import InputSpec
from paddle.vision import models


class Encoder(nn.Layer):
    """A BERT-like encoder: 6 layers, 768 wide, 12 heads."""

    def __init__(self, vocabulary: int = 8000, positions: int = 512, width: int = 768) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(positions, width)
        self.norm = nn.LayerNorm(width)
        layer = nn.TransformerEncoderLayer(width, 12, 4 * width, dropout=0.0, activation="gelu")
        self.layers = nn.TransformerEncoder(layer, 6)

    def forward(self, tokens: paddle.Tensor) -> paddle.Tensor:
        places = paddle.arange(paddle.shape(tokens)[1], dtype="int64")
        states: paddle.Tensor = self.layers(self.norm(self.words(tokens) + self.positions(places)))
        return states


IMAGES = InputSpec([None, 3, 224, 224], "float32", "x")
TOKENS = InputSpec([None, None], "int64", "tokens")
NETWORKS: dict[str, tuple[Callable[[], nn.Layer], InputSpec]] = {
    "resnet50": (models.resnet50, IMAGES),
    "mobilenetv3": (models.mobilenet_v3_large, IMAGES),
    "encoder": (Encoder, TOKENS),
}


def calibrate(network: nn.Layer) -> None:
    """Sets each batch norm's statistics from one batch. With the initial ones, activations vanish or explode."""
    norms = [layer for layer in network.sublayers() if isinstance(layer, nn.BatchNorm2D)]
    for norm in norms:
        norm._momentum = 0.0
    if norms:
        with paddle.no_grad():
            network(paddle.randn([4, *IMAGES.shape[1:]]))


def main(folder: str, name: str, weights: str | None = None) -> None:
    paddle.seed(0)
    build, input_spec = NETWORKS[name]
    network = build()
    if weights is None:
        calibrate(network)
        arrays = {key: value.numpy() for key, value in network.state_dict().items()}
        np.savez(Path(folder, "weights.npz"), allow_pickle=False, **arrays)
    else:
        network.set_state_dict(dict(np.load(weights)))
    network.eval()
    paddle.jit.save(network, str(Path(folder, "inference")), input_spec=[input_spec])


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Sampan in the place of `paddle.inference`: call `install()`, or run `python -m sampan.paddle script.py`."""

from sampan._stand_in import modules
from sampan.paddle import inference
from sampan.paddle.inference import *  # noqa: F403

__all__ = ["inference", "install"]
__all__ += inference.__all__


def install() -> None:
    """From now on, importing `paddle.inference` gives Sampan's, here and in child processes.

    Without Paddle, `import paddle` gives the little that inference programs ask of it. With Paddle, the rest stays
    Paddle's. A second call does nothing.
    """
    modules.install("paddle")

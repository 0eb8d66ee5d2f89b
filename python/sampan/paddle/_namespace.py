"""The `paddle` package that programs see where Paddle is not installed: what inference programs ask of it."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import NoReturn

from sampan._stand_in import switches
from sampan._stand_in.finder import not_covered
from sampan._stand_in.modules import exported_by, populate
from sampan.paddle import inference


def _answer(value: object) -> Callable[..., object]:
    return lambda *arguments, **keywords: value


def _names_only(module: str, *names: str) -> dict[str, object]:
    """Classes for training code to import, subclass and test against. Making one is an error."""

    def class_named(name: str) -> type:
        def refuse(*arguments: object, **keywords: object) -> NoReturn:
            raise NotImplementedError(not_covered(f"{module}.{name}"))

        return type(name, (), {"__module__": module, "__init__": refuse})

    return {name: class_named(name) for name in names}


_DEVICE: dict[str, object] = {
    "get_device": lambda: "gpu:0" if switches.usable_gpus() else "cpu",
    "is_compiled_with_cuda": lambda: switches.usable_gpus() > 0,
    **{f"is_compiled_with_{kind}": _answer(False) for kind in ("rocm", "xpu", "custom_device")},
}

_MODULES: dict[str, dict[str, object]] = {
    "paddle": {
        "__version__": inference.PADDLE_VERSION,
        "is_tensor": _answer(False),  # einops asks this of NumPy arrays once `paddle` is imported
        **dict.fromkeys(("enable_static", "disable_static", "disable_signal_handler"), _answer(None)),
        **_DEVICE,
        **_names_only("paddle", "Tensor"),
    },
    "paddle.inference": exported_by(inference),
    "paddle.device": _DEVICE,
    "paddle.device.cuda": {"device_count": lambda: switches.usable_gpus()},
    "paddle.distributed": {"get_rank": _answer(0), "get_world_size": _answer(1)},
    "paddle.framework": {"use_pir_api": _answer(True)},
    "paddle.io": {
        **{name: type(name, (), {"__module__": "paddle.io"}) for name in ("Dataset", "Sampler")},
        **_names_only("paddle.io", "DataLoader", "BatchSampler", "DistributedBatchSampler"),
    },
    "paddle.nn": {},
    "paddle.nn.functional": {},
    "paddle.utils": {"try_import": lambda module_name, err_msg=None: importlib.import_module(module_name)},
    "paddle.vision": {},
    "paddle.vision.transforms": _names_only("paddle.vision.transforms", "Compose", "ColorJitter"),
}


def fill(module: ModuleType) -> None:
    """Takes the new `paddle`, or the new `paddle.inference` of a real Paddle."""
    populate(module, _MODULES)

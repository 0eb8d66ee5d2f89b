"""The `onnxruntime` package that programs see."""

from functools import reduce
from pathlib import Path
from types import ModuleType

import sampan.onnxruntime
from sampan._stand_in.modules import exported_by, populate
from sampan._stand_in.real import real_engine, real_spec
from sampan.onnxruntime import _errors
from sampan.onnxruntime._options import SessionOptions
from sampan.onnxruntime._process import VERSION


def fill(module: ModuleType) -> None:
    names = exported_by(sampan.onnxruntime)
    del names["install"]
    names["SessionIOBinding"] = names["IOBinding"]
    native = names | _errors.CLASSES | {"get_default_session_options": SessionOptions}
    release = {"__version__": VERSION, "version": VERSION, "package_name": "onnxruntime", "cuda_version": ""}
    tree: dict[str, dict[str, object]] = {
        "onnxruntime": names | release | {"__file__": sampan.onnxruntime.__file__},
        "onnxruntime.capi": {},
        "onnxruntime.capi._pybind_state": native,
        "onnxruntime.capi.onnxruntime_pybind11_state": native,
        "onnxruntime.capi.onnxruntime_inference_collection": names | {"Session": names["InferenceSession"]},
    }
    # The tools of an installed one, such as `onnxruntime.quantization`, are imported from its folder.
    if (spec := real_spec("onnxruntime")) and spec.origin:
        folder = Path(spec.origin).parent
        tree["onnxruntime"] |= {"__file__": spec.origin, "__path__": [str(folder)]}
        tree["onnxruntime.capi"] |= {"__path__": [str(folder / "capi")]}
    populate(module, tree, _real_module)


def _real_module(name: str) -> object:
    return reduce(lambda parent, child: getattr(parent, child, None), name.split(".")[1:], real_engine("onnxruntime"))

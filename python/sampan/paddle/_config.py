"""`paddle.inference.Config`, and the load options that it stands for."""

import copy
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from sampan._sources import PathLike, is_address
from sampan._stand_in.switches import load_as_asked, warn_once
from sampan._text import printable, quote
from sampan.model import Model, as_bytes, load, load_memory
from sampan.paddle._accelerators import AcceleratorSwitches, XpuConfig
from sampan.paddle._enums import PrecisionType
from sampan.paddle._passes import PassBuilder
from sampan.paddle._switches import getter, hint, setter, toggle

# What is said of a setting that asks for something which will not happen.
_UNHONOURED = {
    "profile": "enable_profile() prints nothing; use `sampan bench` or predictor.model.profile()",
    "ir_debug": "switch_ir_debug() writes no files; use `sampan inspect` or predictor.model.text()",
    "saves_model": "enable_save_optim_model() writes no files; Sampan optimises a model as it loads",
    "low_precision_io": "enable_low_precision_io() is ignored; inputs and outputs keep the file's types",
    "onnxruntime": "enable_onnxruntime() is ignored; Sampan runs the model itself",
}

# For Paddle itself, the model and the deleted passes are taken from the settings instead.
_NOT_REPEATED = ("set_model", "set_prog_file", "set_params_file", "set_model_buffer", "delete_pass")


class Config(AcceleratorSwitches):
    """`Config()`, `Config(folder)`, `Config(folder, prefix)`, `Config(program, parameters)` or `Config(other)`."""

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, model: "PathLike | Config | None" = None, params: PathLike | None = None, /) -> None:
        super().__init__()
        self._passes = PassBuilder()
        if isinstance(model, Config):
            vars(self).update(copy.deepcopy(vars(model)))
        elif model is not None:
            self.set_model(model, params)

    def set_model(self, model: PathLike, params: PathLike | None = None, /) -> None:
        path = os.fsdecode(model)
        if params is None:
            place = {"folder": path}
        elif Path(path).is_dir():
            prefix = Path(path, os.fsdecode(params))
            program = next((p for p in (f"{prefix}.json", f"{prefix}.pdmodel") if Path(p).exists()), f"{prefix}.json")
            place = {"program": program, "parameters": f"{prefix}.pdiparams"}
        else:
            place = {"program": path, "parameters": os.fsdecode(params)}
        if "program" in place and not is_address(path) and not Path(place["program"]).exists():
            raise RuntimeError(f"{quote(place['program'])}: the file is missing")
        self._settings |= {"folder": "", "program": "", "parameters": "", "buffers": None} | place

    def set_prog_file(self, path: PathLike) -> None:
        self._settings |= {"program": os.fsdecode(path), "buffers": None}

    def set_params_file(self, path: PathLike) -> None:
        self._settings["parameters"] = os.fsdecode(path)

    def set_model_buffer(self, model: bytes | str, model_size: int, params: bytes | str, params_size: int) -> None:
        self._settings["buffers"] = _head(model, model_size), _head(params, params_size)

    def model_from_memory(self) -> bool:
        return self._settings.get("buffers") is not None

    model_dir, prog_file, params_file = getter("folder", ""), getter("program", ""), getter("parameters", "")

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        """At most the CPUs that the process may use, which is also the default."""
        self._settings["threads"] = threads

    cpu_math_library_num_threads = getter("threads", 1)

    switch_ir_optim, ir_optim = toggle("ir_optim"), getter("ir_optim", True)

    def pass_builder(self) -> PassBuilder:
        return self._passes

    def delete_pass(self, name: str) -> None:
        """Disables the rule of exactly this name, if Sampan has one."""
        self._passes.delete_pass(name)

    def enable_custom_passes(self, passes: Iterable[str] = (), custom_pass_only: bool = False) -> None:
        self._passes.set_passes([*passes] if custom_pass_only else [*self._passes.all_passes(), *passes])

    def switch_ir_debug(self, x: bool = True, passes: Iterable[str] = ()) -> None:
        self._settings["ir_debug"] = bool(x)

    def set_bfloat16_op(self, op_types: Iterable[str]) -> None:
        self._settings["bfloat16_op_types"] = sorted(op_types)

    enable_mkldnn = enable_onednn = setter("onednn", True)
    disable_mkldnn = disable_onednn = setter("onednn", False)
    mkldnn_enabled = onednn_enabled = getter("onednn", True)
    enable_mkldnn_bfloat16 = enable_onednn_bfloat16 = setter("bfloat16", True)
    enable_mkldnn_int8 = enable_onednn_int8 = setter("int8", True)  # a quantized file needs no switch
    mkldnn_int8_enabled = onednn_int8_enabled = getter("int8")
    set_mkldnn_cache_capacity = set_onednn_cache_capacity = set_mkldnn_op = set_onednn_op = hint
    disable_mkldnn_fc_passes = disable_onednn_fc_passes = hint

    enable_new_ir, new_ir_enabled = toggle("new_ir"), getter("new_ir")
    switch_use_feed_fetch_ops, use_feed_fetch_ops_enabled = toggle("feed_fetch"), getter("feed_fetch")
    switch_specify_input_names, specify_input_name = toggle("input_names"), getter("input_names")
    disable_glog_info, glog_info_disabled = setter("quiet", True), getter("quiet")
    enable_memory_optim = enable_new_executor = set_optimization_level = hint
    set_optim_cache_dir = use_optimized_model = hint

    enable_profile = setter("profile", True)
    enable_low_precision_io = toggle("low_precision_io")

    def enable_save_optim_model(self, save_optimized_model: bool = False) -> None:
        self._settings["saves_model"] = bool(save_optimized_model)

    def summary(self) -> str:
        """The model's place and the settings that were made, one to a line."""
        shown = {key: "in memory" if key == "buffers" and value else value for key, value in self._settings.items()}
        shown["deleted_passes"] = self._passes._deleted()
        lines = (f"{key}: {value}" for key, value in shown.items() if value not in (None, "", []))
        return "".join(f"{printable(line)}\n" for line in lines)

    def _load(self) -> Model:
        for key, message in _UNHONOURED.items():
            if self._settings.get(key):
                warn_once(message)
        model, _ = load_as_asked(
            self._loader(),
            threads=self._settings.get("threads", 0),
            optimize=self.ir_optim(),
            deleted_passes=self._passes._deleted(),
            onednn=self.onednn_enabled(),
            bfloat16=self._settings.get("bfloat16", False),
            bfloat16_op_types=self._settings.get("bfloat16_op_types", []),
            **self._accelerators(),
        )
        return model

    def _loader(self) -> Callable[..., Model]:
        if self.model_from_memory():
            return partial(load_memory, *self._settings["buffers"])
        if self.prog_file():
            return partial(load, self.prog_file(), parameters=self.params_file() or None)
        if self.model_dir():
            return partial(load, self.model_dir())
        raise ValueError("the Config names no model: call set_model first")

    def _as_real(self, real: Any) -> Any:
        """A Config of the real `paddle.inference` that has had the same calls."""

        def converted(value: Any) -> Any:
            if isinstance(value, XpuConfig):
                config = real.XpuConfig()
                for name, setting in vars(value).items():
                    setattr(config, name, setting)
                return config
            return getattr(real.PrecisionType, value.name) if isinstance(value, PrecisionType) else value

        theirs = real.Config()
        if self.model_from_memory():
            program, parameters = self._settings["buffers"]
            theirs.set_model_buffer(program, len(program), parameters, len(parameters))
        else:
            theirs.set_model(*(self.prog_file(), self.params_file()) if self.prog_file() else (self.model_dir(),))
        for name, arguments, keywords in self._calls:
            if name not in _NOT_REPEATED:
                getattr(theirs, name)(*map(converted, arguments), **{k: converted(v) for k, v in keywords.items()})
        for name in self._passes._deleted():
            theirs.delete_pass(name)
        return theirs


def _head(buffer: bytes | str, size: int) -> bytes:
    data = buffer.encode() if isinstance(buffer, str) else as_bytes(buffer)
    if not 0 <= size <= len(data):
        raise ValueError(f"the buffer has {len(data)} bytes, but its size is given as {size}")
    return data[:size]

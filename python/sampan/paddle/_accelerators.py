"""The switches of `Config` that ask for hardware or for another engine."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from sampan.paddle._enums import PrecisionType
from sampan.paddle._switches import Switches, getter, hint, setter

Shapes = Mapping[str, Sequence[int]]

# By the setting that asks for each.
_ABSENT_HARDWARE = {"tensorrt": "TensorRT", "xpu": "XPU", "ipu": "IPU", "custom_device": "a custom device"}


class XpuConfig(SimpleNamespace):
    """Takes any attribute."""


class InternalUtils:
    disable_tensorrt_half_ops = set_transformer_maskid = set_transformer_posid = staticmethod(hint)


class AcceleratorSwitches(Switches):
    """The getters tell what was asked for. Whether it can be had is found out in `create_predictor`."""

    def enable_use_gpu(
        self, memory_pool_init_size_mb: int, device_id: int = 0, precision_mode: PrecisionType = PrecisionType.Float32
    ) -> None:
        self._settings |= {
            "gpu": True,
            "gpu_pool": memory_pool_init_size_mb,
            "gpu_id": device_id,
            "gpu_precision": PrecisionType(precision_mode),
        }

    disable_gpu = setter("gpu", False)
    use_gpu = getter("gpu")
    gpu_device_id = getter("gpu_id", 0)
    memory_pool_init_size_mb = getter("gpu_pool", 100)
    exp_disable_mixed_precision_ops = exp_enable_mixed_precision_ops = hint
    exp_enable_use_cutlass = exp_sparse_conv_using_buffer = enable_cinn = hint

    def fraction_of_gpu_memory_for_pool(self) -> float:
        return 0.0

    def enable_tensorrt_engine(
        self,
        workspace_size: int = 1 << 30,
        max_batch_size: int = 1,
        min_subgraph_size: int = 3,
        precision_mode: PrecisionType = PrecisionType.Float32,
        use_static: bool = False,
        use_calib_mode: bool = True,
        use_cuda_graph: bool = False,
    ) -> None:
        self._settings |= {"tensorrt": True, "tensorrt_precision": PrecisionType(precision_mode)}

    def set_trt_dynamic_shape_info(
        self,
        min_input_shape: Shapes | None = None,
        max_input_shape: Shapes | None = None,
        optim_input_shape: Shapes | None = None,
        disable_trt_plugin_fp16: bool = False,
    ) -> None:
        self._settings["tensorrt_shapes"] = bool(min_input_shape)

    def collect_shape_range_info(self, path: str) -> None:
        """Writes no file: Sampan takes any shape without one."""
        self._settings |= {"collects_shapes": True, "shapes_path": path}

    def enable_tuned_tensorrt_dynamic_shape(
        self, shape_range_info_path: str = "", allow_build_at_runtime: bool = True
    ) -> None:
        self._settings |= {"tuned": True, "shapes_path": shape_range_info_path, "builds_late": allow_build_at_runtime}

    def set_tensorrt_optimization_level(self, level: int) -> None:
        self._settings["tensorrt_level"] = level

    tensorrt_engine_enabled = getter("tensorrt")
    tensorrt_precision_mode = getter("tensorrt_precision", PrecisionType.Float32)
    tensorrt_dynamic_shape_enabled = getter("tensorrt_shapes")
    tensorrt_optimization_level = getter("tensorrt_level", 3)
    shape_range_info_collected = getter("collects_shapes")
    shape_range_info_path = getter("shapes_path", "")
    tuned_tensorrt_dynamic_shape = getter("tuned")
    trt_allow_build_at_runtime = getter("builds_late")
    enable_tensorrt_dla, tensorrt_dla_enabled = setter("dla", True), getter("dla")
    enable_tensorrt_inspector, tensorrt_inspector_enabled = setter("inspector", True), getter("inspector")
    enable_tensorrt_varseqlen, tensorrt_varseqlen_enabled = setter("varseqlen", True), getter("varseqlen")
    enable_tensorrt_explicit_quantization = setter("explicit_quantization", True)
    tensorrt_explicit_quantization_enabled = getter("explicit_quantization")
    enable_tensorrt_memory_optim = mark_trt_engine_outputs = exp_specify_tensorrt_subgraph_precision = hint
    exp_disable_tensorrt_ops = exp_disable_tensorrt_subgraph = exp_disable_tensorrt_dynamic_shape_ops = hint

    def set_xpu_device_id(self, device_id: int = 0) -> None:
        self._settings["xpu_id"] = device_id

    def set_xpu_config(self, config: XpuConfig) -> None:
        self._settings["xpu_config"] = config

    def xpu_config(self) -> XpuConfig:
        config: XpuConfig = self._settings.setdefault("xpu_config", XpuConfig())
        return config

    enable_xpu, use_xpu, xpu_device_id = setter("xpu", True), getter("xpu"), getter("xpu_id", 0)
    enable_ipu = setter("ipu", True)
    set_ipu_config = set_ipu_custom_info = load_ipu_config = hint
    enable_custom_device = setter("custom_device", True)

    enable_openvino_engine, openvino_engine_enabled = setter("openvino", True), getter("openvino")
    enable_onnxruntime, disable_onnxruntime = setter("onnxruntime", True), setter("onnxruntime", False)
    onnxruntime_enabled = getter("onnxruntime")
    enable_ort_optimization = hint

    def _accelerators(self) -> dict[str, Any]:
        """As fields of the native `Switches`."""
        return {
            "gpu": self.use_gpu(),
            "gpu_id": self.gpu_device_id(),
            "gpu_precision": int(self._settings.get("gpu_precision", PrecisionType.Float32)),
            "tensorrt_precision": int(self.tensorrt_precision_mode()),
            "openvino": self.openvino_engine_enabled(),
            "absent_hardware": [name for key, name in _ABSENT_HARDWARE.items() if self._settings.get(key)],
        }

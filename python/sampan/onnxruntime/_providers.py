"""Execution providers: which there are, and which of them a session asks for."""

from collections.abc import Mapping, Sequence
from typing import Any

from sampan._stand_in import switches

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

ProviderOptions = Mapping[str, Any]
Providers = Sequence[str | tuple[str, ProviderOptions]]
Choice = dict[str, dict[str, str]]  # the options of each provider, the best first

_KNOWN = "Tensorrt CUDA MIGraphX OpenVINO Dnnl VitisAI QNN Nnapi VSINPU Js CoreML Dml Rknpu WebNN WebGpu Xnnpack CANN"


def get_all_providers() -> list[str]:
    return [f"{name}ExecutionProvider" for name in (*_KNOWN.split(), "Azure", "CPU")]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if switches.usable_gpus() else [CPU]


def get_device() -> str:
    return "GPU" if switches.usable_gpus() else "CPU"


def chosen(providers: Providers | None, options: Sequence[ProviderOptions] | None) -> Choice:
    """Both of the ways to list providers, as one."""
    if providers is None:
        return {}
    if not isinstance(providers, Sequence):
        raise ValueError(f"providers must be a list, not {type(providers).__name__}")
    listed: Sequence[Any] = [providers] if isinstance(providers, str) else providers
    pairs: list[object]
    if options is None:
        pairs = [(entry, {}) if isinstance(entry, str) else entry for entry in listed]
    elif len(options) == len(listed):
        pairs = list(zip(listed, options, strict=True))
    else:
        raise ValueError(f"there are {len(listed)} providers, but provider_options for {len(options)}")
    choice: Choice = {}
    for pair in pairs:
        match pair:
            case (str(name), Mapping() as settings):
                choice.setdefault(name, {str(key): str(value) for key, value in settings.items()})
            case _:
                raise ValueError(f"a provider must be a name, with a dict of options or without, not {pair!r}")
    return choice


def wanted_gpu(choice: Choice) -> int | None:
    """The GPU's number, if the CUDA provider comes before the CPU's."""
    for name, options in choice.items():
        if name == CUDA:
            return int(options.get("device_id", 0))
        if name == CPU:
            break
        if name != "AzureExecutionProvider":  # which every build lists, and which runs no ordinary op
            switches.warn_once(f"{name} is not supported; the model runs on the next provider")
    return None

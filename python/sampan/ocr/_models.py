"""Finding a reader's models, and the settings in their inference.yml."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from sampan import _core
from sampan._sources import PathLike, is_address
from sampan.errors import InputError, ModelError

SIZES = ("tiny", "small", "medium")
"""Of the official PP-OCRv6 models."""

Keys = PathLike | Sequence[str]

_SETTINGS = "inference.yml"
_METHODS = _DET, _REC, _TABLE = "DBPostProcess", "CTCLabelDecode", "TableLabelDecode"


def find_model(given: PathLike | None, stage: str, size: str) -> Path:
    """The path itself, or that of the fetched copy of an hf:// address, or by default of the official model."""
    if given is not None and not is_address(os.fsdecode(given)):
        return Path(os.fsdecode(given))
    from sampan import hub

    if given is not None:
        return hub.fetch_model(os.fsdecode(given), beside=[_SETTINGS])
    repository = f"PaddlePaddle/PP-OCRv6_{size}_{stage}_onnx"
    if cached := hub.cached_model(repository, "inference.onnx", beside=[_SETTINGS]):
        return cached
    try:
        return hub.fetch_model(f"hf://{repository}", beside=[_SETTINGS])
    except ModelError as error:
        advice = f"set HF_ENDPOINT to a mirror, or copy that repository's files into a folder and give it as {stage}"
        raise ModelError(f"{error}; {advice}") from error


def configure_detector(options: _core.DetectorOptions, model: Path) -> None:
    with _settings(model, _DET, options.input) as settings:
        for name in ("thresh", "box_thresh", "unclip_ratio"):
            if name in settings.after:
                setattr(options, name, float(settings.after[name].value))


def configure_recognizer(options: _core.RecognizerOptions, model: Path, keys: Keys | None) -> None:
    with _settings(model, _REC, options.input) as settings:
        if shape := settings.before.get("RecResizeImg", {}).get("image_shape"):
            options.height = _items(shape, int)[1]
        if keys is None and "character_dict" in settings.after:
            options.alphabet = _items(settings.after["character_dict"], str)
    if isinstance(keys, str | os.PathLike):
        from sampan import hub

        options.keys = hub.fetch_file(os.fsdecode(keys)) if is_address(os.fsdecode(keys)) else Path(keys)
    elif isinstance(keys, Sequence) and keys and all(isinstance(key, str) for key in keys):
        options.alphabet = list(keys)
    elif keys is not None:
        raise InputError("keys must be a file with one character on each line, or a list of characters")


def configure_table(options: _core.TableOptions, model: Path) -> None:
    options.model = model
    with _settings(model, _TABLE, options.input) as settings:
        if side := settings.before.get("ResizeTableImage", {}).get("max_len"):
            options.side = int(side.value)
        if "character_dict" in settings.after:
            options.tokens = _items(settings.after["character_dict"], str)


def configure_layout(options: _core.LayoutOptions, model: Path) -> None:
    """PaddleDetection writes these files, in a form of its own."""
    options.model = model
    with _reading_settings(model) as root:
        sections = _fields(root)
        steps = {step["type"].value: step for step in map(_fields, _nodes(sections.get("Preprocess")))}
        options.labels = _items(sections["label_list"], str) if "label_list" in sections else []
        if "draw_threshold" in sections:
            options.threshold = float(sections["draw_threshold"].value)
        if "Resize" in steps:
            options.height, options.width = _items(steps["Resize"]["target_size"], int)
        if step := steps.get("NormalizeImage"):
            is_off = {name: str(node.value).lower() in ("false", "none") for name, node in step.items()}
            unit = 255 if is_off.get("is_scale") else 1
            mean, deviation = (
                ([0], [1]) if is_off.get("norm_type") else (_items(step[n], float) for n in ("mean", "std"))
            )
            options.input.mean = [number / unit for number in mean]
            options.input.deviation = [number / unit for number in deviation]
            options.input.bgr = False


def settings_file(model: Path) -> Path:
    return (model if model.is_dir() else model.parent) / _SETTINGS


class _Untyped(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """Does not look for the type of each node, of which an alphabet has thousands."""

    def resolve(self, kind: object = None, value: object = None, implicit: object = None) -> None:
        pass

    descend_resolver = ascend_resolver = resolve


class _Settings:
    """YAML's nodes are read as they are: that is several times quicker for an alphabet, and leaves "1" and "~" text."""

    def __init__(self, root: Any) -> None:
        sections = _fields(root)
        steps = _fields(sections.get("PreProcess")).get("transform_ops")
        self.before = {name: _fields(step) for node in _nodes(steps) for name, step in _fields(node).items()}
        self.after = _fields(sections.get("PostProcess"))


@contextmanager
def _reading_settings(model: Path) -> Iterator[Any]:
    """The root of the model's file, or None. Blames the file for any value that the block cannot use."""
    path = settings_file(model)
    try:
        yield yaml.compose(path.read_bytes(), _Untyped) if path.exists() else None
    except (OSError, yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise ModelError(f'"{path}" cannot be used: {cause}') from None


@contextmanager
def _settings(model: Path, method: str, normalization: _core.Normalization) -> Iterator[_Settings]:
    """Sets what all of PaddleOCR's models have."""
    with _reading_settings(model) as root:
        settings = _Settings(root)
        stated = settings.after["name"].value.removeprefix("Distillation") if "name" in settings.after else method
        if stated not in _METHODS:
            raise ValueError(f"its PostProcess is {stated}, but only {', '.join(_METHODS)} are known")
        if stated != method:  # another model's, in the same folder
            settings = _Settings(None)
        if mode := settings.before.get("DecodeImage", {}).get("img_mode"):
            normalization.bgr = {"BGR": True, "RGB": False, "GRAY": False}[mode.value]
        if step := settings.before.get("NormalizeImage"):
            _normalize(normalization, step)
        yield settings


def _normalize(normalization: _core.Normalization, step: dict[str, Any]) -> None:
    """Paddle computes (pixel * scale - mean) / std, with a scale such as "1./255."."""
    above, _, below = (step["scale"].value if "scale" in step else "1/255").partition("/")
    unit = 255 * float(above) / float(below or 1)
    normalization.mean = [mean / unit for mean in _items(step["mean"], float)]
    normalization.deviation = [deviation / unit for deviation in _items(step["std"], float)]


def _fields(node: Any) -> dict[str, Any]:
    return {key.value: value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _nodes(node: Any) -> list[Any]:
    if node is not None and not isinstance(node, yaml.SequenceNode):
        raise ValueError(f"a list is needed on line {node.start_mark.line + 1}")
    return [] if node is None else list(node.value)


def _items(node: Any, convert: Callable[[str], Any]) -> list[Any]:
    if not all(isinstance(item, yaml.ScalarNode) for item in _nodes(node)):
        raise ValueError(f"a list of plain values is needed on line {node.start_mark.line + 1}")
    return [convert(item.value) for item in node.value]

"""Where a model came from, kept so that it can be pickled.

A pickle holds the bytes of the model's files, because the process that reads it may not have those files.
"""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from sampan import _core
from sampan.errors import ModelError

if TYPE_CHECKING:
    from pathlib import Path  # importing it would make `import sampan` a third slower

PathLike = str | os.PathLike[str]


class Memory(NamedTuple):
    program: bytes
    parameters: bytes = b""

    def load(self, options: _core.LoadOptions) -> _core.Model:
        return _core.Model.load_memory(self.program, self.parameters, options)

    def contents(self) -> "Memory | Folder":
        return self


class Folder(NamedTuple):
    """A model that the loader can only read from a folder, such as ONNX with external data. Its program is first."""

    files: Mapping[str, bytes]

    def load(self, options: _core.LoadOptions) -> _core.Model:
        import tempfile
        from pathlib import Path

        with tempfile.TemporaryDirectory(prefix="sampan-") as folder:
            paths = [Path(folder, name) for name in self.files]
            for path, data in zip(paths, self.files.values(), strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            return _core.Model.load(str(paths[0]), options)

    def contents(self) -> "Memory | Folder":
        return self


class Calibrated(NamedTuple):
    """A float model and the text of its int8 calibration."""

    model: "Files | Memory | Folder"
    calibration: bytes

    def load(self, options: _core.LoadOptions) -> _core.Model:
        import tempfile
        from pathlib import Path

        with tempfile.TemporaryDirectory(prefix="sampan-") as folder:
            options.calibration = Path(folder, "int8.json")
            options.calibration.write_bytes(self.calibration)
            return self.model.contents().load(options)

    def contents(self) -> "Contents":
        return Calibrated(self.model.contents(), self.calibration)


Contents = Memory | Folder | Calibrated


class Files:
    """The files that a model was read from, the program first, and how they looked then."""

    def __init__(self, paths: list["Path"], is_pair: bool) -> None:
        self._stamps = {path.absolute(): _stamp(path) for path in paths}
        self._is_pair = is_pair

    def contents(self) -> Memory | Folder:
        program, *others = self._stamps
        if self._is_pair or others in ([], [program.with_suffix(".pdiparams")]):
            return Memory(*map(self._read, self._stamps))
        return Folder({str(path.relative_to(program.parent)): self._read(path) for path in self._stamps})

    def _read(self, path: "Path") -> bytes:
        try:
            data = path.read_bytes()
        except OSError as error:
            fault = f"cannot be read any more ({error.strerror})"
        else:
            if _stamp(path) == self._stamps[path]:
                return data
            fault = "has changed since the model was loaded"
        raise ModelError(f'cannot pickle the model: "{path}" {fault}; a model from load_memory needs no files')


Source = Files | Contents


def is_address(path: str) -> bool:
    return path.startswith("hf:/")  # pathlib leaves one slash of the two


def local_paths(path: PathLike, parameters: PathLike | None, is_int8: bool = False) -> tuple[str, str | None]:
    """The paths themselves, or those of the fetched copies of hf:// addresses."""
    program, weights = os.fsdecode(path), None if parameters is None else os.fsdecode(parameters)
    if not is_address(program) and not is_address(weights or ""):
        return program, weights
    from sampan import hub

    if weights is None:
        return str(hub.fetch_model(program, with_calibration=is_int8)), None
    program, weights = (str(hub.fetch_file(name)) if is_address(name) else name for name in (program, weights))
    return program, weights


def load_files(path: PathLike, parameters: PathLike | None, options: _core.LoadOptions) -> tuple[_core.Model, Source]:
    program, weights = local_paths(path, parameters, is_int8=options.precision == "int8")
    load = _core.Model.load if weights is None else lambda file, chosen: _core.Model.load_files(file, weights, chosen)
    try:
        native, opened = _core.files_opened_by(lambda: load(program, options))
    except ModelError as error:
        owner, _, name = program.partition("/")
        if owner and name and "/" not in name and not os.path.lexists(owner):
            raise ModelError(f'{error}; for a model on the Hugging Face Hub, write "hf://{program}"') from None
        raise
    if options.precision == "int8" and (options.calibration.name or opened[-1].name.endswith(".int8.json")):
        return native, Calibrated(Files(opened[:-1], is_pair=bool(weights)), opened[-1].read_bytes())
    return native, Files(opened, is_pair=bool(weights))


def load_contents(contents: Contents, options: _core.LoadOptions) -> tuple[_core.Model, Source]:
    native = contents.load(options)
    if options.calibration.name and not isinstance(contents, Calibrated):
        return native, Calibrated(contents, options.calibration.read_bytes())
    return native, contents


def _stamp(path: "Path") -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns

"""Models on the Hugging Face Hub, addressed as `hf://owner/name[@revision][/path]`.

huggingface_hub does the fetching, so its cache, token, endpoint and offline settings apply.
"""

import json
import mmap
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from sampan.errors import ModelError

_REVISION = r"refs/pr/\d+|refs/convert/[^/]+|[^/]+"
_ADDRESS = re.compile(rf"hf://?(?P<repository>[^/@]+/[^/@]+)(?:@(?P<revision>{_REVISION}))?(?:/(?P<path>.*))?")
_OLD_PROGRAMS = ("__model__", "model")
_OLD_PARAMETERS = ("__params__", "params", "weights")
_USUAL_STEMS = ("inference", *_OLD_PROGRAMS)
# A StringStringEntryProto with the key "location", up to its value, whose length takes one byte or two.
_ONNX_LOCATION = re.compile(rb"\n\x08location\x12([\x80-\xff]?)([\x00-\x7f])")


def fetch_model(address: str, *, with_calibration: bool = False, beside: Iterable[str] = ()) -> Path:
    """Fetch the program that a repository, folder, file or prefix stands for, and its weights. Returns the program.

    `with_calibration` adds the int8 calibration, if one lies beside it, and `beside` names other such files.
    """
    repository = _Repository(address)
    program = _choose_program(repository)
    local = repository.fetch(program)
    legacy = program.with_suffix(".pdmodel")
    if program.suffix == ".json" and legacy in repository.files and b'"base_code"' not in local.read_bytes():
        program, local = legacy, repository.fetch(legacy)  # the JSON file holds settings
    for file in _weight_files(program, local, repository.files):
        repository.fetch(file)
    for name in [*beside, *[f"{program.name}.int8.json"] * with_calibration]:
        if (file := program.with_name(name)) in repository.files:
            repository.fetch(file)
    return local


def fetch_file(address: str) -> Path:
    """Fetch one file, such as a model's dictionary."""
    repository = _Repository(address)
    if repository.path not in repository.files:
        raise repository.error("there is no such file")
    return repository.fetch(repository.path)


def cached_model(repository: str, file: str, *, beside: Iterable[str] = ()) -> Path | None:
    """The cache's copy of a file, if the others lie beside it. The Hub is not asked whether there is a newer one."""
    try:
        from huggingface_hub import try_to_load_from_cache
    except ImportError:
        return None
    held = try_to_load_from_cache(repository, file)
    is_whole = isinstance(held, str) and all(Path(held).with_name(name).exists() for name in beside)
    return Path(str(held)) if is_whole else None


class _Repository:
    """One revision's files: the Hub's, or the cache's if the Hub cannot be reached."""

    def __init__(self, address: str) -> None:
        self._address = address
        self.unreachable = ""
        parts = _ADDRESS.fullmatch(address)
        if parts is None:
            raise self.error("an address is hf://owner/name, then optionally @revision and /path")
        self._name, self._revision = parts["repository"], unquote(parts["revision"] or "main")
        self.path = PurePosixPath(parts["path"] or "")
        try:
            import huggingface_hub.constants
        except ImportError:
            raise self.error('fetching needs huggingface_hub: pip install "sampan[hub]"') from None
        self._hub = huggingface_hub
        self.files = {PurePosixPath(name) for name in self._list()}

    def fetch(self, file: PurePosixPath) -> Path:
        with self._blaming(f"cannot fetch {str(file)!r}"):
            offline = bool(self.unreachable)
            local = Path(
                self._hub.hf_hub_download(self._name, str(file), revision=self._revision, local_files_only=offline)
            )
        self._revision = local.parents[len(file.parts) - 1].name  # later files come from the same commit
        return local

    def error(self, fault: str) -> ModelError:
        where = f" (only the cache was searched: {self.unreachable})" if self.unreachable else ""
        return ModelError(f'"{self._address}": {fault}{where}')

    def _list(self) -> list[str]:
        try:
            timeout = self._hub.constants.HF_HUB_ETAG_TIMEOUT
            info = self._hub.HfApi().model_info(self._name, revision=self._revision, timeout=timeout)
        except Exception as error:  # the HTTP library's errors have no fixed base class
            self.unreachable = _explain(error)
            return self._list_cache(error)
        return [sibling.rfilename for sibling in info.siblings or []]

    def _list_cache(self, cause: Exception) -> list[str]:
        try:
            folder = Path(
                self._hub.snapshot_download(
                    self._name, revision=self._revision, local_files_only=True, ignore_patterns="*"
                )
            )
        except (OSError, ValueError):
            raise ModelError(f'"{self._address}" is not in the cache, and {self.unreachable}') from cause
        return [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]

    @contextmanager
    def _blaming(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self.error(f"{action}: {_explain(error)}") from error


def _explain(error: Exception) -> str:
    from huggingface_hub import constants, errors

    reasons: dict[type[Exception], str] = {
        errors.OfflineModeIsEnabled: "HF_HUB_OFFLINE is set",
        errors.HFValidationError: "that is no valid name for a repository",
        errors.GatedRepoError: "the repository is gated: accept its terms on the Hub, and set HF_TOKEN",
        errors.RevisionNotFoundError: "the repository has no such revision",
        errors.RepositoryNotFoundError: "the Hub has no such repository, or it is private and needs HF_TOKEN",
    }
    for kind, reason in reasons.items():
        if isinstance(error, kind):
            return reason
    if isinstance(error, errors.HfHubHTTPError):
        return f"{constants.ENDPOINT} answered with HTTP status {error.response.status_code}"
    detail = str(error).strip().partition("\n")[0] or type(error).__name__
    return f"the request to {constants.ENDPOINT} failed: {detail}"


def _choose_program(repository: _Repository) -> PurePosixPath:
    path, files = repository.path, repository.files
    if path in files and path.suffix != ".pdiparams":
        return path
    prefix = path.with_suffix("") if path.suffix == ".pdiparams" else path
    for suffix in (".json", ".pdmodel", ".onnx"):
        if (program := PurePosixPath(f"{prefix}{suffix}")) in files and _is_program(program, files):
            return program

    programs = sorted(file for file in files if path in file.parents and _is_program(file, files))
    programs = [file for file in programs if file.suffix != ".pdmodel" or file.with_suffix(".json") not in programs]
    if not programs:
        raise repository.error("no Paddle program (NAME.json, NAME.pdmodel or __model__) and no NAME.onnx is there")

    def rank(file: PurePosixPath) -> tuple[int, bool, bool]:
        return len(file.parts), file.suffix == ".onnx", file.stem not in _USUAL_STEMS

    best = min(programs, key=rank)
    # The cache may hold one variant of a model and lack the one that the Hub's listing would lead to.
    is_guess = repository.unreachable and best.stem not in _USUAL_STEMS
    if is_guess or sum(rank(file) == rank(best) for file in programs) > 1:
        raise repository.error(f"add the path of one model: {', '.join(repr(str(file)) for file in programs)}")
    return best


def _is_program(file: PurePosixPath, files: set[PurePosixPath]) -> bool:
    if file.name.startswith("."):
        return False
    if file.suffix == ".json":
        return file.stem in ("inference", "__model__") or file.with_suffix(".pdiparams") in files
    return file.suffix in (".pdmodel", ".onnx") or file.name in _OLD_PROGRAMS


def _weight_files(program: PurePosixPath, local: Path, files: set[PurePosixPath]) -> list[PurePosixPath]:
    if program.suffix == ".onnx":
        return sorted(files & {program.parent / name for name in _external_data(local)})
    if (usual := program.with_suffix(".pdiparams")) in files:
        return [usual]
    if program.stem not in _OLD_PROGRAMS:
        return []
    # Older layouts have a combined file under one of three names, or a file for each parameter.
    text = local.read_bytes()

    def is_needed(name: str) -> bool:
        return name in _OLD_PARAMETERS or name.encode() in text or json.dumps(name).encode() in text

    beside = {str(file.relative_to(program.parent)): file for file in files if program.parent in file.parents}
    return [file for name, file in sorted(beside.items()) if is_needed(name)]


def _external_data(onnx: Path) -> Iterator[str]:
    """Searches instead of parsing: a false hit names no file of the repository."""
    if onnx.stat().st_size == 0:
        return
    with onnx.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start, low, high in [(hit.end(), hit[1], hit[2][0]) for hit in _ONNX_LOCATION.finditer(data)]:
            length = high << 7 | low[0] & 0x7F if low else high
            yield data[start : start + length].decode(errors="replace")

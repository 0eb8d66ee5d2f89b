"""A folder of outputs: what each is called, and which are finished."""

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would name a link after its target)


def output_names(inputs: Sequence[str], files: Sequence[Path]) -> dict[Path, Path]:
    """Each file's path from the deepest folder that holds all the inputs. Its suffix stays, so no two are alike."""
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in map(_absolute, inputs)])
    return {file: _absolute(file).relative_to(root) for file in files}


def stamp(file: Path) -> list[int] | None:
    """What changes when a file does."""
    with suppress(OSError):
        status = file.stat()
        return [status.st_size, status.st_mtime_ns]
    return None


class Journal:
    """A hidden file in the folder, with a line for each finished output: from what, and with which settings."""

    def __init__(self, folder: Path, suffix: str, settings: object) -> None:
        self._folder, self._suffix = folder, suffix
        self._path = folder / ".sampan-ocr"
        self._settings = crc32(json.dumps(settings).encode())
        self._stamps: dict[Path, list[int] | None] = {}
        self._entries: dict[str, tuple[str, object]] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, TypeError):  # a job may have been killed while it wrote
                output, source, state = json.loads(line)
                self._entries[str(output)] = str(source), state

    def output(self, name: Path) -> Path:
        return self._folder / self._key(name)

    def claim(self, names: Mapping[Path, Path]) -> dict[Path, Path]:
        """Adds a number to a name under which an earlier job wrote another file's text."""
        claimed, owners = (
            {},
            {key: source for key, (source, _) in self._entries.items() if (self._folder / key).exists()},
        )
        for file, name in names.items():
            source = str(_absolute(file))
            choices = itertools.chain([name], (Path(f"{name}-{number}") for number in itertools.count(2)))
            claimed[file] = next(choice for choice in choices if owners.setdefault(self._key(choice), source) == source)
            self._stamps[file] = stamp(file)  # from before it is read, in case it changes meanwhile
        return claimed

    def is_finished(self, file: Path, name: Path) -> bool:
        return self._entries.get(self._key(name)) == self._entry(file, name)

    def finish(self, file: Path, name: Path) -> None:
        with self._path.open("a", encoding="ascii") as journal:
            journal.write("\n" + json.dumps([self._key(name), *self._entry(file, name)]))

    def _key(self, name: Path) -> str:
        return f"{name}{self._suffix}"

    def _entry(self, file: Path, name: Path) -> tuple[str, object]:
        return str(_absolute(file)), [self._stamps[file], self._settings, self.output(name).exists()]

"""The folder that keeps whatever is slow to fetch or to build."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path


class UnavailableError(Exception):
    """Something could not be fetched or built on this machine."""


def cache_root() -> Path:
    return Path(os.environ.get("SAMPAN_CACHE") or "~/.cache/sampan").expanduser().resolve()


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The cache's folder `name`, which `build` fills on first use. It appears whole or not at all."""
    folder = cache_root() / name
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        draft = Path(scratch) / folder.name
        draft.mkdir()
        build(draft)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process built it first
                raise
    return folder


def run_step(purpose: str, *command: str | Path) -> None:
    """Runs a build step quietly. If it fails, the error's first line says what for, and the rest is its output."""
    try:
        step = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    except OSError as error:
        raise UnavailableError(f"could not {purpose}: {error}") from error
    if step.returncode != 0:
        output = step.stdout.strip() or f"exit status {step.returncode}"
        raise UnavailableError(f"could not {purpose}: {output.splitlines()[-1]}\n{output}")

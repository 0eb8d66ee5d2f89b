"""Handing the switch down to child processes, through the environment."""

import os
from pathlib import Path

_STARTUP = str(Path(__file__).with_name("startup"))


def bequeath(package: str) -> None:
    """Each Python that is started from now on runs startup/sitecustomize.py, and so do its own children."""
    _put_first("SAMPAN_STANDS_IN_FOR", package, " ")
    _put_first("PYTHONPATH", _STARTUP, os.pathsep)


def _put_first(variable: str, entry: str, separator: str) -> None:
    earlier = os.environ[variable].split(separator) if os.environ.get(variable) else []
    os.environ[variable] = separator.join([entry, *(other for other in earlier if other != entry)])

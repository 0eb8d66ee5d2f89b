"""The .pth file that adds our finder to every process of a Python installation."""

import os
import site
import sysconfig
from pathlib import Path

from sampan._files import write_file
from sampan._stand_in import finder


def install_hook(package: str) -> Path:
    """Returns the file that it wrote."""
    places = _places(package)
    path = next((path for path in places if os.access(path.parent, os.W_OK)), places[-1])
    path.parent.mkdir(parents=True, exist_ok=True)
    # Once Sampan is uninstalled, the line does nothing.
    write_file(
        path,
        f"import os, importlib.machinery as m; p = {finder.__file__!a}; g = {{'__name__': 'sampan_hook'}}; "
        f"os.path.exists(p) and (exec(m.SourceFileLoader('f', p).get_code('f'), g), g['add_finder']({package!r}))\n",
    )
    return path


def remove_hook(package: str) -> list[Path]:
    """Returns the files that it deleted."""
    found = [path for path in _places(package) if path.exists()]
    for path in found:
        path.unlink()
    return found


def _places(package: str) -> list[Path]:
    """As for pip, the user's own folder serves where the installation's is read-only."""
    folders = [sysconfig.get_path("purelib"), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    return [Path(folder, f"sampan-for-{package}.pth") for folder in folders]

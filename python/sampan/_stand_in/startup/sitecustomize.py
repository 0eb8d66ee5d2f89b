"""Switches a Python process that a switched program has started. `inheritance.py` puts this folder on PYTHONPATH.

Any Python at all may come to run this file, so it must harm none, and it runs the `sitecustomize` that it hides.
"""

import os
import sys


def _start():  # type: () -> None
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec, spec_from_file_location

    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]

    packages = os.environ.get("SAMPAN_STANDS_IN_FOR", "").split()
    spec = spec_from_file_location("sampan_finder", os.path.join(os.path.dirname(here), "finder.py"))
    if packages and spec and spec.loader and sys.version_info >= (3, 10):
        finder = module_from_spec(spec)
        spec.loader.exec_module(finder)
        for package in packages:
            finder.add_finder(package)

    hidden = PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader:
        sys.modules["sitecustomize"] = module_from_spec(hidden)
        hidden.loader.exec_module(sys.modules["sitecustomize"])


if sys.version_info >= (3, 5):
    _start()

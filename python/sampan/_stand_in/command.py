"""`python -m sampan.paddle` and `python -m sampan.onnxruntime`."""

import argparse
import importlib.util
import os
import runpy
import sys
from pathlib import Path

from sampan import _core
from sampan._stand_in.hook import install_hook, remove_hook
from sampan._stand_in.modules import install
from sampan.errors import InputError


def main(package: str) -> None:
    parser = _parser(package)
    given = sys.argv[1:]
    # What follows the script or module is the program's own, even where it looks like an option of ours.
    ours = 0
    while ours < len(given) and given[ours].startswith("--"):
        ours += 2 if given[ours] == "--precision" else 1
    ours += 2 if given[ours : ours + 1] == ["-m"] else 1
    arguments = parser.parse_args(given[:ours])
    if arguments.precision and (arguments.install_hook or arguments.remove_hook):
        parser.error("a hook has no precision; set SAMPAN_PRECISION where the programs run")
    if arguments.install_hook or arguments.remove_hook:
        try:
            print(_change_hook(package, arguments.install_hook))
        except OSError as error:
            parser.exit(1, f"{parser.prog}: cannot change {error.filename}: {error.strerror}\n")
        return

    if arguments.precision:
        os.environ["SAMPAN_PRECISION"] = arguments.precision
    try:
        _core.plan_load(_core.Switches())
    except InputError as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    install(package)
    sys.argv = given[ours - 1 :]
    if arguments.module is not None:
        if not _is_module(arguments.module):
            parser.exit(1, f"{parser.prog}: there is no module {arguments.module!r}\n")
        runpy.run_module(arguments.module, run_name="__main__", alter_sys=True)
    else:
        script = Path(arguments.script)
        if not script.exists():
            parser.exit(2, f"{parser.prog}: there is no file {arguments.script!r}\n")
        if not getattr(sys.flags, "safe_path", sys.flags.isolated):
            sys.path[0] = str(script.resolve().parent)
        runpy.run_path(arguments.script, run_name="__main__")


def _parser(package: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python -m sampan.{package}",
        usage="%(prog)s [--precision NAME] (SCRIPT | -m MODULE) [ARGUMENT ...]\n"
        "       %(prog)s (--install-hook | --remove-hook)",
        allow_abbrev=False,
        description=f"Run a Python program with Sampan in the place of {package}.",
    )
    parser.add_argument("--precision", metavar="NAME", help="such as int8-dynamic or bf16; it sets SAMPAN_PRECISION")
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("script", nargs="?", metavar="SCRIPT", help="the program's file")
    choice.add_argument("-m", dest="module", metavar="MODULE", help="run a module, as `python -m` does")
    choice.add_argument(
        "--install-hook",
        action="store_true",
        help="switch every process of this Python, console scripts included",
    )
    choice.add_argument("--remove-hook", action="store_true", help="undo --install-hook")
    return parser


def _change_hook(package: str, wanted: bool) -> str:
    if wanted:
        return f"Wrote {install_hook(package)}"
    return "\n".join(f"Removed {path}" for path in remove_hook(package)) or "No hook was installed"


def _is_module(name: str) -> bool:
    """Looks at the top package only, since looking deeper would run it."""
    top = name.partition(".")[0]
    return bool(top) and importlib.util.find_spec(top) is not None

"""The `sampan` command.

Each subcommand is a module named in `COMMANDS`. Its docstring is its help, `add_arguments(parser)` declares its
arguments, and `main(arguments)` returns a `Report` or raises. Printing, `--json` and exit codes are handled here. One
that prints as it goes returns only a `Status`.
"""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import sampan
from sampan._text import printable
from sampan.cli._report import Report, Status

COMMANDS = [
    "ocr",
    "serve",
    "run",
    "inspect",
    "bench",
    "check",
    "quantize",
    "devices",
]

_STATUS_OF_ERROR: dict[type[Exception], Status] = {
    sampan.ModelError: Status.MODEL,
    sampan.DeviceError: Status.DEVICE,
    MemoryError: Status.DEVICE,
    sampan.Error: Status.INPUT,
    OSError: Status.INPUT,
}

_EPILOG = """exit codes:
  0 success; 1 a check failed; 2 bad usage; 3 the model is missing, damaged or unsupported;
  4 an input, option or file does not fit; 5 the device is unavailable or out of memory"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(Status.USAGE, f"{self.prog}: {printable(message)}; see {self.prog} --help\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's, and return its exit code."""
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain(arguments, f"warning: {message}")
            report: Report | Status = arguments.main(arguments)
        if isinstance(report, Status):
            return report
        _print(report.json() if arguments.json else report.text())
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Status.BROKEN_PIPE
    except tuple(_STATUS_OF_ERROR) as error:
        _complain(arguments, _explain(error))
        return next(status for kind, status in _STATUS_OF_ERROR.items() if isinstance(error, kind))
    return report.status


def _print(text: str) -> None:
    """Escapes the letters that the terminal's encoding lacks, as standard error does by itself."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _complain(arguments: argparse.Namespace, message: str) -> None:
    print(f"sampan {arguments.command}: {printable(message)}", file=sys.stderr)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f'"{error.filename}": {error.strerror}'
    return str(error) or type(error).__name__


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    raw = argparse.RawDescriptionHelpFormatter
    parser = _Parser("sampan", description="Reads pages and runs models.", epilog=_EPILOG, formatter_class=raw)
    parser.add_argument("--version", action="version", version=f"sampan {sampan.__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for name in argv[:1] if argv and argv[0] in COMMANDS else COMMANDS:  # importing the others takes time
        module = importlib.import_module(f"{__name__}.{name}")
        about = module.__doc__ or ""
        command = commands.add_parser(
            name, help=about.partition("\n")[0], description=about, epilog=_EPILOG, formatter_class=raw
        )
        command.add_argument("--json", action="store_true", help="print one JSON object instead of text")
        command.set_defaults(main=module.main, command=name)
        module.add_arguments(command)
    if argv and argv[0] in commands.choices:  # only a parser without subcommands lets files follow options
        own: argparse.ArgumentParser = commands.choices[argv[0]]
        return own.parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)

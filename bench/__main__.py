"""Sampan's benchmarks. Without a command, it is `race`.

A command is a module of `bench.commands` that is named below. Its docstring is its help, `add_arguments(parser)`
declares its arguments, and `main(arguments)` prints its tables and may return an exit status.
"""

import argparse
import importlib
import sys

import sampan
from testbed.cache import UnavailableError

from .worker import EngineError

COMMANDS = [
    "race",
    "builds",
    "int8",
    "accuracy",
    "ocr",
    "service",
    "page",
    "profile",
    "clients",
    "scaling",
    "threads",
    "burst",
    "loading",
    "imports",
    "matmul",
    "ops",
    "published",
    "interfaces",
    "gpu",
]


def main(words: list[str]) -> int:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("python -m bench", description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"bench.commands.{name}")
        about = module.__doc__ or ""
        summary = about.partition("\n")[0].replace("%", "%%")
        command = commands.add_parser(name, help=summary, description=about, formatter_class=raw)
        command.set_defaults(main=module.main)
        module.add_arguments(command)
    has_command = words and (not words[0].startswith("-") or words[0] in ("-h", "--help"))
    arguments = parser.parse_args(words if has_command else ["race", *words])
    try:
        return int(arguments.main(arguments) or 0)
    except (OSError, UnavailableError, EngineError, sampan.Error) as error:
        print(f"{parser.prog} {arguments.command}: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

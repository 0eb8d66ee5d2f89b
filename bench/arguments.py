"""Command-line pieces that both commands use."""

import argparse

from .workloads import WORKLOADS


def parser_listing_workloads(command: str, description: str | None) -> argparse.ArgumentParser:
    listing = "\n".join(f"  {workload.name:<13}{workload.description}" for workload in WORKLOADS.values())
    return argparse.ArgumentParser(
        prog=command,
        description=description,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)

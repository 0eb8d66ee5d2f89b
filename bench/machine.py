"""What the host's CPU is, and how fast it can multiply and add."""

import os
import platform
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from testbed.cache import run_step


def cpu_name() -> str:
    named = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()


def fma_peaks(thread_counts: Iterable[int]) -> dict[int, float]:
    """GFLOP/s by thread count. Each is measured, since two threads may share one core's units."""
    with tempfile.TemporaryDirectory() as folder:  # not cached: the program suits only this CPU
        program = Path(folder, "fma_peak")
        run_step(
            "compile fma_peak.cpp",
            *shlex.split(os.environ.get("CXX", "c++")),
            *("-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", "-pthread"),
            *(Path(__file__).with_name("fma_peak.cpp"), "-o", program),
        )
        return {threads: float(subprocess.check_output([program, str(threads)])) for threads in thread_counts}

"""The trace that `enable_profiling` asks for, in the form that ONNX Runtime writes."""

import json
import os
import threading
import time
from collections.abc import Sequence

from sampan._files import write_file
from sampan.model import ProfileEntry


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns // 1000 % 10**6:06}.json"
        self._events: list[dict[str, object]] = []

    def add_run(self, kernels: Sequence[ProfileEntry], provider: str) -> None:
        """The run has just ended. Its kernels are laid end to end."""

        def add(kind: str, name: str, start: float, seconds: float, **details: str) -> None:
            times = {"ts": round(start * 1e6), "dur": round(seconds * 1e6)}
            place = {"pid": os.getpid(), "tid": threading.get_native_id()}
            self._events.append({"cat": kind, "name": name, "ph": "X", **times, **place, "args": details})

        total = sum(kernel.seconds for kernel in kernels)
        start = (time.time_ns() - self.start_ns) / 1e9 - total
        add("Session", "model_run", start, total)
        for kernel in kernels:
            details = {"op_name": kernel.op_type, "kernel": kernel.kernel, "provider": provider}
            add("Node", f"{kernel.name}_kernel_time", start, kernel.seconds, **details)
            start += kernel.seconds

    def write(self) -> str:
        write_file(self._path, json.dumps(self._events))
        return self._path

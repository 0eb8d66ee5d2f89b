"""`sampan serve` on a free port of the loopback interface."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
from prometheus_client.parser import text_string_to_metric_families


@dataclass(frozen=True)
class Service:
    process: "subprocess.Popen[str]"
    url: str
    client: httpx.Client

    def metric(self, name: str, **labels: str) -> float:
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        return sum(s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels))


@contextmanager
def serving(*flags: object) -> Iterator[Service]:
    command = [sys.executable, "-m", "sampan", "serve", "--port", "0", *map(str, flags)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            greeting = process.stderr.readline() if process.stderr else ""
            if "listening on" not in greeting:
                raise OSError(f"the service did not start: {greeting}")
            url = greeting.split()[-1]
            with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
                yield Service(process, url, client)
        finally:
            process.kill()

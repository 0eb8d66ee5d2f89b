"""The fenced examples of the README and the docs, found by words that they hold, and ways to run them."""

import re
import shlex
from pathlib import Path

from command import call

ROOT = Path(__file__).parents[2]
_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(languages, words):
    """Every such example, on whichever page. There must be one."""
    fence = re.compile(rf"^```(?:{languages})\n(.*?)^```$", re.MULTILINE | re.DOTALL)
    found = [text for page in _PAGES for text in fence.findall(page.read_text(encoding="utf-8")) if words in text]
    assert found, f"no example holds {words!r}"
    return found


def run_python(words, names):
    """Runs the one example with these words among `names`, which it changes, and returns those."""
    [text] = examples("python", words)
    exec(text, names)
    return names


def run_commands(words, status=0):
    """What the `sampan` commands of the one example with these words print, and the example's other lines."""
    [text] = examples("sh|console", words)
    printed, others = "", []
    for line in text.splitlines():
        if line.removeprefix("$ ").startswith("sampan "):
            printed += call(status, *shlex.split(line.removeprefix("$ "), comments=True)[1:])[0]
        else:
            others.append(line)
    return printed, others

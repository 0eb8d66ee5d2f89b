"""Writing the calibration file. The native layer reads it."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sampan._files import replacing
from sampan.errors import InputError

_VERSION = 1


def calibration_text(weights: str, layers: Iterable[Mapping[str, Any]], notes: Mapping[str, Any]) -> str:
    """JSON with a line for each layer."""
    head = {"format": "sampan-int8", "version": _VERSION, "weights": weights, "notes": notes}
    lines = [f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}," for key, value in head.items()]
    entries = ",\n".join(f"    {json.dumps(layer, separators=(',', ':'), allow_nan=False)}" for layer in layers)
    return "\n".join(["{", *lines, '  "layers": [', entries, "  ]", "}", ""])


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """A scratch file for the trials. What it holds at the end replaces `target`, unless there was an exception."""
    if target.is_dir():
        raise InputError(f'"{target}" is a folder; give the name of a file for the calibration')
    try:
        with replacing(target) as file, tempfile.TemporaryDirectory(prefix="sampan-") as scratch:
            yield (draft := Path(scratch, "int8.json"))
            file.write(draft.read_bytes())
    except OSError as error:
        if error.filename != str(target):
            raise
        raise InputError(
            f'cannot write "{target}": {error.strerror}; choose another file with `output`, and give it as '
            "`calibration` when you load the model"
        ) from None

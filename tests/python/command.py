"""Calling the `sampan` command in this process."""

import contextlib
import io
import json
import resource
from pathlib import Path

from onnx_text import model_of

from sampan import cli

LINE_READER = Path(__file__).parents[2] / "examples/line_reader/model"
LINE = LINE_READER.parent / "line.png"


def saved(model):
    """Writes an ONNX model, or one with this graph, into the current folder."""
    Path("model.onnx").write_bytes((model_of(model) if isinstance(model, str) else model).SerializeToString())
    return "model.onnx"


@contextlib.contextmanager
def files_of_at_most(size):
    """Writing more fails, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def call(status, *arguments):
    """Standard output and standard error. The exit code must be `status`."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        code = cli.main(list(map(str, arguments)))
    assert code == status, out.getvalue() + err.getvalue()
    return out.getvalue(), err.getvalue()


def succeed(*arguments):
    return call(0, *arguments)[0]


def as_json(*arguments, status=0):
    return json.loads(call(status, *arguments, "--json")[0])


def failure(status, *arguments):
    out, err = call(status, *arguments)
    assert (out, err.count("\n")) == ("", 1)
    return err

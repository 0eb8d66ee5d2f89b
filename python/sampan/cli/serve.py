"""Read pictures and PDFs for clients over HTTP.

POST a file to /ocr, or open the address in a browser. SIGTERM and Ctrl-C let the requests that have begun finish.
"""

import argparse
import os
import signal
import socket
import sys

from sampan.cli._options import positive_int
from sampan.cli._reader_options import add_reader_arguments, reader_options
from sampan.cli._report import Status
from sampan.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; default: 127.0.0.1, which only this machine reaches",
    )
    add("--port", type=int, default=8000, metavar="N", help="default: 8000; with 0, any that is free")
    add("--token", help="what clients must send as Authorization: Bearer; default: SAMPAN_TOKEN, which is safer")
    limits = parser.add_argument_group("limits")
    for flag, default, about in (
        ("--max-megabytes", 100, "of a request"),
        ("--max-pages", 500, "that one request has read"),
        ("--max-megapixels", 200, "of a page"),
        ("--queue", 64, "requests that may wait"),
    ):
        limits.add_argument(flag, type=positive_int, default=default, metavar="N", help=f"{about}; default: {default}")
    add_reader_arguments(parser)


def main(arguments: argparse.Namespace) -> Status:
    try:
        import uvicorn

        from sampan._service.app import create_app
        from sampan._service.work import Limits
    except ImportError as error:
        raise InputError(f'serving needs more packages: pip install "sampan[serve]" ({error})') from None

    token = os.environ.get("SAMPAN_TOKEN") if arguments.token is None else arguments.token
    if token is not None and not (token.isascii() and token.split() == [token]):  # an empty one would let anyone in
        raise InputError("the token must be one word of ASCII")
    limits = Limits(arguments.max_megabytes, arguments.max_pages, arguments.max_megapixels, arguments.queue)
    app = create_app(reader_options(arguments), limits, token)
    is_ipv6 = ":" in arguments.host
    try:
        listener = socket.create_server(
            (arguments.host, arguments.port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {arguments.host}, port {arguments.port}: {error}") from None
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    # uvicorn raises the signal again once it has finished.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    host = f"[{arguments.host}]" if is_ipv6 else arguments.host
    print(f"sampan serve: listening on http://{host}:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    with listener:
        server.run([listener])
    return Status.SUCCESS

"""Taking a file from a request, within limits."""

import asyncio

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.types import Message

_PAUSE_SECONDS = 30  # a client that sends nothing for longer loses its place
_LEAST_BYTES_PER_SECOND = 10_000  # and so does one that trickles


async def uploaded(request: Request, megabytes: int) -> bytes:
    """The body, or the one file of a form."""
    limit, received = megabytes * 1_000_000, 0
    too_large = HTTPException(413, f"the request has more than {megabytes} MB, which is the limit")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    clock = asyncio.get_running_loop().time
    began = clock()

    async def receive() -> Message:
        nonlocal received
        patience = _PAUSE_SECONDS + min(0, began + received / _LEAST_BYTES_PER_SECOND - clock())
        try:
            message = await asyncio.wait_for(request.receive(), patience)
        except asyncio.TimeoutError:
            raise HTTPException(408, "the file came too slowly") from None
        received += len(message.get("body", b""))
        if received > limit:
            raise too_large
        return message

    limited = Request(request.scope, receive)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        contents = await limited.body()
    else:
        async with limited.form(max_files=1) as form:
            files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
            contents = await files[0].read() if files else b""
    if not contents:
        raise HTTPException(400, "the request has no file; send one as the body, or as a form's upload")
    return contents

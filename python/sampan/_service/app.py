"""The service's routes, its queue and its metrics."""

import asyncio
import hmac
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Annotated, Any, Literal, TypeVar

import prometheus_client as prometheus
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

import sampan
from sampan._service.upload import uploaded
from sampan._service.work import Limits, Order, Workers
from sampan.ocr.formats import FORMATS

T = TypeVar("T")

_IDLE_SECONDS = 3  # after which scratch memory is freed
_CLIENT_LEFT = 499  # as nginx counts it
_MEDIA_TYPES = {name: each.media_type for name, each in FORMATS.items()} | {"pdf": "application/pdf"}
_NO_MARKUP = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "default-src 'none'"}
_PAGE_POLICY = "default-src 'self'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"

_FILE = {"type": "string", "format": "binary"}
_BODIES = {
    "application/octet-stream": {"schema": _FILE},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}},
}
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The pages, in the format that was asked for",
        "content": {t: {} for t in _MEDIA_TYPES.values()},
    },
    400: {"description": "There is no file, or it cannot be read; `detail` names the cause"},
    401: {"description": "The token is missing or wrong"},
    408: {"description": "The file came too slowly"},
    413: {"description": "The file has too many bytes, pages or pixels"},
    503: {"description": "The queue is full; try again after Retry-After seconds"},
}


class _Queue:
    """A request holds its place from before its upload, so that the limit bounds memory too."""

    def __init__(self, workers: Workers, length: int) -> None:
        self._workers, self._places = workers, workers.count + length
        self._trimming: asyncio.TimerHandle | None = None
        self.taken = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.taken >= self._places:
            raise HTTPException(503, "the queue is full; try again soon", {"Retry-After": "1"})
        if self._trimming:
            self._trimming.cancel()
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1
            if self.taken == 0:
                self._trimming = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._workers.trim)


class _Metrics:
    def __init__(self, queue: _Queue) -> None:
        own = self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=own)
        prometheus.Gauge("sampan_requests_in_flight", "Being read or waiting", registry=own).set_function(
            lambda: queue.taken
        )
        self.requests = prometheus.Counter("sampan_requests", "To /ocr, by their status", ["status"], registry=own)
        self.pages = prometheus.Counter("sampan_pages", "In the answers that were given", registry=own)
        buckets = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
        self.seconds = prometheus.Histogram("sampan_request_seconds", "Until an answer", buckets=buckets, registry=own)


async def _unless_client_leaves(request: Request, work: Awaitable[T]) -> T:
    """Once the body has been read, the only message left is that the client has gone."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


def create_app(options: dict[str, Any], limits: Limits, token: str | None) -> FastAPI:
    """`options` are those of `Reader`."""
    workers = Workers(options, limits)
    queue = _Queue(workers, limits.queue)
    metrics = _Metrics(queue)
    # FastAPI's own pages would load scripts from other hosts.
    app = FastAPI(title="Sampan", version=sampan.__version__, docs_url=None, redoc_url=None)

    async def check_token(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        if not (given and token and hmac.compare_digest(given.credentials.encode("latin-1"), token.encode())):
            raise HTTPException(
                401, "send the service's token as Authorization: Bearer", {"WWW-Authenticate": "Bearer"}
            )

    guarded = [Depends(check_token)] if token else []

    @app.post(
        "/ocr",
        dependencies=guarded,
        responses=_ANSWERS,
        openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
    )
    async def ocr(
        request: Request,
        format: Literal["json", "text", "markdown", "hocr", "pdf"] = "json",
        pages: Annotated[str | None, Query(description="Numbered from 1, as in 1-3,7,10-", max_length=1000)] = None,
        pictures: Annotated[bool, Query(description="In JSON, give each page a JPEG of itself")] = False,
    ) -> Response:
        """Read a picture or a PDF."""
        began, status = time.monotonic(), 500
        try:
            with queue.place():
                order = Order(await uploaded(request, limits.megabytes), format, pages, pictures)
                answer, count = await _unless_client_leaves(request, workers.answer(order))
            status = 200
            metrics.pages.inc(count)
            metrics.seconds.observe(time.monotonic() - began)
            return Response(answer, media_type=_MEDIA_TYPES[format], headers=_NO_MARKUP)
        except ClientDisconnect:
            return Response(status_code=(status := _CLIENT_LEFT))
        except sampan.InputError as error:
            raise HTTPException(status := 400, str(error)) from None
        except Exception as error:
            status = getattr(error, "status_code", status)
            raise
        finally:
            metrics.requests.labels(status).inc()

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the models are loaded, however busy the service is."""
        return {"status": "ok"}

    @app.get("/metrics", dependencies=guarded, response_class=Response)
    async def prometheus_metrics() -> Response:
        """Counts of requests and pages, times and memory, for Prometheus."""
        return Response(prometheus.generate_latest(metrics.registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        html = files(__package__).joinpath("page.html").read_bytes()
        return Response(html, media_type="text/html", headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/page.js", include_in_schema=False)
    async def script() -> Response:
        return Response(files(__package__).joinpath("page.js").read_bytes(), media_type="text/javascript")

    return app

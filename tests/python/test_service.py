"""`sampan serve`, as its clients meet it."""

import io
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pypdfium2 as pdfium
import pytest
from command import failure
from PIL import Image
from reading import TEXT, note, tiny_flags

from testbed import pages
from testbed.service import serving


def encoded(format, first, *others):
    first.save(file := io.BytesIO(), format, **({"save_all": True, "append_images": others} if others else {}))
    return file.getvalue()


def book(count):
    return encoded("TIFF", *[pages.prose(0).picture.convert("1")] * count)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def begin(service, body, sent=None):
    """A connection that has sent a request, or only some of its body."""
    connection = socket.create_connection((service.client.base_url.host, service.client.base_url.port))
    connection.sendall(b"POST /ocr HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body[:sent]))
    return connection


@pytest.fixture(scope="module")
def service():
    limits = "--max-megabytes=1", "--max-pages=3", "--max-megapixels=5", "--queue=2", "--threads=2"
    with serving(*tiny_flags(), *limits) as running:
        yield running


def test_it_listens_on_the_loopback_and_describes_itself(service):
    assert service.url.startswith("http://127.0.0.1:")
    assert service.client.get("/health").json() == {"status": "ok"}
    operation = service.client.get("/openapi.json").json()["paths"]["/ocr"]["post"]
    assert {"multipart/form-data", "application/octet-stream"} == set(operation["requestBody"]["content"])


def test_a_file_is_the_body_or_an_upload(service):
    file, before = encoded("PNG", note()), service.metric("sampan_pages_total")
    as_curl_does = {"Content-Type": "application/x-www-form-urlencoded"}
    for how in ({"content": file}, {"content": file, "headers": as_curl_does}, {"files": {"file": ("a.png", file)}}):
        [page] = service.client.post("/ocr", **how).json()["pages"]
        assert (page["text"], len(page["lines"]), page["source"]) == (TEXT, 3, None)
    assert service.metric("sampan_pages_total") == before + 3


def test_every_format(service):
    def answer(format):
        file = encoded("TIFF", note(["North quay"]), note(["Green island"]))
        return service.client.post("/ocr", params={"format": format, "pages": "2"}, content=file)

    assert answer("text").text == answer("markdown").text == "Green island\n"
    assert ">island</span>" in answer("hocr").text
    [page] = pdfium.PdfDocument(answer("pdf").content)
    assert page.get_textpage().get_text_range().split() == ["Green", "island"]
    assert answer("docx").status_code == 422


@pytest.mark.parametrize("format", ["json", "pdf"])
def test_bad_and_large_files_get_their_cause(service, format, tmp_path):
    note().save(tmp_path / "secret.png")
    for body, status, cause in [
        (b"", 400, "no file"),
        (encoded("PNG", note())[:-300], 400, "truncated"),
        (b"%PDF-1.4\n", 400, "damaged"),
        (bytes(tmp_path / "secret.png"), 400, "not a picture"),
        (bytes(1_000_001), 413, "more than 1 MB"),
        (iter([bytes(600_000)] * 2), 413, "more than 1 MB"),
        (encoded("TIFF", *[Image.new("1", (9, 9))] * 4), 413, "more than 3 pages"),
        (encoded("PNG", Image.new("1", (3000, 2000))), 413, "more than 5 million pixels"),
    ]:
        answer = service.client.post("/ocr", params={"format": format}, content=body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text


def test_a_full_queue_turns_requests_away_until_there_is_room(service):
    file = encoded("PNG", note())
    with ExitStack() as held:
        for _ in range(4):
            held.enter_context(begin(service, file, sent=10))
        wait_for(lambda: service.metric("sampan_requests_in_flight") == 4)
        answer = service.client.post("/ocr", content=file)
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
        assert service.client.get("/health").status_code == 200
    wait_for(lambda: service.metric("sampan_requests_in_flight") == 0)
    assert service.client.post("/ocr", content=file).status_code == 200


def test_answers_are_not_mixed_up(service):
    names = [f"Pier {number} is open" for number in range(23, 47)]

    def ask(name):
        file = encoded("PDF" if name < "Pier 35" else "PNG", note([name]))
        return service.client.post("/ocr?format=text", content=file).text.strip()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, names)) == names


def test_a_client_that_leaves_cancels_its_work():
    with serving(*tiny_flags(), "--threads=1") as service:
        spent = service.metric("process_cpu_seconds_total")
        with begin(service, book(60)):
            wait_for(lambda: service.metric("process_cpu_seconds_total") > spent + 0.5)
        wait_for(lambda: service.metric("sampan_requests_total", status="499") == 1)
        left = service.metric("process_cpu_seconds_total")
        assert service.client.post("/ocr", content=book(10)).status_code == 200  # on the only worker
        middle = service.metric("process_cpu_seconds_total")
        assert service.client.post("/ocr", content=book(30)).status_code == 200
        assert middle - left < service.metric("process_cpu_seconds_total") - middle


def test_sigterm_lets_a_request_finish():
    with serving(*tiny_flags()) as service, ThreadPoolExecutor(1) as pool:
        answer = pool.submit(service.client.post, "/ocr", content=book(12))
        wait_for(lambda: service.metric("sampan_requests_in_flight") == 1)
        service.process.send_signal(signal.SIGTERM)
        assert len(answer.result().json()["pages"]) == 12
        assert service.process.wait(120) == 0


def test_a_token_guards_reading_and_the_metrics(monkeypatch):
    monkeypatch.setenv("SAMPAN_TOKEN", "open-sesame")
    with serving(*tiny_flags()) as service:
        for token, status in ((None, 401), ("open", 401), ("open-sesame", 200)):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            assert service.client.post("/ocr", content=encoded("PNG", note()), headers=headers).status_code == status
            assert service.client.get("/metrics", headers=headers).status_code == status
        assert service.client.get("/health").status_code == 200
    monkeypatch.setenv("SAMPAN_TOKEN", "")
    assert "token" in failure(4, "serve", *tiny_flags())

"""Published OCR packages, unmodified, read on Sampan what they read on their own engine."""

from functools import cache

import pytest
from PIL import Image

from testbed import clients, pictures

LINES = pictures.SENTENCES[:4]
TABLE_READERS = (clients.SLANET_PLUS_TABLE, clients.PADDLEOCR_3_TABLE)
QUICK = (clients.RAPIDOCR_PADDLE, clients.RAPIDOCR, clients.RAPIDOCR_DEFAULT, clients.SLANET_PLUS_TABLE)
HEAVY = (clients.PADDLEOCR_2, clients.PADDLEOCR_3, clients.PADDLEOCR_3_TABLE)


def each_client(*, quick):
    marked = [pytest.param(c, id=c.name, marks=() if c in quick else pytest.mark.long) for c in QUICK + HEAVY]
    return pytest.mark.parametrize("client", marked)


def squeezed(lines):
    """The recognisers drop spaces at will."""
    return "".join(lines).replace(" ", "")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    page = Image.new("RGB", (600, 480), "white")
    for row, text in enumerate(LINES):
        page.paste(pictures.line(text), (20 + 10 * row, 30 + 100 * row))
    page.save(folder / "page.png")
    Image.new("RGB", (320, 320), "white").save(folder / "blank.png")
    pictures.table(4, 3).save(folder / "table.png")
    return folder


@pytest.fixture(scope="module")
def read(folder):
    @cache
    def read(client, **how):
        names = ["table.png"] if client in TABLE_READERS else ["page.png", "blank.png"]
        return clients.read(client, [folder / name for name in names], **how)

    return read


@each_client(quick=QUICK)
def test_without_paddle_it_reads_what_its_own_engine_reads(read, client):
    ours, theirs = read(client), read(client, on_sampan=False, with_oracles=True)
    assert (ours.engines, ours.has_paddle, theirs.engines) == (["sampan"], False, [client.engine])
    assert ours.answers == theirs.answers
    if client in TABLE_READERS:
        assert ours.answers[0].count("<tr>") == 4
    else:
        assert list(map(squeezed, ours.answers)) == [squeezed(LINES), ""]


@each_client(quick=[clients.RAPIDOCR_PADDLE])
def test_beside_its_own_engine_it_reads_the_same(read, client):
    beside = read(client, with_oracles=True)
    assert (beside.engines, beside.has_paddle) == (["sampan"], client.engine == "paddle")
    assert beside.answers == read(client).answers

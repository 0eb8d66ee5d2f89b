"""Blocks, tables and Markdown."""

import html
import json
import re

import numpy as np
import pytest
from command import succeed
from markdown_it import MarkdownIt
from onnx_text import model_of
from PIL import Image
from reading import note, structure_models, tiny_flags, tiny_reader

import sampan
from sampan.ocr import Block, Cell, Page, Reader
from sampan.ocr.formats import as_markdown, page_data
from testbed import models, pages, pictures
from testbed.reports import report


def markdown(page):
    return "".join(as_markdown([page]))


@pytest.fixture(scope="module")
def reader():
    return Reader(*models.page_reader("v6-small")[:2], **structure_models())


@pytest.mark.parametrize(("seed", "angle"), [(6, 0), (7, 0), (8, 90), (10, 1.5)])
def test_a_report_comes_out_as_its_markdown(reader, seed, angle):
    sheet, truth = report(seed)
    page = reader.read(sheet.picture.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white"))
    assert markdown(page) == truth
    assert [block.kind for block in page.blocks] == ["title", *["paragraph"] * 4, "caption", "table"]


@pytest.mark.parametrize("kind", pages.KINDS)
def test_every_line_is_in_one_block_and_every_word_in_the_markdown(kind):
    picture = pages.KINDS[kind](3).picture
    plain, page = tiny_reader().read(picture), tiny_reader(**structure_models()).read(picture)
    assert [line for block in page.blocks for line in block.lines] == page.lines
    assert sorted(line.text for line in page.lines) == sorted(line.text for line in plain.lines)
    shown = html.unescape(re.sub("<[^>]*>", " ", MarkdownIt().enable("table").render(markdown(page))))
    assert pages.words_found(plain.text, shown) == len(pages.words_of(plain.text))


def test_without_a_layout_model_paragraphs_come_from_geometry():
    sheet, truth = report(7)
    blocks = tiny_reader().read(sheet.picture).blocks
    assert [block.kind for block in blocks[:5]] == ["title", *["paragraph"] * 4]
    for block, wanted in zip(blocks[1:5], truth.split("\n\n")[1:], strict=False):
        assert (block.text[:12], block.text[-12:]) == (wanted[:12], wanted[-12:])


def test_indents_bullets_and_hyphens():
    sheet = pages.Sheet(760, 480)
    rows = [
        (70, "The ferry left the northern quay at seven, and the har-"),
        (30, "bour master watched from his office until the fog had"),
        (30, "closed behind it and the last of the gulls had gone home."),
        (70, "Nobody on board could remember a colder spring than"),
        (30, "this one."),
        (30, "• Tea and rope are carried in the forward hold of the ship"),
        (30, "• Slates are carried on deck"),
    ]
    for number, (x, text) in enumerate(rows):
        sheet.write(x, 30 + 34 * number, text, 23)
    texts = [block.text for block in tiny_reader().read(sheet.picture).blocks]
    assert [text.split()[-1] for text in texts] == ["home.", "one.", "ship", "deck"]
    assert "the harbour master" in texts[0]


def test_chinese_lines_join_without_spaces():
    _, body = tiny_reader().read(pages.chinese(0).picture).blocks
    assert len(body.lines) == 22 and " " not in body.text


def test_a_table_model_alone_takes_the_picture_for_a_table():
    [table] = tiny_reader(table=structure_models()["table"]).read(pictures.table(4, 3)).blocks
    assert [(cell.text, cell.column, cell.column_span) for cell in table.cells[:2]] == [
        ("Cargo in and out", 0, 2),
        ("Pier 2", 2, 1),
    ]
    assert [cell.text for cell in table.cells[2:]] == [
        f"{(y * 37 + x * 101) * 7.3:.1f}" for y in (1, 2, 3) for x in range(3)
    ]


def test_a_table_that_is_too_long_for_the_model_keeps_its_cells():
    [table] = tiny_reader(table=structure_models()["table"]).read(pictures.table(90, 6)).blocks
    body = [(cell.row, cell.column) for cell in table.cells if cell.row > 0 and cell.text]
    assert body == [(y, x) for y in range(1, 90) for x in range(6)]


def test_a_tables_rules_are_not_read_as_large_print(reader):
    assert all(line.box[2][1] - line.box[0][1] < 45 for line in reader.read(pictures.table(6, 4)).lines)


DOCLAYOUT = """
draw_threshold: 0.6
Preprocess:
- {interp: 2, keep_ratio: false, target_size: [200, 100], type: Resize}
- {mean: [0, 0, 0], norm_type: none, std: [1, 1, 1], type: NormalizeImage}
- {type: Permute}
label_list: [doc_title, image, footer, figure_title]
"""


def doclayout(folder, boxes, settings=DOCLAYOUT):
    """A model with that family's inputs and outputs, which finds these boxes if it is given a size of 200 by 100."""
    text = """(float[N, 2] im_shape, float[N, 3, H, W] image, float[N, 2] scale_factor) => (float[?, 8] y, int32[1] n) {
        size = Shape<start = 2>(image)  real = Cast<to = 1>(size)  a = Div(real, wanted)  b = Div(im_shape, wanted)
        ones = Mul(a, b)  scaled = Div(ones, scale_factor)  one = ReduceProd(scaled)  y = Mul(boxes, one)
        n = Identity(count)
    }"""
    found = np.float32([[*box, 0, 0] for box in boxes])
    model = model_of(text, boxes=found, wanted=np.float32([200, 100]), count=np.int32([len(boxes)]))
    (folder / "inference.onnx").write_bytes(model.SerializeToString())
    (folder / "inference.yml").write_text(settings)
    return Reader(*models.page_reader("v6-tiny")[:2], layout=folder)


def test_the_outputs_of_pp_doclayout(tmp_path):
    sheet = pages.Sheet(500, 1000)
    for y, text in ((50, "The harbour"), (650, "A view of the quay"), (780, "Left outside"), (930, "Page seven")):
        sheet.write(60, y, text, 26)
    boxes = [(2, 0.9, 5, 182, 95, 198), (0, 0.9, 5, 5, 95, 22), (1, 0.8, 10, 30, 90, 120), (3, 0.7, 5, 126, 95, 140)]
    page = doclayout(tmp_path, [*boxes, (0, 0.55, 5, 150, 95, 170)]).read(sheet.picture)
    assert [(block.kind, block.text) for block in page.blocks] == [
        ("title", "The harbour"),
        ("figure", ""),
        ("caption", "A view of the quay"),
        ("paragraph", "Left outside"),
        ("footer", "Page seven"),
    ]
    assert np.ravel(page.blocks[1].box) == pytest.approx([50, 150, 450, 150, 450, 600, 50, 600])
    assert [block["lines"] for block in page_data(page)["blocks"]] == [[0], [], [1], [2], [3]]


def test_models_that_do_not_fit_say_so(tmp_path):
    det, rec, _ = models.page_reader("v6-tiny")
    with pytest.raises(sampan.ModelError, match="is no layout model"):
        Reader(det, rec, layout=structure_models()["table"])
    with pytest.raises(sampan.ModelError, match="is no SLANet"):
        Reader(det, rec, table=structure_models()["layout"])
    with pytest.raises(sampan.ModelError, match="more classes than its 4 labels"):
        doclayout(tmp_path, [(4, 0.9, 0, 0, 9, 9)]).read(note())
    with pytest.raises(sampan.ModelError, match="does not name its classes"):
        doclayout(tmp_path, [(0, 0.9, 0, 0, 9, 9)], DOCLAYOUT.partition("label_list")[0])


MARKUP = [
    "# no title",
    "- item",
    "+ item",
    "1. first",
    "2) second",
    "> quote",
    "*a* _b_ `c` ~~d~~",
    "---",
    "===",
    "a | b",
]
MARKUP += [
    "[link](x) ![i](y)",
    "<script>alert(1)</script>",
    "&amp; &#60;",
    "back\\slash\\",
    "```",
    "    code",
    "title #",
]


@pytest.mark.parametrize("text", MARKUP)
def test_text_never_becomes_markup(text):
    def rendered(kind, *cells):
        page = Page(text, [], [Block(kind, text, (), [], list(cells))], 1, 1)
        return MarkdownIt().enable(["table", "strikethrough"]).render(markdown(page))

    safe = html.escape(text.strip(), quote=False)
    assert rendered("paragraph") == f"<p>{safe}</p>\n"
    assert rendered("title") == f"<h1>{safe}</h1>\n"
    assert f"<th>{safe}</th>" in rendered("table", Cell(text, (), 0, 0, 1, 1))
    assert f'<td colspan="2">{html.escape(text, quote=False)}</td>' in rendered("table", Cell(text, (), 0, 0, 1, 2))


def test_the_command_writes_markdown_and_blocks(tmp_path):
    report(7)[0].picture.save(tmp_path / "report.png")
    flags = *tiny_flags(), *(f"--{name}={path}" for name, path in structure_models().items())
    succeed("ocr", tmp_path / "report.png", *flags, "-o", tmp_path / "report.md")
    assert "\n| Goods | Spring | Autumn | Value |\n| --- |" in (tmp_path / "report.md").read_text()
    [page] = json.loads(succeed("ocr", tmp_path / "report.png", *flags, "--json"))["pages"]
    assert {key: value for key, value in page["blocks"][-1]["cells"][1].items() if key != "box"} == {
        "text": "Spring",
        "row": 0,
        "column": 1,
        "row_span": 1,
        "column_span": 1,
    }

"""`sampan.pictures` shows each form of a file as a viewer does, or says why it cannot."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

import sampan
from sampan.pictures import MAX_PIXELS, read_pages, read_picture

GREY = np.uint8([[0, 51, 102], [153, 204, 255]])
INK = np.uint8([[255, 0, 0], [0, 255, 255]])


def encoded(image, form="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, form, **options)
    return file.getvalue()


def grey(source):
    return np.asarray(read_picture(source, "L")).tolist()


def book(*shades, form="TIFF", **options):
    first, *rest = (Image.new("L", (16, 8), shade) for shade in shades)
    return encoded(first, form, save_all=True, append_images=rest, **options)


def shades_of(source):
    return [page.getpixel((0, 0)) for page in list(read_pages(source, "L"))]


def test_a_path_bytes_and_an_image_give_the_same_page(tmp_path):
    (path := tmp_path / "named.jpg").write_bytes(encoded(GREY))
    for source in (path, str(path), path.read_bytes(), memoryview(path.read_bytes()), Image.fromarray(GREY)):
        np.testing.assert_array_equal(read_picture(source), np.dstack([GREY] * 3))
    assert read_picture(path, None).mode == "L"


def black_on_clear(mode):
    if mode == "P":
        image = Image.fromarray(INK // 255)
        image.putpalette([0, 0, 0] * 2)
        return encoded(image, transparency=0)
    if mode in ("L", "I;16"):
        return encoded(
            np.where(INK, 0, 9 if mode == "L" else 9000).astype("u1" if mode == "L" else "u2"),
            transparency=9 if mode == "L" else 9000,
        )
    return encoded(np.dstack([INK * 0] * (len(mode) - 1) + [INK]))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "L", "I;16"])
def test_what_is_transparent_is_white(mode):
    assert grey(black_on_clear(mode)) == (~INK).tolist()
    np.testing.assert_array_equal(read_picture(black_on_clear(mode), "RGBA").getchannel("A"), INK)


def test_half_transparent_ink_is_blended_and_white_ink_is_shown_on_black():
    assert grey(encoded(np.dstack([GREY * 0, GREY]))) == (~GREY).tolist()
    assert grey(encoded(np.dstack([INK | 255, INK]))) == INK.tolist()
    assert grey(Image.new("RGBA", (1, 1))) == [[255]]


@pytest.mark.parametrize(
    ("samples", "form", "options"),
    [
        (GREY.astype("<u2") * 257, "PNG", {}),
        (GREY.astype("<u2") * 257, "PPM", {}),
        ((GREY.astype("u2") * 256 + 128).astype(">u2"), "TIFF", {}),
        (GREY.astype("<u2") * 4, "TIFF", {"tiffinfo": {281: 1020}}),
        (GREY.astype("i4"), "TIFF", {}),
        (GREY.astype("i4") * 257, "TIFF", {}),
        (GREY.astype("i4") * (2**31 // 255), "TIFF", {}),
        (GREY.astype("f4"), "TIFF", {}),
        (GREY.astype("f4") / 255, "TIFF", {"compression": "tiff_lzw"}),
        (GREY.astype("f4") / 255 + np.float32([[-0.02, 0, 0], [0, 0, 0.03]]), "TIFF", {}),
    ],
)
def test_wide_samples_are_scaled(samples, form, options):
    assert grey(encoded(samples, form, **options)) == GREY.tolist()


def with_tag(tiff, tag, old, new):
    entry = struct.pack("<HHIH", tag, 3, 1, old)
    assert entry in tiff
    return tiff.replace(entry, struct.pack("<HHIH", tag, 3, 1, new))


def test_a_tiff_may_say_that_zero_is_white_or_that_32_bits_have_no_sign():
    assert grey(with_tag(encoded(GREY.astype("u2") * 257, "TIFF"), 262, 1, 0)) == (~GREY).tolist()
    unsigned = (GREY.astype("u4") * 0x01010101).view("i4")
    assert grey(with_tag(encoded(unsigned, "TIFF"), 339, 2, 1)) == GREY.tolist()


@pytest.mark.parametrize(
    "samples",
    [
        np.float32([[-1, 1]]),
        np.float32([[0, 7]]),
        np.float32([[0, np.nan]]),
        np.int32([[-1000, 3000]]),
        np.uint16([[3, 255]]),
    ],
)
def test_samples_of_no_usual_range_are_refused(samples):
    with pytest.raises(sampan.InputError, match=r'"scan" has samples from .* which are black and white is unclear'):
        read_picture(encoded(samples, "TIFF"), name="scan")


@pytest.mark.parametrize("form", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    list(
        enumerate(
            [
                GREY,
                GREY[:, ::-1],
                GREY[::-1, ::-1],
                GREY[::-1],
                GREY.T,
                np.rot90(GREY),
                GREY[::-1, ::-1].T,
                np.rot90(GREY, -1),
            ],
            1,
        )
    ),
)
def test_a_picture_is_turned_upright_once(tmp_path, form, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation
    (tmp_path / "p").write_bytes(encoded(stored, form, exif=exif, lossless=True))
    assert grey(read_picture(tmp_path / "p")) == GREY.tolist()


def test_print_colours_become_those_of_the_screen():
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    unfit = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for options in ({}, {"icc_profile": unfit}):
        assert read_picture(encoded(cyan, "JPEG", **options)).getpixel((0, 0)) == (0, 255, 255)


@pytest.mark.parametrize(("orientation", "size"), [(1, (6, 8)), (6, (8, 6))])
def test_a_faxs_tall_pixels_become_square(orientation, size):
    page = read_picture(encoded(Image.new("1", (6, 4)), "TIFF", dpi=(200, 100), tiffinfo={274: orientation}))
    assert (page.size, page.info) == (size, {"dpi": (200, 200)})


@pytest.mark.parametrize("form", ["TIFF", "GIF", "PNG"])
def test_every_page_is_read(form):
    file = book(10, 20, 30, form=form)
    image = Image.open(io.BytesIO(file))
    assert shades_of(file) == shades_of(image) == shades_of(image) == [10, 20, 30]
    image.seek(1)
    assert shades_of(image) == [20]
    with pytest.raises(sampan.InputError, match="several pages"):
        read_picture(file)


def test_previews_are_no_pages():
    assert shades_of(book(10, 20, form="MPO")) == [10]
    assert shades_of(book(10, 20, tiffinfo={254: 1})) == [10]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_tiff_that_is_cut_anywhere_loses_no_page_silently(compression):
    whole = book(10, 20, 30, compression=compression)
    refusals = 0
    for length in range(0, len(whole), 3):
        try:
            assert shades_of(whole[:length]) == [10, 20, 30]
        except sampan.InputError:
            refusals += 1
    assert refusals > len(whole) // 4


def test_the_pages_before_a_damaged_one_are_given():
    pages = read_pages(book(10, 20)[:-40], "L", name="fax.tif")
    assert next(pages).getpixel((0, 0)) == 10
    with pytest.raises(sampan.InputError, match=r'page 2 of "fax\.tif" cannot be read'):
        next(pages)


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    return encoded(GREY)[:12] + header + struct.pack(">I", zlib.crc32(header)) + encoded(GREY)[33:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        (b"", "is not a picture"),
        (b"%PDF-1.7\n", "is not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "PostScript"),
        (encoded(Image.effect_noise((64, 64), 50))[:900], "truncated"),
        (encoded(Image.effect_noise((64, 64), 50), "JPEG")[:900], "truncated"),
        (png_claiming(30_000, 30_000), f"more than {MAX_PIXELS:,} pixels"),
        (png_claiming(10**6, 10**6), f"more than {MAX_PIXELS:,} pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "bad.png").write_bytes(contents)
    with pytest.raises(sampan.InputError, match=rf'bad\.png" .*{message}'):
        read_picture(tmp_path / "bad.png")


@pytest.mark.filterwarnings("error")
def test_the_limit_is_ours_and_pillows_is_left_as_it_was(monkeypatch):
    file = book(10, 20)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 5)
    assert [Image.MAX_IMAGE_PIXELS for _ in read_pages(file)] == [5, 5]
    monkeypatch.setattr("sampan.pictures.MAX_PIXELS", 127)
    with pytest.raises(sampan.InputError, match="more than 127 pixels"):
        read_picture(Image.new("L", (16, 8)))

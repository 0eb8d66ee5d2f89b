"""Picture files as a viewer shows them: upright, opaque, with square pixels and 8 bits a channel. This needs Pillow."""

import io
import itertools
import os
import threading
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from sampan._files import PICTURE_SUFFIXES as SUFFIXES
from sampan.errors import Error, InputError

try:
    from PIL import Image, UnidentifiedImageError
except ImportError:
    raise ImportError("reading pictures needs Pillow: pip install 'sampan[images]'") from None

__all__ = ["MAX_PIXELS", "SUFFIXES", "Source", "read_pages", "read_picture"]

MAX_PIXELS = 600_000_000
"""The most in one page. A0 has 140 million at 300 dpi, and 558 million at 600."""

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image

# In other formats, further frames are previews, depth maps or layers.
_PAGED_FORMATS = ("TIFF", "DCX", "GIF", "PNG", "WEBP", "AVIF")
_GREY_MODES = ("1", "L", "LA", "La")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Tags of TIFF and EXIF.
_SUBFILE, _BITS, _PHOTOMETRIC, _ORIENTATION, _LARGEST_SAMPLE, _SAMPLE_FORMAT = 254, 258, 262, 274, 281, 339
_THUMBNAIL_OR_MASK = 0b101
_FAINT = 224  # a grey that hardly shows on white


def read_pages(source: Source, mode: str | None = "RGB", *, name: str | None = None) -> Iterator[Image.Image]:
    """Each page of a file, or frame of an animation, decoded only when it is asked for.

    Args:
        source: a path, a file's bytes, or a PIL image. An image that was moved to a later page stands for that alone.
        mode: "RGB", "L", or "RGBA", which keeps the transparency. With None, grey pages are "L" and the others "RGB".
        name: what errors call the source; by default its path.

    A page's `info` holds only "dpi", if the file states it. Raises `InputError` for what is missing, damaged, no
    picture, larger than `MAX_PIXELS`, or ambiguous.
    """
    if mode not in (None, "L", "RGB", "RGBA"):
        raise InputError(f'a picture is read as "RGB", "L" or "RGBA", not as {mode!r}')
    with closing(_visit_pages(source, name)) as pages:
        for image, label in pages:
            with _decoding(label):
                page = _shown(image, mode, label)
            yield page


def read_picture(source: Source, mode: str | None = "RGB", *, name: str | None = None) -> Image.Image:
    """As `read_pages`, for a source that must have one page."""
    first, *others = itertools.islice(read_pages(source, mode, name=name), 2)
    if others:
        raise InputError(f"{_label(source, name)} has several pages, where one picture is needed")
    return first


def page_sizes(source: Source, *, name: str | None = None) -> Iterator[int]:
    """The number of pixels that each page states."""
    with closing(_visit_pages(source, name)) as pages:
        yield from (image.width * image.height for image, _ in pages)


def _label(source: Source, name: str | None) -> str:
    name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "filename", ""))
    return f'"{name}"' if name else "the picture"


def _visit_pages(source: Source, name: str | None) -> Generator[tuple[Image.Image, str], None, None]:
    """One image, moved to each page in turn, and what errors call that page."""
    label = _label(source, name)
    with ExitStack() as stack:
        with _decoding(label):
            image = source if isinstance(source, Image.Image) else _opened(stack.enter_context(_file(source)), label)
        yield image, label
        if image.format not in _PAGED_FORMATS or image.tell() > 0:
            return
        if image is source:
            stack.callback(image.seek, 0)
        number = 2
        while _advance(image, page := f"page {number} of {label}"):
            if not _tags(image).get(_SUBFILE, 0) & _THUMBNAIL_OR_MASK:
                yield image, page
                number += 1


def _file(source: Source) -> IO[bytes]:
    if isinstance(source, str | os.PathLike):
        return Path(source).open("rb")
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    raise InputError(f"a picture is a path, bytes or a PIL image, not {type(source).__name__}")


def _opened(file: IO[bytes], label: str) -> Image.Image:
    try:
        image = Image.open(file)
    except UnidentifiedImageError:
        raise InputError(f"{label} is not a picture in a format that Pillow reads, or its header is damaged") from None
    if image.format == "EPS":  # Pillow would run it, with Ghostscript
        raise InputError(f"{label} is a PostScript program; convert it to a picture first")
    return image


def _advance(image: Image.Image, label: str) -> bool:
    with _decoding(label):
        following = getattr(_tags(image), "next", 0)
        try:
            image.seek(image.tell() + 1)
        except EOFError:
            if following:  # Pillow takes a TIFF's broken list of pages for a finished one
                raise OSError("the list of pages is cut short") from None
            return False
        return True


def _tags(image: Image.Image) -> Any:
    return getattr(image, "tag_v2", {})


class _PillowLimit:
    """Pillow warns at 89 million pixels. That setting is the whole process's, so it is ours only while we decode."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._decoders = 0
        self._own: int | None = None

    def __enter__(self) -> None:
        with self._lock:
            if self._decoders == 0:
                self._own = Image.MAX_IMAGE_PIXELS
                Image.MAX_IMAGE_PIXELS = self._own and max(self._own, MAX_PIXELS)
                # Up to twice its limit, Pillow only warns.
                warnings.filterwarnings("error", f".* limit of {MAX_PIXELS} pixels", Image.DecompressionBombWarning)
            self._decoders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._decoders -= 1
            if self._decoders == 0:
                Image.MAX_IMAGE_PIXELS = self._own


_our_limit = _PillowLimit()


@contextmanager
def _decoding(label: str) -> Iterator[None]:
    try:
        with _our_limit:
            yield
    except (Error, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_large(label) from None
    except Exception as error:  # Pillow's parsers let any kind through on a damaged file
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{label} cannot be read as a picture: {cause}") from None


def _too_large(label: str) -> InputError:
    return InputError(f"{label} has more than {MAX_PIXELS:,} pixels, which is the limit; shrink it, or cut it up")


def _shown(image: Image.Image, mode: str | None, label: str) -> Image.Image:
    dpi = _dpi(image)
    stretch = max(dpi) / min(dpi) if dpi else 1
    if image.width * image.height * stretch > MAX_PIXELS:
        raise _too_large(label)
    if 0 in image.size:
        raise InputError(f"{label} has no pixels")
    is_sideways = _tags(image).get(_ORIENTATION, 1) > 4
    image.load()  # which turns a TIFF upright by itself, and drops its tag
    turn = _TURNS.get(image.getexif().get(_ORIENTATION, 1))

    page = _in_8_bits(image, label) if image.mode[0] in "IF" else _in_screen_colours(image)
    page = page.convert(mode) if mode == "RGBA" else _opaque(page)
    if dpi and stretch > 1:  # as in a fax, of 204 by 98 dpi
        across, down = dpi[::-1] if is_sideways and turn is None else dpi
        size = round(page.width * max(dpi) / across), round(page.height * max(dpi) / down)
        page = page.resize(size, Image.Resampling.BILINEAR)
    if turn is not None:
        page = page.transpose(turn)
    if page is image or (mode and page.mode != mode):
        page = page.convert(mode or page.mode)
    page.info = {"dpi": (max(dpi), max(dpi))} if dpi else {}
    return page


def _dpi(image: Image.Image) -> tuple[float, float] | None:
    """Writers that know no resolution state 0 or 1, and no scanner's pixels are five times as high as wide."""
    across, down = map(float, image.info.get("dpi") or (0, 0))
    if not (1 < across < 5 * down and 1 < down < 5 * across):
        return None
    return (across, across) if abs(across / down - 1) < 0.05 else (across, down)


def _in_screen_colours(image: Image.Image) -> Image.Image:
    """As "L", "LA", "RGB" or "RGBA"."""
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):  # viewers pass over a profile that does not fit
            screen = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
    mode = ("L" if image.mode in _GREY_MODES else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)


def _in_8_bits(image: Image.Image, label: str) -> Image.Image:
    """A grey picture of wider samples, which Pillow would clip at 255."""
    samples, tags = np.asarray(image), _tags(image)
    if image.mode == "I" and tags.get(_BITS) == (32,) and tags.get(_SAMPLE_FORMAT, (1,)) == (1,):
        samples = samples.view(np.uint32)
    grey = samples.astype(np.float32)
    grey *= 255 / _white(image, float(samples.min()), float(samples.max()), label)
    pixels = grey.clip(0, 255, out=grey).round(out=grey).astype(np.uint8)
    page = Image.fromarray(~pixels if tags.get(_PHOTOMETRIC) == 0 else pixels)
    if (clear := image.info.get("transparency")) is not None:
        page.putalpha(Image.fromarray(samples != clear))
    return page


def _white(image: Image.Image, low: float, high: float, label: str) -> float:
    """The usual white for this kind of sample with which the picture is neither clipped nor all but black."""
    tags = _tags(image)
    if image.mode == "F":
        whites, overshoot = [1, 255, 65535], 0.1  # filters ring a little
    elif image.mode == "I" and image.format != "PPM":
        whites, overshoot = [2**15 - 1] if tags.get(_BITS) == (16,) else [255, 65535, 2**31 - 1, 2**32 - 1], 0
    else:
        whites, overshoot = [2 ** tags.get(_BITS, (16,))[0] - 1], 0
    for white in filter(None, [*tags.get(_LARGEST_SAMPLE, ()), *whites]):
        if low == high == 0 or (low >= -overshoot * white and white / 16 < high <= (1 + overshoot) * white):
            return float(white)
    raise InputError(
        f"{label} has samples from {low:g} to {high:g}, so which are black and white is unclear; "
        f"scale them to run from 0 to {whites[0]}"
    )


def _opaque(page: Image.Image) -> Image.Image:
    """On white, or on black if nothing would show on white, as with light lettering."""
    if page.mode in ("L", "RGB"):
        return page

    def on(colour: str) -> Image.Image:
        backdrop = Image.new(page.mode[:-1], page.size, colour)
        backdrop.paste(page, mask=page)
        return backdrop

    on_white = on("white")
    is_blank = not any(on_white.convert("L").histogram()[:_FAINT])
    return on("black") if is_blank and any(page.getchannel("A").histogram()[128:]) else on_white

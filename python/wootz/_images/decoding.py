"""Image files as upright 8-bit pixels. A file's content tells its format, whatever its suffix."""

import contextlib
import importlib
import re
import threading
import warnings
from collections.abc import Iterator
from typing import Literal, NamedTuple

import pillow_heif
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import TiffImageFile

from wootz._images import pixels
from wootz._images.listing import is_clutter, open_regular, suffix_of

MAX_PIXELS = 120_000_000
"""Room for a phone's 108 megapixels. An image of this size takes 480 MB unless it is a JPEG."""

FORMATS = "JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP or GIF"
_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".heic", ".heif", ".hif"),
    *(".avif", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
}
# Pictures that cannot be read still count as images, so that the user hears of them.
_UNSUPPORTED_SUFFIXES = {".dcm", ".eps", ".exr", ".jp2", ".jxl", ".pgm", ".ppm", ".psd", ".svg", ".tga"}

_SIGNATURE_BYTES = 48
_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG) | (?P<jpeg>\xff\xd8\xff) | (?P<gif>GIF8[79]a) | (?P<webp>RIFF....WEBP)"
    rb"| (?P<bmp>BM.{13}\0\0\0) | (?P<tiff>II[*+]\0 | MM\0[*+])"
    rb"| (?P<avif>....ftyp(?:....)*?avi[fs]) | (?P<heif>....ftyp(?:he[iv][cxms] | m[is]f1))",
    re.DOTALL | re.VERBOSE,
)
# `Image.open` is passed by: it applies a size limit of its own, and needs HEIF registered process-wide.
_READERS: dict[str | None, type[ImageFile]] = {
    "png": PngImagePlugin.PngImageFile,
    "jpeg": JpegImagePlugin.JpegImageFile,
    "gif": GifImagePlugin.GifImageFile,
    "webp": WebPImagePlugin.WebPImageFile,
    "bmp": BmpImagePlugin.BmpImageFile,
    "tiff": TiffImageFile,
    "heif": pillow_heif.HeifImageFile,
}
with contextlib.suppress(ImportError):  # Pillow has it from 11.3.
    _READERS["avif"] = importlib.import_module("PIL.AvifImagePlugin").AvifImageFile

# By EXIF orientation: what makes the stored pixels upright.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)
"""The orientations that exchange width and height."""

_WARNING_FILTERS = threading.Lock()


class Unreadable(ValueError):  # noqa: N818
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"'{self.path}' cannot be read: {self.reason}"


class TooLarge(ValueError):  # noqa: N818
    """An image has more than `MAX_PIXELS`."""


class Header(NamedTuple):
    width: int
    """Of the upright image, as is the height."""
    height: int
    is_grey: bool


def is_image_name(name: str) -> bool:
    return suffix_of(name) in _SUFFIXES and not is_clutter(name)


def is_image(path: str) -> bool:
    """Whether a file in a folder is meant as an image: by its suffix, or else by its first bytes."""
    suffix = suffix_of(path)
    if suffix in _SUFFIXES or suffix in _UNSUPPORTED_SUFFIXES:
        return True
    try:
        with open_regular(path) as file:
            signature = _SIGNATURE.match(file.read(_SIGNATURE_BYTES))
    except OSError:
        return False
    # A camera's raw files pass for TIFF, but Pillow sees only their thumbnails.
    return signature is not None and signature.lastgroup != "tiff"


def probe(path: str) -> Header:
    """Reads only the header, so `decode` may still find the file damaged."""
    with _opened(path) as (image, orientation):
        return Header(*_turned(_stored_size(image), orientation), pixels.is_grey(image))


def orientation_of(path: str) -> int:
    """How the pixels are stored, as an EXIF orientation: 1 if upright."""
    with _opened(path) as (image, orientation):
        return int(image.info.get("original_orientation") or orientation)  # libheif has turned a HEIC.


def decode(path: str, mode: Literal["L", "RGB"], at_least: tuple[int, int] | None = None) -> Image.Image:
    """Returns the upright image. It may be scaled down, but not below the width and height `at_least`."""
    with _opened(path) as (stored, orientation):
        if isinstance(stored, TiffImageFile):
            with _pillow_hushed():
                stored.load()
            orientation = 1  # Pillow turns a TIFF as it loads it.
        needed = _turned(at_least, orientation) if at_least else stored.size
        width, height = (max(side, 1) for side in needed)
        stored.draft(mode, (width, height))
        stored.load()
        image = pixels.flattened(stored, mode)
        if (factor := min(image.width // width, image.height // height)) > 1:
            image = image.reduce(factor)
        if orientation in _TURNS:
            image = image.transpose(_TURNS[orientation])
        if image is stored:
            image = image.copy()
        image.info = {}  # Nothing may turn it again.
        return image


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[ImageFile, int]]:
    """Gives the image, not yet loaded, and its orientation. A failure in the block makes it `Unreadable`."""
    try:
        with open_regular(path) as file:
            start = file.read(_SIGNATURE_BYTES)
            signature = _SIGNATURE.match(start)
            if signature is None or signature.lastgroup not in _READERS:
                raise Unreadable(path, _why_unknown(start, signature))
            file.seek(0)
            with _pillow_hushed():
                image = _READERS[signature.lastgroup](file)
                orientation = _orientation(image)
            if image.width * image.height > MAX_PIXELS:
                raise _too_large(path, "{}x{}".format(*_turned(_stored_size(image), orientation)))
            yield image, orientation
    except (Unreadable, TooLarge, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path, "too many") from error
    except Exception as error:  # Pillow's readers raise a dozen kinds on damaged files.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise Unreadable(
            path, getattr(error, "strerror", None) or f"the image is damaged ({cause})"
        ) from error


def _why_unknown(start: bytes, signature: re.Match[bytes] | None) -> str:
    if signature:
        return "AVIF needs Pillow 11.3 or later"
    return f"it is not a {FORMATS} image" if start else "the file is empty"


def _too_large(path: str, count: str) -> TooLarge:
    return TooLarge(f"'{path}' has {count} pixels, but the limit is {MAX_PIXELS // 10**6} megapixels")


@contextlib.contextmanager
def _pillow_hushed() -> Iterator[None]:
    """Pillow warns of odd metadata, and of sizes that are within our limit, without naming the file."""
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def _orientation(image: ImageFile) -> int:
    try:
        # A PNG's own `getexif` decodes all pixels, to look behind them. Browsers do not look there.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        return int(orientation) if orientation in _TURNS else 1
    except Exception:  # Damaged metadata does not spoil the picture.
        return 1


def _stored_size(image: ImageFile) -> tuple[int, int]:
    if isinstance(image, TiffImageFile):  # Whether its `size` is upright depends on Pillow's version.
        return image.tag_v2[TiffImagePlugin.IMAGEWIDTH], image.tag_v2[TiffImagePlugin.IMAGELENGTH]
    return image.size


def _turned(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (size[1], size[0]) if orientation in SIDEWAYS else size

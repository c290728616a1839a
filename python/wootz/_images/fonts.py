"""Finds a font that can write a label, whatever its script."""

from functools import cache, lru_cache
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font
from PIL import ImageFont

# DejaVu has Latin, Greek, Cyrillic, Arabic and Hebrew. Pillow looks for the others among the system's.
_FILES = (
    str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")),
    "DejaVuSans.ttf",
    "Arial Unicode.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc",
    "FreeSerif.ttf",
)

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def typeset(text: str, size: int) -> tuple[str, Font]:
    """Returns the text and a font for it. What no font has is escaped, as empty boxes all look alike."""
    legible, path = _choose(text)
    return legible, _sized(path, size)


@lru_cache(maxsize=1024)
def _choose(text: str) -> tuple[str, str | None]:
    spellings: list[tuple[str, str | None]] = []
    for path, face in filter(None, map(_find, _FILES)):
        spelling = "".join(
            each if each.isprintable() and face.get_char_index(ord(each)) else ascii(each)[1:-1]
            for each in text
        )
        if spelling == text:
            return text, path
        spellings.append((spelling, path))
    return min(spellings, key=lambda each: len(each[0]), default=(ascii(text)[1:-1], None))


@cache
def _find(file: str) -> tuple[str, FT2Font] | None:
    try:
        path = str(ImageFont.truetype(file).path)
        return path, FT2Font(path)
    except (OSError, RuntimeError):
        return None


@lru_cache(maxsize=16)
def _sized(path: str | None, size: int) -> Font:
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)

"""Any of Pillow's modes as opaque 8-bit grey or RGB."""

from typing import Literal

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, TiffImageFile

_NEARLY_WHITE = 240


def is_grey(image: Image.Image) -> bool:
    """From the mode and the palette, without a look at the pixels."""
    if image.mode == "P" and image.palette and (image.palette.rawmode or image.palette.mode) == "RGB":
        colors = image.palette.palette
        return colors[0::3] == colors[1::3] == colors[2::3]
    return image.mode in ("1", "L", "LA") or _is_deep(image)


def flattened(image: Image.Image, mode: Literal["L", "RGB"]) -> Image.Image:
    """Returns the image itself if there is nothing to do."""
    if _is_deep(image):
        image = _in_eight_bits(image)
    elif image.has_transparency_data:
        image = _opaque(image.convert("RGBA"))
    elif image.mode == "LAB":  # Pillow converts it to nothing else.
        image = image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which leaves a 16-bit image white."""
    values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    if image.mode == "F":
        whites = [1, 255, 65535]
    elif isinstance(image, TiffImageFile) and image.tag_v2.get(BITSPERSAMPLE) == (12,):
        whites = [4095]
    else:
        whites = [65535]
    # A fixed scale keeps a set's images comparable. Only values that fit none are stretched.
    black, brightest = min(float(values.min()), 0), float(values.max())
    white = next((each for each in whites if black == 0 and brightest < each + 0.5), brightest)
    values *= 255 / (white - black or 1)
    values -= black * 255 / (white - black or 1)
    return Image.fromarray(values.round(out=values).clip(0, 255, out=values).astype(np.uint8))


def _opaque(image: Image.Image) -> Image.Image:
    """Puts the image on white, as viewers do, unless that would erase it."""
    alpha = image.getchannel("A")
    if alpha.getextrema() in ((0, 0), (255, 255)):  # Some programs leave an unused channel at zero.
        return image.convert("RGB")
    result = _on("white", image, alpha)
    if any(any(band.histogram()[:_NEARLY_WHITE]) for band in result.split()):
        return result
    return _on("black", image, alpha)  # A white drawing, whose shape is all in the alpha.


def _on(color: str, image: Image.Image, alpha: Image.Image) -> Image.Image:
    background = Image.new("RGB", image.size, color)
    background.paste(image, mask=alpha)
    return background

"""A record's boxes in the pixels of the upright image."""

import numpy as np
from numpy.typing import NDArray

from wootz._images import decoding

Corners = NDArray[np.float64]

# How far boxes may pass an edge before that speaks against a size.
_SLACK = 1.05


def upright(
    corners: Corners, stated: tuple[float, float] | None, path: str, size: tuple[int, int]
) -> Corners:
    """Maps boxes from an image of the stated size, and clips them. Raises ValueError if that is a guess."""
    if stated is not None and stated != size and len(corners) and not _is_wrong(stated, corners, size):
        width, height = size
        is_sideways = (stated[0] - stated[1]) * (width - height) < 0
        orientation = decoding.orientation_of(path) if is_sideways else 1
        if orientation in decoding.SIDEWAYS:
            corners = _turned(corners / np.tile(stated, 2), orientation) * np.tile(size, 2)
        elif stated == (height, width):
            raise ValueError(
                f"it is {width}x{height}, but its boxes were drawn at {height}x{width}, "
                "and nothing says which way it was turned"
            )
        else:
            corners = corners * np.tile(np.divide(size, stated), 2)
    return corners.clip(0, np.tile(size, 2))


def _is_wrong(stated: tuple[float, float], corners: Corners, size: tuple[int, int]) -> bool:
    """Whether the boxes fit the image but not the stated size, as when a script wrote it back to front."""
    reach = corners[:, 2:].max(axis=0) / _SLACK
    return bool((reach > stated).any() and (reach <= size).all())


def _turned(fractions: Corners, orientation: int) -> Corners:
    """Each sideways orientation is a transposition, and then a mirroring of neither, one or both axes."""
    left, top, right, bottom = fractions[:, [1, 0, 3, 2]].T
    if orientation in (6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (7, 8):
        top, bottom = 1 - bottom, 1 - top
    return np.stack([left, top, right, bottom], axis=1)

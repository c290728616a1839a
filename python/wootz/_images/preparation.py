"""Brings an image to a model's size: whole for prediction, and through a random window for training."""

import math
import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from wootz._images import decoding
from wootz._images.description import Description
from wootz._images.examples import Floats


class View(NamedTuple):
    """A window, in fractions of the image. It may reach beyond the edges."""

    left: float = 0
    top: float = 0
    width: float = 1
    height: float = 1
    is_flipped: bool = False
    contrast: float = 1
    brightness: float = 0

    def place(self, corners: Floats) -> Floats:
        """From fractions of the image to fractions of the window."""
        placed = (corners - [self.left, self.top] * 2) / ([self.width, self.height] * 2)
        if self.is_flipped:
            placed[:, [0, 2]] = 1 - placed[:, [2, 0]]
        return np.asarray(placed, np.float32)


class Augmentation(NamedTuple):
    """The ranges from which views are drawn."""

    sides: tuple[float, float]
    stretch: float
    shift: float
    """How far a window may go beyond the edges."""
    light: float
    flips: bool

    def draw(self, seed: int) -> View:
        uniform = random.Random(seed).uniform
        side, stretch = uniform(*self.sides), math.exp(uniform(-self.stretch, self.stretch))
        width, height = side * stretch, side / stretch
        left, top = (uniform(min(1 - x, 0) - self.shift, max(1 - x, 0) + self.shift) for x in (width, height))
        contrast, brightness = 1 + uniform(-self.light, self.light), 64 * uniform(-self.light, self.light)
        return View(left, top, width, height, self.flips and uniform(0, 1) < 0.5, contrast, brightness)


def fitted(path: str, description: Description) -> NDArray[np.uint8]:
    """The whole image, as [height, width, channels]."""
    return viewed(path, description, View())


def viewed(path: str, description: Description, view: View) -> NDArray[np.uint8]:
    """What is in the window. `lit` changes the light, for a whole batch at once."""
    size = description.width, description.height
    needed = math.ceil(size[0] / view.width), math.ceil(size[1] / view.height)
    image = decoding.decode(path, "L" if description.channels == 1 else "RGB", needed)
    (x0, x1), (left, right) = _overlap(view.left, view.width, image.width, size[0])
    (y0, y1), (top, bottom) = _overlap(view.top, view.height, image.height, size[1])
    part = image.resize((right - left, bottom - top), Image.Resampling.BILINEAR, (x0, y0, x1, y1))
    if part.size != size:
        # A corner has the colour of the background, where there is a plain one.
        canvas = Image.new(image.mode, size, image.getpixel((0, 0)))
        canvas.paste(part, (left, top))
        part = canvas
    pixels = np.frombuffer(part.tobytes(), np.uint8).reshape(size[1], size[0], -1)
    return pixels[:, ::-1] if view.is_flipped else pixels


def _overlap(
    start: float, length: float, source: int, target: int
) -> tuple[tuple[float, float], tuple[int, int]]:
    """Along one axis, what the window and the image share: in the image's pixels, and in the result's."""
    first = min(max(math.ceil(-start / length * target), 0), target - 1)
    last = min(max(math.floor((1 - start) / length * target), first + 1), target)
    low, high = (min(max(start + length * edge / target, 0), 1) * source for edge in (first, last))
    return (low, high), (first, last)


def lit(images: list[NDArray[np.uint8]], views: list[View]) -> Floats:
    """Joins images into a batch, each with its view's contrast and brightness."""
    batch: Floats = np.array(images, np.float32)
    light = np.array([(view.contrast, view.brightness) for view in views], np.float32)
    if (light != (1, 0)).any():
        batch *= light[:, 0, None, None, None]
        batch += light[:, 1, None, None, None]
        np.clip(batch, 0, 255, out=batch)
    return batch

"""Draws findings on an image: boxes with their labels, or a classifier's labels as a caption."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from wootz._images import decoding, fonts
from wootz._images.results import Finding
from wootz._images.suppression import overlaps

Corners = tuple[float, float, float, float]

# Light enough for black text. White is kept for the truth.
_COLORS = (
    "#ffd400", "#35d0ff", "#ff7ac6", "#6fe86f", "#ff9a3d",
    "#b99cff", "#2fe6c3", "#ff7b6e", "#c9e84a", "#8fb2ff",
)  # fmt: skip
_LEAST_SIDE = 320  # Of a picture that has room for a label.
_LEAST_FONT_SIZE = 11
_LONGEST_LABEL = 40
_DASH = 4


def picture_of(path: str, findings: Sequence[Finding], labels: Sequence[str]) -> Image.Image:
    """The upright image with its findings, at its own size unless that is too small to write on."""
    image = decoding.decode(path, "RGB")
    size = image.size
    if (zoom := math.ceil(_LEAST_SIDE / max(size))) > 1:
        image = image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST)
    return draw(image, findings, size, labels=labels)


def draw(
    image: Image.Image,
    findings: Sequence[Finding],
    size: tuple[int, int],
    truth: Sequence[Finding] = (),
    *,
    labels: Sequence[str] = (),
) -> Image.Image:
    """Returns a copy in RGB. Findings are solid and coloured, and the truth is thin, dashed and white.

    `size` is the upright original's, in whose pixels the boxes are. Given the model's `labels`, a class has
    the same colour in every picture.
    """
    canvas = _Canvas(image, size)
    names = dict.fromkeys([*labels, *sorted(each.label for each in findings)])
    colors = {name: _COLORS[place % len(_COLORS)] for place, name in enumerate(names)}
    for each in reversed(findings):
        if each.box:
            canvas.outline(each.box, colors[each.label])
    for each in truth:
        if each.box:
            canvas.dash(each.box)

    for each in findings:
        canvas.plan_tag(each.label, f" {each.confidence:.0%}", each.box, colors[each.label])
    for each in truth:
        if not _is_found(each, findings):
            canvas.plan_tag(each.label if each.box else f"truth: {each.label}", "", each.box, "white")
    return canvas.finish()


def _is_found(truth: Finding, findings: Sequence[Finding]) -> bool:
    """If so, a second tag would only hide more of the image."""
    boxes = [each.box for each in findings if each.box and each.label == truth.label]
    return bool(truth.box and boxes) and bool(_overlaps(truth.box, boxes).max() >= 0.5)


def _overlaps(box: Corners | None, others: Sequence[Corners]) -> np.ndarray:
    return overlaps(np.array([box], np.float32), np.array(others, np.float32).reshape(-1, 4))


class _Canvas:
    def __init__(self, image: Image.Image, size: tuple[int, int]) -> None:
        self._image = image.convert("RGB")
        self._pen = ImageDraw.Draw(self._image)
        self._scale = image.width / size[0], image.height / size[1]
        side = math.sqrt(image.width * image.height)
        self._stroke = max(round(side / 300), 2)
        self._font_size = max(round(side / 42), _LEAST_FONT_SIZE)
        self._tags: list[tuple[Corners, str, fonts.Font, str]] = []
        self._caption_bottom = 0.0

    def _in_pixels(self, box: Corners) -> Corners:
        across, down = self._scale
        left, right = sorted(min(max(round(x * across), 0), self._image.width - 1) for x in box[::2])
        top, bottom = sorted(min(max(round(y * down), 0), self._image.height - 1) for y in box[1::2])
        return left, top, right, bottom

    def outline(self, box: Corners, color: str) -> None:
        self._pen.rectangle(self._in_pixels(box), outline=color, width=self._stroke)

    def dash(self, box: Corners) -> None:
        """White on black, to show on any background."""
        left, top, right, bottom = map(int, self._in_pixels(box))
        self._pen.rectangle((left, top, right, bottom), outline="black")
        across = [(x, y) for x in range(left, right + 1) for y in (top, bottom)]
        down = [(x, y) for y in range(top, bottom + 1) for x in (left, right)]
        self._pen.point([(x, y) for x, y in across + down if (x - left + y - top) // _DASH % 2 == 0], "white")

    def plan_tag(self, label: str, ending: str, box: Corners | None, color: str) -> None:
        """Puts it at that edge of the box where it hides the least of earlier tags; or in the caption."""
        size = self._font_size if box else round(1.4 * self._font_size)
        text, font = self._fitted(label, ending, size)
        width, height = font.getlength(text) + size / 2, round(1.3 * size)
        if box is None:
            place = (0.0, self._caption_bottom, width, self._caption_bottom + height)
            self._caption_bottom += height
        else:
            left, top, _, bottom = self._in_pixels(box)
            x = max(min(left, self._image.width - width), 0)
            lowest = self._image.height - height
            tops = [max(min(y, lowest), 0) for y in (top - height, top, bottom, bottom - height)]
            taken = [tag[0] for tag in self._tags]
            places = [(x, y, x + width, y + height) for y in tops]
            place = min(places, key=lambda each: float(_overlaps(each, taken).sum()))
        self._tags.append((place, text, font, color))

    def _fitted(self, label: str, ending: str, size: int) -> tuple[str, fonts.Font]:
        for length in range(min(len(label), _LONGEST_LABEL), 0, -1):
            text, font = fonts.typeset(label[:length] + "…" * (length < len(label)), size)
            if length == 1 or font.getlength(text + ending) + size / 2 <= self._image.width:
                return text + ending, font
        return fonts.typeset(ending, size)

    def finish(self) -> Image.Image:
        """The first tags are the most confident, and so go on top."""
        for (left, top, right, bottom), text, font, color in reversed(self._tags):
            self._pen.rectangle((left, top, right - 1, bottom - 1), color)
            self._pen.text(((left + right) / 2, (top + bottom) / 2), text, "black", font, anchor="mm")
        return self._image

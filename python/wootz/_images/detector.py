"""How a detector is built and trained.

It has no anchors. Each cell of one grid says how likely it is the centre of an object of each class, and
how far that object's sides are. The targets are Gaussians, as in "Training-Time-Friendly Network for
Real-Time Object Detection" (Liu et al., 2020), so that many cells learn from each box.
"""

import math
from collections.abc import Sequence

import numpy as np

from wootz import layers, losses, ops
from wootz._arrays import Array
from wootz._graph import Graph, Value
from wootz._images.backbones import conv_block
from wootz._images.description import Description
from wootz._images.examples import Example
from wootz._images.heat_maps import Grid
from wootz._images.preparation import Augmentation, View
from wootz._images.recipe import Head, Method, typical_size
from wootz._images.results import Round

_STRIDE, _COARSEST_STRIDE = 8, 32
_USUAL_SIDE, _LARGEST_SIDE = 384, 640
_SMALL_BOX = 20  # Pixels. The input grows until nine boxes in ten are at least so large.
_BOX_WEIGHT = 5


class Detector:
    def __init__(self, labels: list[str], examples: Sequence[Example], method: Method) -> None:
        width, height = _input_size(examples)
        self.description = Description("detector", labels, width, height, 3)
        self.augmentation = Augmentation((0.75, 1.25), stretch=0.1, shift=0.05, light=0.25, flips=True)
        self.batch_size = 4  # Each image has thousands of cells to learn from.
        self.learning_rate = 2e-3
        count = len(examples)
        epochs = {Method.FROZEN: 30, Method.FINE_TUNED: 20, Method.FROM_SCRATCH: 60}[method]
        samples = min(max(epochs * count, 3000), max(40_000, 3 * count))
        self.steps = math.ceil(samples / self.batch_size)
        self.stages = int(math.log2(_COARSEST_STRIDE))
        self.kept_views = 0
        self._grid = Grid(width // _STRIDE, height // _STRIDE, len(labels))

    def features(self, maps: list[Value]) -> list[Value]:
        return maps[-3:]

    def head(self, graph: Graph, features: list[Value]) -> Head:
        grid = self._grid
        x = _pyramid(features)
        # At first a cell is empty with a probability of 98%, or the many empty ones would swamp the loss.
        logits = layers.conv(conv_block(x, 64, 3, "class_tower"), grid.classes, 1, name="classes") - 4
        sides = layers.conv(conv_block(x, 64, 3, "box_tower"), 4, 1, name="sides")

        cells = grid.columns * grid.rows
        reach = ops.exp(ops.minimum(ops.reshape(sides, (None, cells, 4)) * 0.5, 5))
        cell = np.array([1 / grid.columns, 1 / grid.rows] * 2)
        boxes = reach * (2 * cell * [-1, -1, 1, 1]) + np.tile(grid.centres(), 2)
        peaks = ops.where(
            logits >= layers.pool(logits, "max", 3, strides=1, padding="same"), ops.sigmoid(logits), 0
        )
        outputs = {"scores": ops.reshape(peaks, (None, cells, grid.classes)), "boxes": boxes}

        heat = graph.input("heat", (None, *logits.shape[1:]))
        true_boxes = graph.input("true_boxes", (None, cells, 4))
        shares = graph.input("shares", (None, cells))
        total = _focal_loss(logits, heat) + _BOX_WEIGHT * ops.sum(shares * _overlap_loss(boxes, true_boxes))
        return Head(outputs, [heat, true_boxes, shares], total / ops.maximum(ops.sum(shares), 1))

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> list[Array]:
        maps = [self._grid.targets(each, view) for each, view in zip(examples, views, strict=True)]
        return [np.stack(kind) for kind in zip(*maps, strict=True)]

    def merit(self, result: Round) -> tuple[float, ...]:
        return result.score, -result.validation_loss


def _input_size(examples: Sequence[Example]) -> tuple[int, int]:
    width, height = typical_size(examples)
    longer = max(width, height)
    fractions = [
        np.sqrt((each.boxes.corners[:, 2:] - each.boxes.corners[:, :2]).prod(1))
        / max(each.width, each.height)
        for each in examples
        if each.boxes is not None
    ]
    needed = _SMALL_BOX / np.quantile(np.concatenate(fractions), 0.1)
    scale = min(max(needed, min(longer, _USUAL_SIDE)), _LARGEST_SIDE) / longer
    columns, rows = (max(round(side * scale / _COARSEST_STRIDE), 2) for side in (width, height))
    return columns * _COARSEST_STRIDE, rows * _COARSEST_STRIDE


def _pyramid(maps: list[Value]) -> Value:
    """Merges the coarser maps, which see large objects whole, into the finest."""
    x = None
    for level, each in reversed(list(enumerate(maps))):
        side = conv_block(each, 128, 1, f"lateral{level}")
        if x is not None:
            side = side + ops.resize(x, side.shape[1] or 0, side.shape[2] or 0, "nearest")
        x = conv_block(side, 128, 3, f"merge{level}")
    assert x is not None
    return x


def _focal_loss(logits: Value, heat: Value) -> Value:
    """Cross-entropy, with little weight on what is already right, or is wrong but near a centre."""
    is_centre = heat >= 1
    p, far = ops.sigmoid(logits), (1 - heat) * (1 - heat)
    error = ops.where(is_centre, 1 - p, p * far)
    return ops.sum(error * error * losses.binary_cross_entropy(logits, ops.cast(is_centre, "float32")))


def _overlap_loss(a: Value, b: Value) -> Value:
    """One minus the generalised intersection over union, which has a slope for boxes that do not meet."""

    def area(low: Value, high: Value) -> Value:
        sides = ops.maximum(high - low, 0)
        return sides[..., 0] * sides[..., 1]

    (a_low, a_high), (b_low, b_high) = ((each[..., :2], each[..., 2:]) for each in (a, b))
    shared = area(ops.maximum(a_low, b_low), ops.minimum(a_high, b_high))
    union = area(a_low, a_high) + area(b_low, b_high) - shared + 1e-9
    hull = area(ops.minimum(a_low, b_low), ops.maximum(a_high, b_high)) + 1e-9
    return 2 - shared / union - union / hull

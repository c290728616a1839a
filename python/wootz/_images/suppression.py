"""From a detector's scores and boxes for every cell to one box for each object."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wootz._images.examples import Floats
from wootz._images.results import Finding

DEFAULT_CONFIDENCE = 0.3
MOST_DETECTIONS = 300

_MOST_CANDIDATES = 1000  # Suppression compares every pair of them.
_SAME_OBJECT_IOU = 0.5


class Detections(NamedTuple):
    """Those of one image, the most confident first."""

    corners: Floats
    classes: NDArray[np.intp]
    scores: Floats

    def select(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Detections":
        return Detections(self.corners[which], self.classes[which], self.scores[which])

    def findings(self, labels: Sequence[str]) -> list[Finding]:
        rows = zip(self.classes.tolist(), self.scores.tolist(), self.corners.tolist(), strict=True)
        return [Finding(labels[index], score, tuple(box)) for index, score, box in rows]


def detect(scores: Floats, boxes: Floats, size: tuple[int, int], confidence: float) -> Detections:
    """Takes the model's outputs for one image, and the width and height of the upright original."""
    # A score of zero is the model's way to say that a cell is no peak.
    cells, classes = np.nonzero(scores >= confidence if confidence else scores > 0)
    corners = boxes[cells].clip(0, 1) * np.array([*size, *size], np.float32)
    found = Detections(corners, classes, scores[cells, classes])
    found = found.select((corners[:, 2:] > corners[:, :2]).all(axis=1))
    found = found.select(np.argsort(-found.scores, kind="stable")[:_MOST_CANDIDATES])

    kept = np.ones(len(found.scores), bool)
    for index in np.flatnonzero(np.bincount(found.classes) > 1):
        rivals = found.classes == index
        kept[rivals] = _survivors(found.corners[rivals])
    return found.select(np.flatnonzero(kept)[:MOST_DETECTIONS])


def _survivors(corners: Floats) -> NDArray[np.bool_]:
    """Greedy non-maximum suppression: a box that is itself suppressed suppresses no other."""
    covers = np.triu(overlaps(corners, corners) > _SAME_OBJECT_IOU, 1)
    kept = np.ones(len(corners), bool)
    for row in np.flatnonzero(covers.any(axis=1)):
        if kept[row]:
            kept &= ~covers[row]
    return kept


def overlaps(rows: Floats, columns: Floats) -> Floats:
    """The intersection over union of each box of `rows` with each of `columns`."""

    def shared_length(axis: int) -> Floats:
        start = np.maximum.outer(rows[:, axis], columns[:, axis])
        end = np.minimum.outer(rows[:, axis + 2], columns[:, axis + 2])
        length: Floats = np.maximum(end - start, 0)
        return length

    shared = shared_length(0) * shared_length(1)
    union = np.add.outer(_areas(rows), _areas(columns)) - shared
    ratios: Floats = shared / np.maximum(union, np.finfo(np.float32).tiny)
    return ratios


def _areas(corners: Floats) -> Floats:
    return (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])

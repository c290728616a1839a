"""What a folder of images holds: names, labels and boxes, but no pixels."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Task: TypeAlias = Literal["classifier", "detector"]
Split: TypeAlias = Literal["train", "validation", "test"]
Floats: TypeAlias = NDArray[np.float32]


class Boxes(NamedTuple):
    corners: Floats
    """[n, 4]: left, top, right and bottom, in pixels of the upright image."""
    classes: NDArray[np.int32]
    ignored: NDArray[np.bool_]
    """VOC's `difficult` and COCO's `iscrowd`: finding these is neither right nor wrong."""


@dataclass(frozen=True, slots=True)
class Example:
    path: str
    width: int
    """Of the upright image, as is the height."""
    height: int
    is_grey: bool
    label: int = -1
    """For a classifier: an index into the labels."""
    boxes: Boxes | None = None
    """For a detector. With none in it, the image shows only background."""

    def wanted_classes(self) -> list[int]:
        """Its label, or the class of each box that is not ignored."""
        if self.boxes is None:
            return [self.label]
        return [int(index) for index in self.boxes.classes[~self.boxes.ignored]]


class Skipped(NamedTuple):
    """A file, or a part of one, that was left out."""

    path: str
    reason: str


@dataclass
class Dataset:
    labels: list[str]
    splits: dict[Split, list[Example]]
    """The folder's own splits, none of them empty. A folder that has none is all "train"."""
    skipped: list[Skipped] = field(default_factory=list)

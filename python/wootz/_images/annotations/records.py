"""What an annotation file says of one image, in the same terms for all formats."""

import math
import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

from wootz._images.listing import composed


@dataclass(slots=True)
class Record:
    source: str
    """The annotation file."""
    names: list[str]
    """What the image may be called, as it is written, the likeliest first."""
    size: tuple[float, float] | None = None
    """The width and height of the image on which the boxes were drawn."""
    labels: list[str] = field(default_factory=list)
    corners: "array[float]" = field(default_factory=lambda: array("d"))
    """Four for each label: left, top, right and bottom."""
    ignored: bytearray = field(default_factory=bytearray)
    faults: list[str] = field(default_factory=list)
    """Why other boxes were left out."""

    def add(self, label: object, corners: Sequence[float], *, ignored: bool = False) -> None:
        name = composed(text(label))
        if not name:
            self.faults.append("a box has no label")
        elif "\N{REPLACEMENT CHARACTER}" in name:
            self.faults.append(f"the label '{name}' is garbled: save the file as UTF-8")
        elif not all(map(math.isfinite, corners)):
            self.faults.append(f"a box of '{name}' has a coordinate that is missing or not a number")
        else:
            self.labels.append(sys.intern(name))
            self.corners.extend(corners)
            self.ignored.append(ignored)

    def absorb(self, other: "Record") -> None:
        self.labels += other.labels
        self.corners += other.corners
        self.ignored += other.ignored
        self.faults += other.faults


def text(value: object) -> str:
    """Empty unless the value is a string or a number. Programs write the same id as 1, 1.0 and "1"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if isinstance(value, str | int | float) else ""


def number(value: object) -> float:
    """NaN unless the value is a number, or a string of one."""
    try:
        return float(text(value))
    except ValueError:
        return math.nan


def is_set(flag: object) -> bool:
    return text(flag).lower() in ("true", "yes") or number(flag) > 0


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    size = number(width), number(height)
    return size if all(1 <= each < math.inf for each in size) else None  # Some programs write zeros.

"""Values with more axes than Core ML allows, between two reshapes, as in a pixel shuffle."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from wootz._coreml.write.builder import Builder, Size, Var, fixed

MAX_RANK = 5


@dataclass
class Wide:
    elements: Var  # In their order, in any shape.
    sizes: list[Size]  # One may be -1.

    def transposed(self, build: Builder, order: Sequence[int]) -> "Wide":
        """Moves one axis at a time to its place, which takes only four."""
        x, axes = self.elements, list(range(len(order)))
        for place, axis in enumerate(order):
            at = axes.index(axis)
            if at != place:
                groups = axes[:place], axes[place:at], [axis], axes[at + 1 :]
                sizes = [_product(build, [self.sizes[each] for each in group]) for group in groups]
                x = build("transpose", x=build.reshape(x, sizes), perm=[0, 2, 1, 3])
                axes.insert(place, axes.pop(at))
        return Wide(x, [self.sizes[axis] for axis in order])


def _product(build: Builder, sizes: list[Size]) -> Size:
    def multiply(left: Size, right: Size) -> Size:
        return (
            left * right
            if isinstance(left, int) and isinstance(right, int)
            else build("mul", x=left, y=right)
        )

    return -1 if -1 in map(fixed, sizes) else functools.reduce(multiply, sizes, 1)

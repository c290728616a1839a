"""Spreads an image's boxes over a detector's grid, as the targets of its cells."""

from typing import NamedTuple

import numpy as np

from wootz._images.examples import Example, Floats
from wootz._images.preparation import View

_SPREAD = 0.09  # A Gaussian's deviation, as a part of its box's side.
_LEAST_VISIBLE = 0.3  # A box that a window cuts to less of its area is ignored.
_IGNORED = 0.999  # Heat this close to a centre's is no centre, and costs nothing if taken for one.


class Grid(NamedTuple):
    columns: int
    rows: int
    classes: int

    def centres(self) -> Floats:
        """[cells, 2]: x and y, in fractions of the input."""
        y, x = np.mgrid[: self.rows, : self.columns] + 0.5
        return np.stack([x / self.columns, y / self.rows], -1).reshape(-1, 2).astype(np.float32)

    def targets(self, example: Example, view: View) -> tuple[Floats, Floats, Floats]:
        """The heat, [rows, columns, classes]; each cell's box; and its share of that box's loss."""
        heat = np.zeros((self.rows, self.columns, self.classes), np.float32)
        boxes = np.zeros((self.rows, self.columns, 4), np.float32)
        shares = np.zeros((self.rows, self.columns), np.float32)
        claims = np.zeros_like(shares)

        assert example.boxes is not None
        size: Floats = np.array([example.width, example.height] * 2, np.float32)
        whole = view.place(example.boxes.corners / size)
        visible = whole.clip(0, 1)
        areas, whole_areas = ((each[:, 2:] - each[:, :2]).prod(1) for each in (visible, whole))
        ignored = example.boxes.ignored | (areas < _LEAST_VISIBLE * whole_areas)
        for index in np.flatnonzero(areas > 0):
            left, top, right, bottom = visible[index].tolist()
            (columns, across), (rows, down) = _bell(left, right, self.columns), _bell(top, bottom, self.rows)
            bell = np.outer(down, across)
            own_heat = heat[rows, columns, example.boxes.classes[index]]
            np.maximum(own_heat, _IGNORED if ignored[index] else bell, out=own_heat)
            if not ignored[index]:
                # Where boxes overlap, a cell learns the one whose centre is nearer.
                won = bell > claims[rows, columns]
                claims[rows, columns][won] = bell[won]
                boxes[rows, columns][won] = visible[index]
                shares[rows, columns][won] = bell[won] / bell.sum()
        return heat, boxes.reshape(-1, 4), shares.reshape(-1)


def _bell(low: float, high: float, cells: int) -> tuple[slice, Floats]:
    """Along one axis: the cells near a box's centre, and a Gaussian that is 1 in the cell that has it."""
    centre = min(int((low + high) / 2 * cells), cells - 1)
    deviation = max(_SPREAD * (high - low) * cells, 0.35)
    reach = int(3 * deviation)
    first, last = max(centre - reach, 0), min(centre + reach + 1, cells)
    distances = np.arange(first - centre, last - centre, dtype=np.float32) / deviation
    return slice(first, last), np.exp(-0.5 * distances**2)

"""How far one of Wootz's results is from stock's, and how far it may be."""

import numpy as np

from wootz._verify.values import RESERVE_SHAPE, Array, TensorList, Value, flatten

# Of a result's largest value. Sums of a million floats in two orders differ by about that.
_CLOSE = 1e-4

# A result that is all rounding error is a random number, and so is what noise makes of it.
_MARGIN = 8

_FEW_ROUNDINGS = 4 * float(np.finfo(np.float32).eps)
_UNDERFLOW = 16 * float(np.finfo(np.float32).tiny)


class Difference:
    """Finite floats must be close. All other elements must be equal."""

    def __init__(self, actual: Value, expected: Value, replaced: Array | None = None) -> None:
        """A variable's new value is judged by its change from the `replaced` one, which is far smaller."""
        self._form = expected
        self._expected = _elements(expected, expected)
        self._actual = _elements(actual, expected) if _is_like(actual, expected) else None
        self._forms = f"is {_describe(actual)}, and on stock {_describe(expected)}"
        self._gap = self._floor = self._allowed = 0.0
        self._unequal = np.zeros(0, np.intp)
        self.largest = 0.0  # Relative to the largest value, or to 1 if that is less.
        if self._actual is None:
            self.largest = np.inf
        elif not np.array_equal(self._actual, self._expected):
            self._measure(self._actual, replaced)

    def _measure(self, actual: Array, replaced: Array | None) -> None:
        expected = self._expected
        self._unequal = np.flatnonzero(_unequal(actual, expected))
        size = _largest(_gaps(0, expected))
        self.largest = _largest(_gaps(actual, expected)) / max(size, 1)
        if expected.dtype.kind != "f":
            return
        if self._unequal.size:
            self.largest = np.inf
        if replaced is not None and replaced.shape == expected.shape:
            size = min(size, _largest(_gaps(replaced, expected)))
        self._gap = _largest(_gaps(actual, expected, _FEW_ROUNDINGS))
        self._floor = self._allowed = _CLOSE * size + _UNDERFLOW

    @property
    def is_allowed(self) -> bool:
        return self._actual is not None and self._gap <= self._allowed and not self._unequal.size

    def allow_for(self, variation: Value) -> None:
        """Takes another right answer as a measure of how far right answers may be from stock's."""
        if self._actual is None or not _is_like(variation, self._form):
            return
        other = _elements(variation, self._form)
        self._unequal = self._unequal[~_unequal(other, self._expected).ravel()[self._unequal]]
        if self._expected.dtype.kind == "f":
            moved = _largest(_gaps(other, self._expected, _FEW_ROUNDINGS))
            self._allowed = max(self._allowed, self._floor + _MARGIN * moved)

    def __str__(self) -> str:
        if self._actual is None:
            return self._forms
        actual, expected = self._actual, self._expected
        if self._unequal.size:
            worst, extent = self._unequal[0], f"{self._unequal.size:,} of {expected.size:,} elements differ"
        else:
            gaps = _gaps(actual, expected, _FEW_ROUNDINGS)
            worst, extent = gaps.argmax(), f"rounding explains a difference of {self._allowed:.2g}"
        index = [int(each) for each in np.unravel_index(worst, expected.shape)]
        place = f" at {index}".replace(", ", ",") if index else ""
        return f"is {actual.flat[worst]!s}{place}, and on stock {expected.flat[worst]!s}; {extent}"


def _gaps(actual: Array | int, expected: Array, slack: float = 0) -> Array:
    """Returns how far apart the elements are, past a `slack` of their size; 0 where one is not finite."""
    with np.errstate(invalid="ignore"):
        gaps = np.abs(np.subtract(actual, expected, dtype=np.float64))
        if slack:
            gaps -= slack * np.abs(expected.astype(np.float64))
    return np.where(np.isfinite(gaps), gaps, 0)


def _largest(values: Array) -> float:
    return float(values.max(initial=0))


def _unequal(actual: Array, expected: Array) -> Array:
    unequal = np.asarray(actual != expected)
    if expected.dtype.kind == "f":
        unequal &= ~(np.isfinite(actual) & np.isfinite(expected)) & ~(np.isnan(actual) & np.isnan(expected))
    return unequal


def _is_like(value: Value, form: Value) -> bool:
    """An item of a list that was never set reads as zeros."""
    if isinstance(form, TensorList) and isinstance(value, TensorList):
        return len(value.items) == len(form.items) and all(
            item is None or (not item.any() if like is None else _is_like(item, like))
            for item, like in zip(value.items, form.items, strict=True)
        )
    if isinstance(form, TensorList) or isinstance(value, TensorList):
        return False
    return form.shape == RESERVE_SHAPE or (value.dtype, value.shape) == (form.dtype, form.shape)


def _elements(value: Value, form: Value) -> Array:
    if isinstance(form, TensorList) and isinstance(value, TensorList):
        pairs = [(item, like) for item, like in zip(value.items, form.items, strict=True) if like is not None]
        items = [np.zeros_like(like) if item is None else _elements(item, like) for item, like in pairs]
        return flatten(items, form.dtype)
    assert not isinstance(form, TensorList) and not isinstance(value, TensorList)
    return form if form.shape == RESERVE_SHAPE else value


def _describe(value: Value) -> str:
    if isinstance(value, TensorList):
        shapes = dict.fromkeys(_describe(item) for item in value.items if item is not None)
        return f"a list of {len(value.items)} items: {', '.join(list(shapes)[:3]) or 'none set'}"
    return f"{value.dtype}[{','.join(map(str, value.shape))}]"

"""Brings what users give to the arrays that the extension takes. Nothing is copied that need not be."""

import contextlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wootz import _native

Array: TypeAlias = NDArray[Any]


def as_array(given: Any, name: str) -> Array:
    """Takes an array, anything that offers DLPack or numpy's protocols, a number, or nested lists."""
    if not isinstance(given, np.ndarray) and hasattr(given, "__dlpack__"):
        # One that is on a GPU, say, may still have another way to numpy, or a better message.
        with contextlib.suppress(BufferError, RuntimeError, TypeError):
            given = np.from_dlpack(given)
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"'{name}' is not a regular array: {error}") from None
    if array.dtype.kind not in "biuf":
        what = type(given).__name__ if array.dtype == object and array.ndim == 0 else array.dtype
        what = "text" if array.dtype.kind == "U" else what
        raise TypeError(f"'{name}' must hold real numbers or bools, not {what}")
    return array


def to_tensor(given: Any, dtype: DTypeLike, name: str) -> Array:
    """Returns a dense, aligned array of this type. Only rounding may be lost on the way."""
    array, wanted = as_array(given, name), np.dtype(dtype)
    if array.ndim > _native.MAX_RANK:
        raise ValueError(f"'{name}' has {array.ndim} axes, but the limit is {_native.MAX_RANK}")
    if array.dtype != wanted:
        array = _convert(array, wanted, name)
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def to_constant(given: Any, name: str) -> Array:
    """As `to_tensor`, with the nearest of a graph's types."""
    array = as_array(given, name)
    if array.dtype.kind in "iu":
        return to_tensor(array, np.int32 if np.can_cast(array.dtype, np.int32) else np.int64, name)
    return to_tensor(array, np.bool_ if array.dtype.kind == "b" else np.float32, name)


def _convert(array: Array, wanted: np.dtype[Any], name: str) -> Array:
    if wanted.kind != "f" and array.size:
        if array.dtype.kind == "f":
            raise TypeError(f"'{name}' is {array.dtype}, but must be {wanted}: cast it yourself")
        least, most = (0, 1) if wanted.kind == "b" else (np.iinfo(wanted).min, np.iinfo(wanted).max)
        for number in (int(array.min()), int(array.max())):
            if not least <= number <= most:
                raise ValueError(f"'{name}' has {number}, which is outside the range of {wanted}")
    try:
        with np.errstate(all="ignore", over="raise"):
            return array.astype(wanted, order="C")
    except FloatingPointError:
        raise ValueError(f"'{name}' has a number that is too large for {wanted}") from None

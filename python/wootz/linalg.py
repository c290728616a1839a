"""Linear algebra on the CPU, for arrays of any strides, which are read in place.

It computes in float32 if all operands are floats no wider than that, and else in float64. A matrix that is
singular, or not positive definite, raises `numpy.linalg.LinAlgError`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wootz import _arrays, _native
from wootz._arrays import Array

__all__ = ["cholesky", "lstsq", "matmul", "solve"]


def matmul(a: ArrayLike, b: ArrayLike) -> Any:
    """As `a @ b`, of matrices or vectors."""
    left, right = _operands(a=a, b=b)
    rows, columns = left[None] if left.ndim == 1 else left, _columns(right)
    product = np.empty((rows.shape[0], columns.shape[1]), left.dtype)
    _native.matmul(rows, columns, product)
    return product.reshape(left.shape[:-1] + right.shape[1:])[()]


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """Returns the x for which `a @ x` is `b`, a vector or a matrix."""
    return _solution(_native.solve, a, b)


def lstsq(a: ArrayLike, b: ArrayLike) -> Array:
    """Returns the x that makes `a @ x - b` least; of several, the shortest."""
    return _solution(_native.lstsq, a, b)


def cholesky(a: ArrayLike) -> Array:
    """Returns the lower triangular l for which `l @ l.T` is `a`, which must be symmetric."""
    (matrix,) = _operands(a=a)
    _require_matrix(matrix)
    lower = np.empty(matrix.shape, matrix.dtype)
    _native.cholesky(matrix, lower)
    return lower


def _solution(solver: Callable[[Array, Array, Array], None], a: ArrayLike, b: ArrayLike) -> Array:
    matrix, right = _operands(a=a, b=b)
    _require_matrix(matrix)
    x = np.empty(matrix.shape[1:] + right.shape[1:], matrix.dtype)
    solver(matrix, _columns(right), _columns(x))
    return x


def _operands(**given: ArrayLike) -> list[Array]:
    arrays = {name: _arrays.as_array(each, name) for name, each in given.items()}
    for name, array in arrays.items():
        if array.ndim not in (1, 2):
            raise ValueError(f"'{name}' has the shape {array.shape}, but must be a matrix or a vector")
    narrow = all(array.dtype.kind == "f" and array.itemsize <= 4 for array in arrays.values())
    return [
        _whole_strides(array.astype(np.float32 if narrow else np.float64, copy=False))
        for array in arrays.values()
    ]


def _whole_strides(array: Array) -> Array:
    """The library counts strides in elements; a field of a record, for one, has others."""
    fits = array.flags.aligned and not any(stride % array.itemsize for stride in array.strides)
    return array if fits else array.copy()


def _require_matrix(a: Array) -> None:
    if a.ndim != 2:
        raise ValueError(f"'a' has the shape {a.shape}, but must be a matrix")


def _columns(array: Array) -> Array:
    return array[:, None] if array.ndim == 1 else array

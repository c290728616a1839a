"""Graphs, and their values with the operators."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from types import EllipsisType
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wootz import _arguments, _arrays, _native
from wootz._arguments import Shape, ShapeLike
from wootz._native import Binary, Unary

Operand: TypeAlias = "Value | ArrayLike"
_Index: TypeAlias = int | slice | EllipsisType | None


class Graph:
    """Records arithmetic on values, and checks types and shapes as it goes. A `Model` runs it.

    The seed decides the first weights, and all random draws.
    """

    def __init__(self, seed: int = 0) -> None:
        if _arguments.integer(seed, "seed") < 0:
            raise ValueError(f"'seed' is {seed}, but must not be negative")
        self._handle = _native.Graph(seed)

    def input(self, name: str, shape: ShapeLike, dtype: DTypeLike = "float32") -> "Value":
        """The shape includes the batch's axis. None is a size that is not fixed."""
        sizes = _arguments.integers(shape, "shape", none=_native.ANY)
        return Value(self._handle.input(name, sizes, _arguments.dtype(dtype)))

    def weight(self, name: str, initial: ArrayLike) -> "Value":
        """A float32 value that is trained."""
        return Value(self._handle.weight(name, _arrays.to_tensor(initial, np.float32, "initial")))

    def constant(self, array: ArrayLike) -> "Value":
        """Floats of any width become float32."""
        return Value(self._handle.constant(_arrays.to_constant(array, "array")))


def _operator(op: Binary, reflected: bool = False) -> Callable[["Value", Operand], "Value"]:
    def apply(self: "Value", other: Operand) -> "Value":
        return binary(op, other, self) if reflected else binary(op, self, other)

    return apply


class Value:
    """A tensor of a graph, which has elements only while a model runs. It keeps its graph alive.

    It has numpy's arithmetic, comparisons, `&`, `|`, `~` and `@`, and its indexing by integers, slices, None
    and `...`. A number or an array beside it becomes a constant of its type.
    """

    def __init__(self, handle: _native.Value) -> None:
        self._handle = handle

    @property
    def shape(self) -> Shape:
        """None is a size that is not fixed."""
        return _arguments.to_shape(self._handle.shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._handle.dtype().name)

    def __repr__(self) -> str:
        return f"Value(shape={self.shape}, dtype={self.dtype})"

    __add__, __radd__ = _operator(Binary.add), _operator(Binary.add, True)
    __sub__, __rsub__ = _operator(Binary.subtract), _operator(Binary.subtract, True)
    __mul__, __rmul__ = _operator(Binary.multiply), _operator(Binary.multiply, True)
    __truediv__, __rtruediv__ = _operator(Binary.divide), _operator(Binary.divide, True)
    __pow__, __rpow__ = _operator(Binary.power), _operator(Binary.power, True)
    __matmul__, __rmatmul__ = _operator(Binary.matmul), _operator(Binary.matmul, True)
    __and__, __rand__ = _operator(Binary.logical_and), _operator(Binary.logical_and, True)
    __or__, __ror__ = _operator(Binary.logical_or), _operator(Binary.logical_or, True)
    __lt__, __le__ = _operator(Binary.less), _operator(Binary.less_equal)
    __gt__, __ge__ = _operator(Binary.greater), _operator(Binary.greater_equal)
    __eq__, __ne__ = _operator(Binary.equal), _operator(Binary.not_equal)  # type: ignore[assignment]
    __hash__ = object.__hash__
    __array_ufunc__ = None  # So that numpy leaves `array + value` to us.
    __iter__ = None  # Python would otherwise index a size that is not fixed for ever.

    def __neg__(self) -> "Value":
        return unary(Unary.negate, self)

    def __abs__(self) -> "Value":
        return unary(Unary.abs, self)

    def __invert__(self) -> "Value":
        return unary(Unary.logical_not, self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value has no truth until a model runs: use wootz.ops.where, `&`, `|` or `~`")

    def __getitem__(self, key: _Index | tuple[_Index, ...]) -> "Value":
        indices = key if isinstance(key, tuple) else (key,)
        skipped = len(self.shape) - sum(index is not None and index is not ... for index in indices)
        if skipped < 0 or sum(index is ... for index in indices) > 1:
            raise IndexError(f"{key!r} has too many indices for the shape {self.shape}")
        x, axis = self._handle, 0
        for index in indices:
            if index is ...:
                axis += skipped
            elif index is None:
                x, axis = _insert_axis(x, axis), axis + 1
            elif isinstance(index, slice):
                x, axis = _slice(x, axis, index), axis + 1
            else:
                x = _pick(x, axis, index)
        return Value(x)


def _insert_axis(x: _native.Value, axis: int) -> _native.Value:
    # Added last, it leaves each size that is not fixed on its axis.
    rank = len(x.shape())
    longer = _native.reshape(x, [_native.KEEP] * rank + [1])
    return longer if axis == rank else _native.transpose(longer, [*range(axis), rank, *range(axis, rank)])


def _slice(x: _native.Value, axis: int, index: slice) -> _native.Value:
    if index == slice(None):
        return x
    step = 1 if index.step is None else _arguments.integer(index.step, "step")
    first, last = (0, 2**63 - 1) if step > 0 else (2**63 - 1, -(2**63))
    start = first if index.start is None else _arguments.integer(index.start, "start")
    stop = last if index.stop is None else _arguments.integer(index.stop, "stop")
    return _native.slice(x, axis, start, stop, step)


def _pick(x: _native.Value, axis: int, index: int) -> _native.Value:
    if isinstance(index, bool) or not isinstance(index, numbers.Integral):
        raise TypeError(f"an index is an integer, a slice, None or ..., not {index!r}: see wootz.ops.gather")
    size = x.shape()[axis]
    if size != _native.ANY and not -size <= index < size:
        raise IndexError(f"the index {index} is outside an axis of size {size}")
    one = _slice(x, axis, slice(index, index + 1 or None))
    return _native.gather(one, _native.scalar(_native.cast(one, _native.DType.int32), 0), axis)


def handle(given: Value, name: str) -> _native.Value:
    if not isinstance(given, Value):
        raise TypeError(f"'{name}' must be a wootz.Value, from a Graph, not {type(given).__name__}")
    return given._handle


def optional_handle(given: Value | None, name: str) -> _native.Value | None:
    return None if given is None else handle(given, name)


def handles(given: Value | Iterable[Value], name: str) -> list[_native.Value]:
    """Takes one value or several."""
    if not isinstance(given, Iterable) or isinstance(given, np.ndarray):
        return [handle(given, name)]  # type: ignore[arg-type]
    return [handle(each, f"{name}[{index}]") for index, each in enumerate(given)]


def one_or_all(results: Sequence[_native.Value]) -> Any:
    return Value(results[0]) if len(results) == 1 else [Value(result) for result in results]


def beside(like: _native.Value, given: Operand, name: str) -> _native.Value:
    """Makes a number or an array a constant with the graph and the type of `like`."""
    if isinstance(given, Value):
        return given._handle
    array = _arrays.to_tensor(given, like.dtype().name, name)
    # A custom op's gradient can make only scalars, which pass through a double.
    is_scalar = array.ndim == 0 and (array.dtype != np.int64 or abs(int(array)) <= 2**53)
    return _native.scalar(like, float(array)) if is_scalar else like.constant(array)


def unary(op: Unary, x: Value) -> Value:
    return Value(_native.unary(op, handle(x, "x")))


def binary(op: Binary, a: Operand, b: Operand) -> Value:
    like = a if isinstance(a, Value) else b
    if not isinstance(like, Value):
        raise TypeError(f"{op.name}: 'a' or 'b' must be a wootz.Value, from a Graph")
    return Value(_native.binary(op, beside(like._handle, a, "a"), beside(like._handle, b, "b")))

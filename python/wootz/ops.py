"""Arithmetic on a graph's values, beyond their operators. Operands have one type, and broadcast."""

from collections.abc import Sequence

from numpy.typing import DTypeLike

from wootz import _arguments, _arrays, _native
from wootz._arguments import ShapeLike
from wootz._graph import Operand, Value, beside, binary, handle, handles, optional_handle, unary

# fmt: off
__all__ = [
    "abs", "activate", "argmax", "atan", "broadcast", "cast", "ceil", "concat", "cos", "cumsum", "einsum",
    "erf", "exp", "expm1", "flatten", "floor", "gather", "gradients", "log", "log1p", "log_softmax",
    "matmul", "max", "maximum", "mean", "min", "minimum", "one_hot", "pad", "random_normal",
    "random_uniform", "relu", "reshape", "resize", "round", "sigmoid", "sign", "sin", "softmax", "sqrt",
    "stop_gradient", "sum", "tanh", "transpose", "where",
]
# fmt: on

# ---- Element by element


def abs(x: Value) -> Value:
    return unary(_native.Unary.abs, x)


def sign(x: Value) -> Value:
    return unary(_native.Unary.sign, x)


def sqrt(x: Value) -> Value:
    return unary(_native.Unary.sqrt, x)


def exp(x: Value) -> Value:
    return unary(_native.Unary.exp, x)


def expm1(x: Value) -> Value:
    return unary(_native.Unary.expm1, x)


def log(x: Value) -> Value:
    return unary(_native.Unary.log, x)


def log1p(x: Value) -> Value:
    return unary(_native.Unary.log1p, x)


def erf(x: Value) -> Value:
    return unary(_native.Unary.erf, x)


def sin(x: Value) -> Value:
    return unary(_native.Unary.sin, x)


def cos(x: Value) -> Value:
    return unary(_native.Unary.cos, x)


def atan(x: Value) -> Value:
    return unary(_native.Unary.atan, x)


def floor(x: Value) -> Value:
    return unary(_native.Unary.floor, x)


def ceil(x: Value) -> Value:
    return unary(_native.Unary.ceil, x)


def round(x: Value) -> Value:
    """Halves go to the even neighbour."""
    return unary(_native.Unary.round, x)


def softmax(x: Value) -> Value:
    """Along the last axis."""
    return unary(_native.Unary.softmax, x)


def log_softmax(x: Value) -> Value:
    """Along the last axis."""
    return unary(_native.Unary.log_softmax, x)


def stop_gradient(x: Value) -> Value:
    """`x`, as a constant for training and for `gradients`."""
    return unary(_native.Unary.stop_gradient, x)


def tanh(x: Value) -> Value:
    return activate(x, "tanh")


def sigmoid(x: Value) -> Value:
    return activate(x, "sigmoid")


def relu(x: Value) -> Value:
    return activate(x, "relu")


def maximum(a: Operand, b: Operand) -> Value:
    return binary(_native.Binary.maximum, a, b)


def minimum(a: Operand, b: Operand) -> Value:
    return binary(_native.Binary.minimum, a, b)


def matmul(a: Operand, b: Operand) -> Value:
    return binary(_native.Binary.matmul, a, b)


def activate(x: Value, activation: str | None) -> Value:
    """Takes the name that Keras gives it, such as "gelu" or "leaky_relu"."""
    return Value(_native.activate(handle(x, "x"), _arguments.activation(activation)))


def cast(x: Value, dtype: DTypeLike) -> Value:
    return Value(_native.cast(handle(x, "x"), _arguments.dtype(dtype)))


def where(condition: Value, a: Operand, b: Operand) -> Value:
    """If neither `a` nor `b` is a value, the result is float32."""
    test = handle(condition, "condition")
    values = [each for each in (a, b) if isinstance(each, Value)]
    like = handle(values[0] if values else cast(condition, "float32"), "a")
    return Value(_native.where(test, beside(like, a, "a"), beside(like, b, "b")))


# ---- Products and reductions


def einsum(equation: str, a: Value, b: Value | None = None) -> Value:
    return Value(_native.einsum(equation, handle(a, "a"), optional_handle(b, "b")))


def _reduce(how: _native.Reduction, x: Value, axis: int | Sequence[int] | None, keepdims: bool) -> Value:
    operand, axes = handle(x, "x"), [] if axis is None else _arguments.integers(axis, "axis")
    if axis is not None and not axes:
        return x  # As in numpy. To the library, no axes are all.
    return Value(_native.reduce(how, operand, axes, bool(keepdims)))


def sum(x: Value, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Value:
    return _reduce(_native.Reduction.sum, x, axis, keepdims)


def mean(x: Value, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Value:
    return _reduce(_native.Reduction.mean, x, axis, keepdims)


def max(x: Value, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Value:
    return _reduce(_native.Reduction.max, x, axis, keepdims)


def min(x: Value, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Value:
    return _reduce(_native.Reduction.min, x, axis, keepdims)


def argmax(x: Value, axis: int = -1) -> Value:
    return Value(_native.argmax(handle(x, "x"), axis))


def cumsum(x: Value, axis: int) -> Value:
    return Value(_native.cumsum(handle(x, "x"), axis))


# ---- Layout


def reshape(x: Value, shape: ShapeLike) -> Value:
    """One size may be -1, and takes what is left. None keeps the size that the same axis has now."""
    return Value(_native.reshape(handle(x, "x"), _arguments.integers(shape, "shape", none=_native.KEEP)))


def flatten(x: Value) -> Value:
    """Joins all axes but the first."""
    return reshape(x, (None, -1))


def transpose(x: Value, order: Sequence[int] | None = None) -> Value:
    """With no order, reverses the axes."""
    operand = handle(x, "x")
    axes = range(len(x.shape))[::-1] if order is None else order
    return Value(_native.transpose(operand, _arguments.integers(axes, "order")))


def broadcast(x: Value, shape: ShapeLike) -> Value:
    return Value(_native.broadcast(handle(x, "x"), _arguments.integers(shape, "shape", none=_native.ANY)))


def concat(parts: Sequence[Value], axis: int) -> Value:
    return Value(_native.concat(handles(parts, "parts"), axis))


def pad(x: Value, before: Sequence[int], after: Sequence[int], fill: float = 0) -> Value:
    """`before` and `after` have an entry for each axis."""
    widths = _arguments.integers(before, "before"), _arguments.integers(after, "after")
    return Value(_native.pad(handle(x, "x"), *widths, fill))


def gather(x: Value, ids: Operand, axis: int = 0) -> Value:
    """numpy's `take`. An id outside the axis fails the run."""
    operand = handle(x, "x")
    if not isinstance(ids, Value):
        ids = Value(operand.constant(_arrays.to_tensor(ids, "int64", "ids")))
    return Value(_native.gather(operand, handle(ids, "ids"), axis))


def one_hot(ids: Value, classes: int) -> Value:
    return Value(_native.one_hot(handle(ids, "ids"), classes))


def resize(images: Value, height: int, width: int, interpolation: str = "bilinear") -> Value:
    """The other interpolation is "nearest". Pixels line up by their centres."""
    how = _arguments.choice(_native.Interpolation, interpolation, "interpolation")
    return Value(_native.resize(handle(images, "images"), height, width, how))


# ---- Random draws and gradients


def random_uniform(like: Value) -> Value:
    """Floats in [0, 1), of the shape of `like`, new in each run."""
    return Value(_native.random(_native.Distribution.uniform, handle(like, "like")))


def random_normal(like: Value) -> Value:
    """Floats of mean 0 and variance 1, of the shape of `like`, new in each run."""
    return Value(_native.random(_native.Distribution.normal, handle(like, "like")))


def gradients(y: Value, xs: Sequence[Value]) -> list[Value]:
    """The derivatives of the sum of `y` by each of `xs`; zeros for one that `y` does not depend on."""
    return [Value(gradient) for gradient in _native.gradients(handle(y, "y"), handles(xs, "xs"))]

"""What neural networks and ML Programs both compute, in ONNX's ops."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wootz._arrays import Array
from wootz._coreml.read.graph import Graph, Operand, Size, Value
from wootz._coreml.refusals import DamagedError, UnsupportedError

# As the end of a slice, it is past any axis.
END = 2**62


# ---- Arithmetic


def affine(graph: Graph, x: Value, scale: float, shift: float) -> Value:
    x = x if scale == 1 else graph("Mul", x, scale)
    return x if shift == 0 else graph("Add", x, shift)


def add_bias(graph: Graph, x: Value, bias: Operand) -> Value:
    return x if bias is None else graph("Add", x, bias)


def floor_divide(graph: Graph, x: Value, y: Value) -> Value:
    if x.dtype.kind == "f":
        return graph("Floor", graph("Div", x, y))
    return graph("Div", graph("Sub", x, graph("Mod", x, y)), y)


def modulo(graph: Graph, x: Value, y: Value) -> Value:
    """The result has the divisor's sign."""
    if x.dtype.kind == "f":
        return graph("Sub", x, graph("Mul", floor_divide(graph, x, y), y))
    return graph("Mod", x, y)


class Activation(NamedTuple):
    """One of ONNX's, with its alpha and beta if it has them."""

    name: str
    parameters: tuple[float, ...] = ()

    def apply(self, graph: Graph, x: Value) -> Value:
        if self.name == "Affine":
            return affine(graph, x, *self.parameters)
        if self.name == "ScaledTanh":
            return graph("Mul", graph("Tanh", graph("Mul", x, self.parameters[1])), self.parameters[0])
        return graph(self.name, x, **dict(zip(("alpha", "beta"), self.parameters, strict=False)))


def thresholded_relu(graph: Graph, x: Value, threshold: float) -> Value:
    """Unlike ONNX's, it keeps the threshold itself."""
    return graph("Where", graph("Less", x, threshold), 0, x)


def clamped_relu(graph: Graph, x: Value, slope: float, limit: float) -> Value:
    return graph("Min", graph("LeakyRelu", x, alpha=slope) if slope else graph("Relu", x), limit)


def gelu(graph: Graph, x: Value, mode: str) -> Value:
    if mode == "SIGMOID_APPROXIMATION":
        return graph("Mul", x, graph("Sigmoid", graph("Mul", x, 1.702)))
    return graph("Gelu", x, approximate={"EXACT": "none", "TANH_APPROXIMATION": "tanh"}[mode])


def matmul(graph: Graph, x: Value, y: Value, transpose_x: bool, transpose_y: bool) -> Value:
    def flip(matrix: Value, wanted: bool) -> Value:
        return move_axis(graph, matrix, -1, -2) if wanted and matrix.rank >= 2 else matrix

    return graph("MatMul", flip(x, transpose_x), flip(y, transpose_y))


def dense(graph: Graph, x: Value, weights: Array, bias: Operand) -> Value:
    """The weights are [outputs, inputs]."""
    return add_bias(graph, graph("MatMul", x, weights.T), bias)


# ---- Reductions and norms


def reduce(graph: Graph, kind: str, x: Value, axes: Sequence[int], keep: bool = True) -> Value:
    return graph(f"Reduce{kind}", x, list(axes), keepdims=int(keep)) if axes else x


def standardize(graph: Graph, x: Value, axes: Sequence[int], epsilon: float) -> Value:
    centred = graph("Sub", x, reduce(graph, "Mean", x, axes))
    variance = reduce(graph, "Mean", graph("Mul", centred, centred), axes)
    return graph("Div", centred, graph("Sqrt", graph("Add", variance, epsilon)))


def l2_normalize(graph: Graph, x: Value, epsilon: float) -> Value:
    squares = reduce(graph, "SumSquare", x, [-3, -2, -1])
    return graph("Div", x, graph("Sqrt", graph("Add", squares, epsilon)))


def top_k(graph: Graph, x: Value, count: Size, axis: int, ascending: bool) -> list[Value]:
    return graph.several(2, "TopK", x, graph.vector([count]), axis=axis, largest=int(not ascending))


def cumulative_sum(graph: Graph, x: Value, axis: int, exclusive: bool, backwards: bool) -> Value:
    return graph("CumSum", x, np.array(axis, np.int64), exclusive=int(exclusive), reverse=int(backwards))


# ---- Layout


def transpose(graph: Graph, x: Value, order: Sequence[int]) -> Value:
    order = [axis + x.rank if axis < 0 else axis for axis in order]
    if sorted(order) != list(range(x.rank)):
        raise DamagedError(f"{order} is not an order of {x.rank} axes")
    if order == sorted(order):
        return x
    if x.constant is not None:
        return graph.constant(x.constant.transpose(order))
    return graph("Transpose", x, perm=order)


def move_axis(graph: Graph, x: Value, source: int, destination: int) -> Value:
    order = list(range(x.rank))
    order.insert(destination % x.rank, order.pop(source))
    return transpose(graph, x, order)


def squeeze(graph: Graph, x: Value, axes: Sequence[int] | None) -> Value:
    """Axes whose size is fixed and not 1 stay."""
    if axes is None and None in x.shape:
        raise UnsupportedError("no axes, on sizes that are not fixed")
    axes = [axis for axis in (range(x.rank) if axes is None else axes) if x.shape[axis] in (1, None)]
    return graph("Squeeze", x, axes) if axes else x


def stack(graph: Graph, values: Sequence[Value], axis: int) -> Value:
    return graph("Concat", *(graph("Unsqueeze", each, [axis]) for each in values), axis=axis)


def concatenate(graph: Graph, values: Sequence[Value], axis: int, interleave: bool) -> Value:
    values = [each if each.rank else graph("Unsqueeze", each, [0]) for each in values]
    if not interleave:
        return graph("Concat", *values, axis=axis)
    first, axis = values[0], range(values[0].rank)[axis]
    sizes = [graph.combine("Mul", graph.size(first, axis), len(values)), *graph.sizes(first)[axis + 1 :]]
    return graph.reshape(stack(graph, values, axis + 1), sizes, keep=axis)


def split(graph: Graph, x: Value, axis: int, count: int, sizes: Sequence[int]) -> list[Value]:
    if sizes:
        return graph.several(len(sizes), "Split", x, list(sizes), axis=axis)
    return graph.several(count, "Split", x, axis=axis, num_outputs=count)


def take_slices(graph: Graph, x: Value, slices: dict[int, tuple[Size | None, Size | None, int]]) -> Value:
    """For each of some axes, a start, a stop and a step as in Python."""
    starts: list[Size] = []
    stops: list[Size] = []
    axes, steps = [], []
    for axis, (start, stop, step) in slices.items():
        size = x.shape[axis]
        if step == 1 and start in (None, 0) and stop in (None, size):
            continue
        starts.append((0 if step > 0 else -1) if start is None else start)
        stops.append((END if step > 0 else -END) if stop is None else stop)
        axes.append(axis % x.rank)
        steps.append(step)
    if not axes:
        return x
    result = graph("Slice", x, graph.vector(starts), graph.vector(stops), axes, steps)
    result.shape = tuple((result if axis in axes else x).shape[axis] for axis in range(x.rank))
    return result


def strided_slice(
    graph: Graph,
    x: Value,
    starts: Sequence[Size],
    stops: Sequence[Size],
    steps: Sequence[int],
    masks: Sequence[Sequence[int]],
) -> Value:
    """The masks say which starts and which stops to ignore, and which axes to index instead of slicing."""
    no_start, no_stop, indexed = (mask or [False] * x.rank for mask in masks)
    slices = {
        axis: (None if no_start[axis] else starts[axis], None if no_stop[axis] else stops[axis], steps[axis])
        for axis in range(x.rank)
        if not indexed[axis]
    }
    x = take_slices(graph, x, slices)
    for axis in reversed(range(x.rank)):
        if indexed[axis]:
            x = graph("Gather", x, scalar(graph, 0 if no_start[axis] else starts[axis]), axis=axis)
    return x


def scalar(graph: Graph, size: Size) -> Value:
    if isinstance(size, int):
        return graph.constant(np.array(size, np.int64), "constant")
    return graph("Squeeze", size, [0])


def reverse(graph: Graph, x: Value, axes: Sequence[int]) -> Value:
    result = take_slices(graph, x, dict.fromkeys(axes, (None, None, -1)))
    result.shape = x.shape
    return result


def pad(graph: Graph, x: Value, amounts: Sequence[Size], mode: str, value: float = 0) -> Value:
    """The amounts are a pair for each of the last axes."""
    pairs = [*[0] * (2 * x.rank - len(amounts)), *amounts]
    filling = np.array(value, x.dtype) if mode == "constant" else None
    return graph("Pad", x, graph.vector([*pairs[::2], *pairs[1::2]]), filling, mode=mode)


# ---- Indexing


def positions(graph: Graph, count: Size) -> Value:
    return graph("Range", 0, scalar(graph, count), 1)


def one_hot(graph: Graph, indices: Value, count: Size, axis: int, on: Value, off: Value) -> Value:
    """Unlike in ONNX's, a negative index marks nothing."""
    marks = graph("Equal", graph("Unsqueeze", graph.cast(indices, np.int64), [-1]), positions(graph, count))
    return move_axis(graph, graph("Where", marks, on, off), -1, axis)


def band(graph: Graph, x: Value, lowest: int | None, highest: int | None) -> Value:
    """Keeps the diagonals between two, counted upwards from the main one."""
    for diagonal, upper in ((lowest, 1), (highest, 0)):
        if diagonal is not None:
            x = graph("Trilu", x, np.array(diagonal, np.int64), upper=upper)
    return x


def scatter(graph: Graph, kind: str, operands: Sequence[Value], mode: str, axis: int = 0) -> Value:
    """The kind is "ScatterND", "ScatterElements", or "Scatter" for whole slices along the axis."""
    data, indices, updates = operands
    indices = graph.cast(indices, np.int64)
    if mode in ("sub", "div"):
        updates = graph("Neg" if mode == "sub" else "Reciprocal", updates)
    reduction = {"update": "none", "sub": "add", "div": "mul"}.get(mode, mode)
    if kind == "ScatterND":
        return graph(kind, data, indices, updates, reduction=reduction)
    if kind == "ScatterElements":
        return graph(kind, data, indices, updates, reduction=reduction, axis=axis)
    axis = range(data.rank)[axis]
    indexed = range(axis, axis + indices.rank)
    updates = transpose(graph, updates, [*indexed, *(at for at in range(updates.rank) if at not in indexed)])
    rows = graph("Unsqueeze", indices, [-1])
    result = graph("ScatterND", move_axis(graph, data, axis, 0), rows, updates, reduction=reduction)
    return move_axis(graph, result, 0, axis)


# ---- Images


def on_images(graph: Graph, x: Value, function: Callable[[Value], Value]) -> Value:
    """Applies a function of [batch, channels, height, width], whatever axes come before the last three."""
    if x.rank == 4:
        return function(x)
    if x.rank == 3:
        return graph("Squeeze", function(graph("Unsqueeze", x, [0])), [0])
    if x.rank < 3:
        raise DamagedError(f"its input has {x.rank} axes, but needs channels, height and width")
    result = function(graph.reshape(x, [-1, *graph.sizes(x, slice(-3, None))]))
    return graph.reshape(result, [*graph.sizes(x, slice(-3)), *graph.sizes(result, slice(1, None))])


def crop(graph: Graph, x: Value, amounts: Sequence[int]) -> Value:
    top, bottom, left, right = amounts
    return take_slices(graph, x, {-2: (top, -bottom or None, 1), -1: (left, -right or None, 1)})


def padding(
    x: Value, mode: str, amounts: Sequence[int], extents: Sequence[int], strides: Sequence[int]
) -> dict[str, Any]:
    """Returns ONNX's attributes for "valid", "same", "same_lower" or "custom", with its pairs of amounts."""
    if mode in ("valid", "custom"):
        return {"pads": [*amounts[::2], *amounts[1::2]]} if mode == "custom" and amounts else {}
    is_lower = {"same": False, "same_lower": True}[mode]
    before, after = [], []
    for size, extent, stride in zip(x.shape[2:], extents, strides, strict=True):
        if size is None and stride != 1:
            return {"auto_pad": "SAME_LOWER" if is_lower else "SAME_UPPER"}
        total = max(extent - 1 - ((size or 1) - 1) % stride, 0)
        before.append((total + is_lower) // 2)
        after.append(total - before[-1])
    return {"pads": before + after}


def convolve(
    graph: Graph,
    operands: tuple[Value, Value, Operand],
    strides: list[int],
    dilations: list[int],
    groups: int,
    mode: str,
    amounts: Sequence[int],
) -> Value:
    x, weights, _ = operands
    if (channels := x.shape[1]) is not None and channels != (weights.shape[1] or 0) * groups:
        raise DamagedError(f"its input has {channels} channels, but its weights are {list(weights.shape)}")
    pads = padding(x, mode, amounts, _extents(weights, dilations), strides)
    return graph("Conv", *operands, strides=strides, dilations=dilations, group=groups, **pads)


def convolve_transposed(
    graph: Graph,
    operands: tuple[Value, Value, Operand],
    strides: list[int],
    dilations: list[int],
    groups: int,
    mode: str,
    amounts: Sequence[int],
    output_sizes: Sequence[int],
) -> Value:
    x, weights, _ = operands
    is_same = {"valid": False, "custom": False, "same": True, "same_lower": True}[mode]
    before, after = [], []
    for axis, (extent, stride) in enumerate(zip(_extents(weights, dilations), strides, strict=True)):
        pair = amounts[2 * axis : 2 * axis + 2] if mode == "custom" and amounts else (0, 0)
        # How much is cut from the full result. Less than nothing adds zeros at its end.
        excess = extent - stride if is_same else sum(pair)
        if output_sizes:
            if (size := x.shape[2 + axis]) is None:
                raise UnsupportedError("an output shape, on sizes that are not fixed")
            excess = (size - 1) * stride + extent - output_sizes[axis]
        before.append((max(excess, 0) + (mode == "same_lower")) // 2 if is_same else pair[0])
        after.append(excess - before[-1])
    return graph(
        "ConvTranspose",
        *operands,
        strides=strides,
        dilations=dilations,
        group=groups,
        pads=before + [max(each, 0) for each in after],
        output_padding=[max(-each, 0) for each in after],
    )


def _extents(weights: Value, dilations: Sequence[int]) -> list[int]:
    if None in weights.shape:
        raise UnsupportedError("weights whose shape is not fixed")
    return [((size or 0) - 1) * step + 1 for size, step in zip(weights.shape[2:], dilations, strict=True)]


def pool(graph: Graph, kind: str, x: Value, counts_padding: bool, **window: Any) -> Value:
    """The kind is "max", "average" or "l2"."""
    if kind == "max":
        return graph("MaxPool", x, **window)
    if kind == "average":
        return graph("AveragePool", x, count_include_pad=int(counts_padding), **window)
    if window.get("ceil_mode"):
        raise UnsupportedError("an L2 norm of partial windows")
    mean = graph("AveragePool", graph("Mul", x, x), count_include_pad=1, **window)
    return graph("Sqrt", graph("Mul", mean, math.prod(window["kernel_shape"])))


def resize(graph: Graph, x: Value, sizes: Sequence[Size], sampling: str) -> Value:
    """The sampling is "nearest", or one of ONNX's transformations of coordinates for a bilinear one."""
    mode = {"mode": "nearest", "nearest_mode": "floor"} if sampling == "nearest" else {"mode": "linear"}
    mode["coordinate_transformation_mode"] = "asymmetric" if sampling == "nearest" else sampling
    return on_images(
        graph, x, lambda images: graph("Resize", images, None, None, graph.vector(sizes), axes=[2, 3], **mode)
    )


def upsample(graph: Graph, x: Value, factors: Sequence[float], sampling: str) -> Value:
    def scale(size: Size, factor: float) -> Size:
        if factor == int(factor):
            return graph.combine("Mul", size, int(factor))
        if isinstance(size, int):
            return int(np.float32(size) * np.float32(factor))
        return graph.cast(graph("Mul", graph.cast(size, np.float32), factor), np.int64)

    sizes = [scale(*pair) for pair in zip(graph.sizes(x, slice(-2, None)), factors, strict=True)]
    return resize(graph, x, sizes, sampling)

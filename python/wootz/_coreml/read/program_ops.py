"""The ops of an ML Program, but for constants and control flow."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from wootz._arrays import Array
from wootz._coreml.read import operations, recurrent
from wootz._coreml.read.graph import Graph, Size, Value
from wootz._coreml.refusals import DamagedError, UnsupportedError


@dataclass
class Op:
    arguments: dict[str, list[Value]]
    output_count: int

    def __getitem__(self, name: str) -> Value:
        if not self.arguments.get(name):
            raise DamagedError(f"it lacks its argument '{name}'")
        return self.arguments[name][0]

    def get(self, name: str) -> Value | None:
        return self[name] if name in self.arguments else None

    def array(self, name: str) -> Array | None:
        return self[name].array() if name in self.arguments else None

    def scalar(self, name: str, default: Any = None) -> Any:
        return self[name].array().item() if name in self.arguments or default is None else default

    def integers(self, name: str, default: Sequence[int] = ()) -> list[int]:
        return [int(each) for each in self[name].array().ravel()] if name in self.arguments else list(default)

    def axes(self) -> list[int]:
        return self.integers("axes", range(self["x"].rank))


Rule = Callable[[Graph, Op], Value | list[Value]]
AnyRule = TypeVar("AnyRule", bound=Rule)

OPS: dict[str, Rule] = {}


def _rule(kind: str) -> Callable[[AnyRule], AnyRule]:
    def register(rule: AnyRule) -> AnyRule:
        OPS[kind] = rule
        return rule

    return register


# ---- Families


def _plain(kind: str, *names: str) -> Rule:
    return lambda graph, op: graph(kind, *(op[name] for name in names))


def _activation(kind: str, **defaults: float | None) -> Rule:
    return lambda graph, op: recurrent.Activation(
        kind, tuple(op.scalar(*item) for item in defaults.items())
    ).apply(graph, op["x"])


def _reduction(kind: str) -> Rule:
    return lambda graph, op: operations.reduce(graph, kind, op["x"], op.axes(), op.scalar("keep_dims", False))


def _extreme(kind: str) -> Rule:
    return lambda graph, op: graph(
        kind, op["x"], axis=op.scalar("axis", -1), keepdims=int(op.scalar("keep_dims", False))
    )


def _scatter(kind: str) -> Rule:
    return lambda graph, op: operations.scatter(
        graph,
        kind,
        [op["data"], op["indices"], op["updates"]],
        op.scalar("mode", "add"),
        op.scalar("axis", 0),
    )


_FUNCTIONS = "abs acos asin atan atanh ceil cos cosh erf exp floor identity relu round sigmoid sign sin sinh"
_FUNCTIONS += " softplus softsign sqrt tan tanh"
_BINARY = {
    "add": "Add",
    "equal": "Equal",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_xor": "Xor",
    "maximum": "Max",
    "minimum": "Min",
    "mul": "Mul",
    "pow": "Pow",
    "real_div": "Div",
    "sub": "Sub",
}
_REDUCTIONS = "l1_norm l2_norm log_sum log_sum_exp max mean min prod sum sum_square"

OPS.update({name: _plain(name.title(), "x") for name in _FUNCTIONS.split()})
OPS.update({name: _plain(kind, "x", "y") for name, kind in _BINARY.items()})
OPS.update(
    (f"reduce_{name}", _reduction(name.removesuffix("_norm").title().replace("_", "")))
    for name in _REDUCTIONS.split()
)


# ---- Element by element


def _offset(graph: Graph, op: Op, default: float) -> Value:
    return operations.affine(graph, op["x"], 1, op.scalar("epsilon", default))


def _by_channel(op: Op, name: str) -> Array:
    return op[name].array().reshape(-1, *[1] * (op["x"].rank - 2))


@_rule("softplus_parametric")
def _parametric_softplus(graph: Graph, op: Op) -> Value:
    curve = graph("Softplus", graph("Mul", op["x"], _by_channel(op, "beta")))
    return graph("Mul", curve, _by_channel(op, "alpha"))


@_rule("cast")
def _cast(graph: Graph, op: Op) -> Value:
    name = op.scalar("dtype")
    return graph.cast(op["x"], np.float32 if "fp" in name else np.bool_ if name == "bool" else np.int32)


def _quantization(op: Op) -> list[Array]:
    shape = [1] * op["input"].rank
    if "axis" in op.arguments:
        shape[op.scalar("axis")] = -1
    zero = op.array("zero_point")
    terms = (op["scale"].array(), np.zeros(()) if zero is None else zero)
    return [each.astype(np.float32).reshape(shape) for each in terms]


@_rule("quantize")
def _quantize(graph: Graph, op: Op) -> Value:
    scale, zero = _quantization(op)
    limits = np.iinfo(op.scalar("output_dtype"))
    codes = graph("Add", graph("Round", graph("Div", op["input"], scale)), zero)
    return graph("Clip", codes, limits.min, limits.max)


@_rule("dequantize")
def _dequantize(graph: Graph, op: Op) -> Value:
    scale, zero = _quantization(op)
    return graph("Mul", graph("Sub", graph.cast(op["input"], np.float32), zero), scale)


# ---- Products and norms


@_rule("linear")
def _linear(graph: Graph, op: Op) -> Value:
    product = operations.matmul(graph, op["x"], op["weight"], False, True)
    return operations.add_bias(graph, product, op.get("bias"))


@_rule("scaled_dot_product_attention")
def _attention(graph: Graph, op: Op) -> Value:
    if (width := op["query"].shape[-1]) is None:
        raise UnsupportedError("a width that is not fixed")
    scores = graph("Mul", operations.matmul(graph, op["query"], op["key"], False, True), width**-0.5)
    if (mask := op.get("attn_mask")) and mask.dtype == np.bool_:
        scores = graph("Where", mask, scores, -math.inf)
    elif mask:
        scores = graph("Add", scores, mask)
    return graph("MatMul", graph("Softmax", scores, axis=-1), op["value"])


@_rule("einsum")
def _einsum(graph: Graph, op: Op) -> Value:
    """Whatever its letters, the equation is "...chw,...whu->...chu"."""
    x, y = (operations.move_axis(graph, each, -2, -3) for each in op.arguments["values"])
    return operations.move_axis(graph, graph("MatMul", x, y), -2, -3)


def _gamma_and_beta(op: Op, shape: Sequence[int | None]) -> list[Array]:
    sizes = [size for size in shape if size is not None]
    if len(sizes) != len(shape):
        raise UnsupportedError("channels that are not fixed")
    terms = ((op.array("gamma"), 1), (op.array("beta"), 0))
    return [np.full(sizes, plain, np.float32) if given is None else given for given, plain in terms]


@_rule("batch_norm")
def _batch_norm(graph: Graph, op: Op) -> Value:
    terms = [*_gamma_and_beta(op, op["mean"].shape), op["mean"].array(), op["variance"].array()]
    return graph("BatchNormalization", op["x"], *terms, epsilon=op.scalar("epsilon", 1e-5))


@_rule("instance_norm")
def _instance_norm(graph: Graph, op: Op) -> Value:
    terms = _gamma_and_beta(op, op["x"].shape[1:2])
    return graph("InstanceNormalization", op["x"], *terms, epsilon=op.scalar("epsilon", 1e-5))


@_rule("layer_norm")
def _layer_norm(graph: Graph, op: Op) -> Value:
    x, epsilon = op["x"], op.scalar("epsilon", 1e-5)
    axes = [range(x.rank)[axis] for axis in op.axes()]
    if axes == list(range(axes[0], x.rank)) and None not in x.shape[axes[0] :]:
        terms = _gamma_and_beta(op, x.shape[axes[0] :])
        return graph("LayerNormalization", x, *terms, axis=axes[0], epsilon=epsilon)
    x = operations.standardize(graph, x, axes, epsilon)
    others = [axis for axis in range(x.rank) if axis not in axes]
    for kind, name in (("Mul", "gamma"), ("Add", "beta")):
        if (term := op.array(name)) is not None:
            x = graph(kind, x, np.expand_dims(term.transpose(np.argsort(axes)), others))
    return x


@_rule("local_response_norm")
def _local_response_norm(graph: Graph, op: Op) -> Value:
    terms = {"alpha": op.scalar("alpha", 1e-4), "beta": op.scalar("beta", 0.75), "bias": op.scalar("k", 1.0)}
    return graph("LRN", op["x"], size=op.scalar("size"), **terms)


# ---- Images


def _window(op: Op) -> tuple[list[int], list[int], int, str, list[int]]:
    ones = [1] * (op["x"].rank - 2)
    steps = op.integers("strides", ones), op.integers("dilations", ones)
    return *steps, op.scalar("groups", 1), op.scalar("pad_type", "valid").lower(), op.integers("pad")


def _pool(kind: str) -> Rule:
    def rule(graph: Graph, op: Op) -> Value:
        strides, _, _, mode, amounts = _window(op)
        kernel, counts = op.integers("kernel_sizes"), not op.scalar("exclude_padding_from_average", False)
        window = operations.padding(op["x"], mode, amounts, kernel, strides)
        window |= {
            "kernel_shape": kernel,
            "strides": strides,
            "ceil_mode": int(op.scalar("ceil_mode", False)),
        }
        return operations.pool(graph, kind, op["x"], counts, **window)

    return rule


def _pair(op: Op, stem: str) -> list[Any]:
    return [op.scalar(f"{stem}_{axis}", 1) for axis in ("height", "width")]


def _sampling(op: Op, sizes: Sequence[Size]) -> str:
    mode = op.scalar("sampling_mode", "DEFAULT")
    if mode == "OFFSET_CORNERS" or (mode == "ALIGN_CORNERS" and 1 in sizes):
        raise UnsupportedError(f"sampling_mode {mode}")
    return {"DEFAULT": "asymmetric", "UNALIGN_CORNERS": "half_pixel"}.get(mode, "align_corners")


@_rule("upsample_bilinear")
def _upsample_bilinear(graph: Graph, op: Op) -> Value:
    aligns = op.scalar("align_corners", True)
    centred = "half_pixel" if op.scalar("half_pixel_centers", True) else "asymmetric"
    return operations.upsample(
        graph, op["x"], _pair(op, "scale_factor"), "align_corners" if aligns else centred
    )


@_rule("resize_bilinear")
def _resize_bilinear(graph: Graph, op: Op) -> Value:
    sizes = _pair(op, "target_size")
    return operations.resize(graph, op["x"], sizes, _sampling(op, sizes))


@_rule("resize_nearest_neighbor")
def _resize_nearest(graph: Graph, op: Op) -> Value:
    sizes = _pair(op, "target_size")
    if any(not old or new % old for old, new in zip(op["x"].shape[-2:], sizes, strict=True)):
        # Which pixel counts as the nearest is not published.
        raise UnsupportedError("a size that is not a multiple of the input's")
    return operations.resize(graph, op["x"], sizes, "nearest")


@_rule("resize")
def _resize(graph: Graph, op: Op) -> Value:
    if op.scalar("resized_dims") != 2:
        raise UnsupportedError("resized_dims other than 2")
    wanted = zip(graph.elements(op["shape"])[-2:], (-2, -1), strict=True)
    sizes = [size or graph.size(op["x"], axis) for size, axis in wanted]
    sampling = _sampling(op, sizes)
    if op.scalar("interpolation_mode", "LINEAR") == "LINEAR":
        return operations.resize(graph, op["x"], sizes, sampling)
    if sampling != "asymmetric":
        raise UnsupportedError(f"NEAREST_NEIGHBOR and {op.scalar('sampling_mode')}")
    return operations.resize(graph, op["x"], sizes, "nearest")


@_rule("crop")
def _crop(graph: Graph, op: Op) -> Value:
    return operations.crop(graph, op["x"], op.integers("crop_height") + op.integers("crop_width"))


@_rule("pixel_unshuffle")
def _pixel_unshuffle(graph: Graph, op: Op) -> Value:
    size = op.scalar("downscale_factor")
    x = graph("SpaceToDepth", op["x"], blocksize=size)
    if (channels := x.shape[1]) is None:
        raise UnsupportedError("channels that are not fixed")
    return graph("Gather", x, np.arange(channels).reshape(size * size, -1).T.ravel(), axis=1)


# ---- Layout and indexing


@_rule("reshape")
def _reshape(graph: Graph, op: Op) -> Value:
    x, shape = op["x"], op["shape"]
    if shape.constant is None:
        return graph("Reshape", x, graph.cast(shape, np.int64))
    # A zero copies the size that is as far from the last axis.
    sizes = enumerate(op.integers("shape"), -shape.constant.size)
    return graph.reshape(x, [size or (graph.size(x, axis) if -axis <= x.rank else 1) for axis, size in sizes])


@_rule("slice_by_index")
def _slice_by_index(graph: Graph, op: Op) -> Value:
    x, masks = op["x"], [op.integers(f"{name}_mask") for name in ("begin", "end", "squeeze")]
    starts, stops = graph.elements(op["begin"]), graph.elements(op["end"])
    return operations.strided_slice(graph, x, starts, stops, op.integers("stride", [1] * x.rank), masks)


@_rule("slice_by_size")
def _slice_by_size(graph: Graph, op: Op) -> Value:
    starts, sizes = graph.elements(op["begin"]), graph.elements(op["size"])
    # Two slices need no sum, which would go wrong for a negative start.
    rest = operations.take_slices(graph, op["x"], {axis: (at, None, 1) for axis, at in enumerate(starts)})
    stops = [
        (None if size == -1 else size)
        if isinstance(size, int)
        else graph("Where", graph("Less", size, 0), operations.END, size)
        for size in sizes
    ]
    return operations.take_slices(graph, rest, {axis: (None, stop, 1) for axis, stop in enumerate(stops)})


@_rule("pad")
def _pad(graph: Graph, op: Op) -> Value:
    mode = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}[op.scalar("mode", "constant")]
    return operations.pad(graph, op["x"], graph.elements(op["pad"]), mode, op.scalar("constant_val", 0))


@_rule("gather")
def _gather(graph: Graph, op: Op) -> Value:
    x, indices, batch = op["x"], op["indices"], op.scalar("batch_dims", 0)
    axis = range(x.rank)[op.scalar("axis", 0)]
    if batch == 0:
        return graph("Gather", x, indices, axis=axis)
    if batch != axis:
        raise UnsupportedError("batch_dims other than the axis")
    return graph("GatherND", x, graph("Unsqueeze", graph.cast(indices, np.int64), [-1]), batch_dims=batch)


@_rule("one_hot")
def _one_hot(graph: Graph, op: Op) -> Value:
    on = op.get("on_value") or graph.constant(np.array(1, np.int32))
    off = op.get("off_value") or graph.constant(np.array(0, on.dtype))
    (count,) = graph.elements(op["one_hot_vector_size"])
    return operations.one_hot(graph, op["indices"], count, op.scalar("axis", -1), on, off)


@_rule("band_part")
def _band(graph: Graph, op: Op) -> Value:
    lower, upper = op.scalar("lower", -1), op.scalar("upper", -1)
    return operations.band(graph, op["x"], None if lower < 0 else -lower, None if upper < 0 else upper)


@_rule("topk")
def _top_k(graph: Graph, op: Op) -> list[Value]:
    (count,) = graph.elements(op["k"]) if "k" in op.arguments else [1]
    results = operations.top_k(graph, op["x"], count, op.scalar("axis", -1), op.scalar("ascending", False))
    return results[: op.output_count]


@_rule("argsort")
def _argsort(graph: Graph, op: Op) -> Value:
    axis = op.scalar("axis", -1)
    return operations.top_k(graph, op["x"], graph.size(op["x"], axis), axis, op.scalar("ascending", False))[1]


def _filling(graph: Graph, op: Op) -> Value:
    return op.get("value") or graph.constant(np.zeros((), np.float32))


# ---- Lists, as their items stacked. A size of the items that is not known is 1 until one is written.


@_rule("make_list")
def _make_list(graph: Graph, op: Op) -> Value:
    (length,) = graph.elements(op["init_length"]) if "init_length" in op.arguments else [1]
    sizes = [size for each in op.arguments["elem_shape"] for size in each.array().ravel().tolist()]
    zeros = graph.constant(np.zeros((), np.float32))
    return graph.fill([length, *(1 if isinstance(size, str) else size for size in sizes)], zeros)


def _write_items(graph: Graph, items: Value, indices: Value, values: Value) -> Value:
    if items.shape[1:] != values.shape[1:] or None in values.shape[1:]:
        items = graph("Expand", items, graph.vector([1, *graph.sizes(values, slice(1, None))]))
    return operations.scatter(graph, "Scatter", [items, indices, values], "update")


# ---- Recurrent layers


def _cell(op: Op, kind: str, order: list[int], suffix: str, activations: dict[str, str]) -> recurrent.Cell:
    def reorder(name: str, order: list[int] = order) -> Array:
        gates = np.split(op[name + suffix].array(), len(order))
        return np.concatenate([gates[at] for at in order])

    return recurrent.Cell(
        kind,
        reorder("weight_ih"),
        reorder("weight_hh"),
        reorder("bias") if "bias" + suffix in op.arguments else None,
        [recurrent.activation(op.scalar(*item)) for item in activations.items()],
        peepholes=reorder("peephole", [0, 2, 1]) if "peephole" + suffix in op.arguments else None,
        cell_limit=op.scalar("clip", 0) or None,
    )


def _recurrent(kind: str, order: list[int], **activations: str) -> Rule:
    def rule(graph: Graph, op: Op) -> list[Value]:
        if op.scalar("reset_after", False) or "input_bias" in op.arguments:
            raise UnsupportedError("reset_after or input_bias")
        direction = op.scalar("direction", "forward")
        suffixes = ["", "_back"] if direction == "bidirectional" else [""]
        cells = [_cell(op, kind, order, suffix, activations) for suffix in suffixes]
        given = [op["initial_h"], op["initial_c"]] if kind == "LSTM" else [op["initial_h"]]
        parts = [operations.split(graph, each, 1, 2, []) if len(cells) > 1 else [each] for each in given]
        options = direction == "reverse", op.scalar("output_sequence", False)
        output, last = recurrent.run_layer(graph, cells, op["x"], list(zip(*parts, strict=True)), *options)
        return [output, *(graph("Concat", *states, axis=1) for states in zip(*last, strict=True))]

    return rule


OPS.update(
    avg_pool=_pool("average"),
    clamped_relu=lambda graph, op: operations.clamped_relu(
        graph, op["x"], op.scalar("alpha"), op.scalar("beta")
    ),
    clip=_plain("Clip", "x", "alpha", "beta"),
    concat=lambda graph, op: operations.concatenate(
        graph, op.arguments["values"], op.scalar("axis"), op.scalar("interleave", False)
    ),
    conv=lambda graph, op: operations.convolve(graph, (op["x"], op["weight"], op.get("bias")), *_window(op)),
    conv_transpose=lambda graph, op: operations.convolve_transposed(
        graph, (op["x"], op["weight"], op.get("bias")), *_window(op), op.integers("output_shape")[2:]
    ),
    cumsum=lambda graph, op: operations.cumulative_sum(
        graph, op["x"], op.scalar("axis", 0), op.scalar("exclusive", False), op.scalar("reverse", False)
    ),
    depth_to_space=lambda graph, op: graph("DepthToSpace", op["x"], blocksize=op.scalar("block_size")),
    elu=_activation("Elu", alpha=None),
    exp2=lambda graph, op: graph("Exp", graph("Mul", op["x"], math.log(2))),
    expand_dims=lambda graph, op: graph("Unsqueeze", op["x"], op.integers("axes")),
    fill=lambda graph, op: graph.fill(graph.elements(op["shape"]), _filling(graph, op)),
    fill_like=lambda graph, op: graph.fill(graph.sizes(op["ref_tensor"]), _filling(graph, op)),
    flatten2d=lambda graph, op: graph("Flatten", op["x"], axis=op.scalar("axis", 1)),
    floor_div=lambda graph, op: operations.floor_divide(graph, op["x"], op["y"]),
    gather_along_axis=lambda graph, op: graph(
        "GatherElements", op["x"], op["indices"], axis=op.scalar("axis", 0)
    ),
    gather_nd=lambda graph, op: graph(
        "GatherND", op["x"], graph.cast(op["indices"], np.int64), batch_dims=op.scalar("batch_dims", 0)
    ),
    gelu=lambda graph, op: operations.gelu(graph, op["x"], op.scalar("mode", "EXACT")),
    gru=_recurrent("GRU", [2, 0, 1], recurrent_activation="sigmoid", activation="tanh"),
    inverse=lambda graph, op: graph("Reciprocal", _offset(graph, op, 1e-4)),
    l2_norm=lambda graph, op: operations.l2_normalize(graph, op["x"], op.scalar("epsilon", 1e-6)),
    l2_pool=_pool("l2"),
    leaky_relu=_activation("LeakyRelu", alpha=0.01),
    linear_activation=_activation("Affine", alpha=None, beta=0.0),
    list_gather=lambda graph, op: graph("Gather", op["ls"], op["indices"], axis=0),
    list_length=lambda graph, op: operations.scalar(graph, graph.size(op["ls"], 0)),
    list_read=lambda graph, op: graph("Gather", op["ls"], graph.reshape(op["index"], []), axis=0),
    list_scatter=lambda graph, op: _write_items(graph, op["ls"], op["indices"], op["value"]),
    list_write=lambda graph, op: _write_items(
        graph, op["ls"], graph.reshape(op["index"], [1]), graph("Unsqueeze", op["value"], [0])
    ),
    log=lambda graph, op: graph("Log", _offset(graph, op, 1e-45)),
    logical_not=_plain("Not", "x"),
    lstm=_recurrent(
        "LSTM", [0, 2, 1, 3], recurrent_activation="sigmoid", cell_activation="tanh", activation="tanh"
    ),
    matmul=lambda graph, op: operations.matmul(
        graph, op["x"], op["y"], op.scalar("transpose_x", False), op.scalar("transpose_y", False)
    ),
    max_pool=_pool("max"),
    mod=lambda graph, op: operations.modulo(graph, op["x"], op["y"]),
    not_equal=lambda graph, op: graph("Not", graph("Equal", op["x"], op["y"])),
    pixel_shuffle=lambda graph, op: graph(
        "DepthToSpace", op["x"], blocksize=op.scalar("upscale_factor"), mode="CRD"
    ),
    prelu=lambda graph, op: graph("PRelu", op["x"], _by_channel(op, "alpha")),
    range_1d=lambda graph, op: graph(
        "Range", *(graph.reshape(op[name], []) for name in ("start", "end", "step"))
    ),
    reduce_argmax=_extreme("ArgMax"),
    reduce_argmin=_extreme("ArgMin"),
    relu6=lambda graph, op: graph("Clip", op["x"], 0, 6),
    reverse=lambda graph, op: operations.reverse(graph, op["x"], op.axes()),
    rnn=_recurrent("RNN", [0], activation="tanh"),
    rsqrt=lambda graph, op: graph("Reciprocal", graph("Sqrt", _offset(graph, op, 1e-12))),
    scaled_tanh=_activation("ScaledTanh", alpha=1.0, beta=1.0),
    scatter=_scatter("Scatter"),
    scatter_along_axis=_scatter("ScatterElements"),
    scatter_nd=_scatter("ScatterND"),
    select=_plain("Where", "cond", "a", "b"),
    shape=lambda graph, op: graph("Shape", op["x"]),
    sigmoid_hard=_activation("HardSigmoid", alpha=0.2, beta=0.5),
    silu=lambda graph, op: graph("Mul", op["x"], graph("Sigmoid", op["x"])),
    softmax=lambda graph, op: graph("Softmax", op["x"], axis=op.scalar("axis", -1)),
    space_to_depth=lambda graph, op: graph("SpaceToDepth", op["x"], blocksize=op.scalar("block_size")),
    split=lambda graph, op: operations.split(
        graph, op["x"], op.scalar("axis"), op.output_count, op.integers("split_sizes")
    ),
    square=_plain("Mul", "x", "x"),
    squeeze=lambda graph, op: operations.squeeze(graph, op["x"], op.integers("axes") or None),
    stack=lambda graph, op: operations.stack(graph, op.arguments["values"], op.scalar("axis")),
    threshold=_plain("Max", "x", "alpha"),
    thresholded_relu=lambda graph, op: operations.thresholded_relu(graph, op["x"], op.scalar("alpha", 1.0)),
    tile=lambda graph, op: graph("Tile", op["x"], graph.cast(op["reps"], np.int64)),
    transpose=lambda graph, op: operations.transpose(graph, op["x"], op.integers("perm")),
    upsample_nearest_neighbor=lambda graph, op: operations.upsample(
        graph, op["x"], _pair(op, "scale_factor"), "nearest"
    ),
)

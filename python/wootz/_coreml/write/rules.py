"""The ONNX ops that the native library writes, but for control flow and recurrent ones, in Core ML's."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx

from wootz._coreml.refusals import UnsupportedError
from wootz._coreml.write.builder import Builder, Size, Var, constant, fixed, known, like, type_of
from wootz._coreml.write.wide import MAX_RANK, Wide

# Core ML has no int64.
TYPES: dict[int, str] = {
    onnx.TensorProto.BOOL: "bool",
    onnx.TensorProto.FLOAT: "fp32",
    onnx.TensorProto.FLOAT16: "fp16",
    onnx.TensorProto.INT32: "int32",
    onnx.TensorProto.INT64: "int32",
}
# A slice's bound that is this far out is no bound.
_FAR = 2**30


@dataclass
class Node:
    inputs: list[Var]
    attributes: dict[str, Any]

    def __getitem__(self, at: int) -> Var:
        """An input that is left out is None."""
        return self.inputs[at] if at < len(self.inputs) else None

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def integers(self, at: int) -> list[int] | None:
        return None if self[at] is None else [int(each) for each in constant(self[at]).ravel()]


Rule = Callable[[Builder, Node], Var]
AnyRule = TypeVar("AnyRule", bound=Rule)

RULES: dict[str, Rule] = {}


def rule(kind: str) -> Callable[[AnyRule], AnyRule]:
    def register(function: AnyRule) -> AnyRule:
        RULES[kind] = function
        return function

    return register


# ---- Element by element


def _unary(kind: str, **defaults: float) -> Rule:
    return lambda build, node: build(
        kind, x=node[0], **{name: like(node[0], node.get(name, plain)) for name, plain in defaults.items()}
    )


def _binary(kind: str) -> Rule:
    return lambda build, node: functools.reduce(functools.partial(build.binary, kind), node.inputs)


def _comparison(kind: str) -> Rule:
    return lambda build, node: build.binary(
        kind, *(build.cast(each, "int32") if type_of(each) == "bool" else each for each in node.inputs)
    )


_FUNCTIONS = "Abs Atan Ceil Cos Erf Exp Floor Identity Round Sigmoid Sign Sin Softplus Softsign Sqrt Tanh"
_BINARY = {"Add": "add", "Sub": "sub", "Mul": "mul", "Pow": "pow", "Max": "maximum", "Min": "minimum"}
_BINARY |= {"And": "logical_and", "Or": "logical_or", "Xor": "logical_xor"}
_COMPARISONS = {"Equal": "equal", "Less": "less", "LessOrEqual": "less_equal"}
_COMPARISONS |= {"Greater": "greater", "GreaterOrEqual": "greater_equal"}

RULES.update({kind: _unary(kind.lower()) for kind in _FUNCTIONS.split()})
RULES.update({kind: _binary(name) for kind, name in _BINARY.items()})
RULES.update({kind: _comparison(name) for kind, name in _COMPARISONS.items()})


@rule("Div")
def _divide(build: Builder, node: Node) -> Var:
    x, y = node.inputs
    if type_of(x) != "int32":
        return build.binary("real_div", x, y)
    magnitude = build.binary("floor_div", build("abs", x=x), build("abs", x=y))
    return build.binary("mul", magnitude, build.binary("mul", build("sign", x=x), build("sign", x=y)))


@rule("Mod")
def _modulo(build: Builder, node: Node) -> Var:
    """Core ML does not say which sign its own `mod` gives."""
    if node.get("fmod"):
        raise UnsupportedError("fmod")
    x, y = node.inputs
    return build.binary("sub", x, build.binary("mul", build.binary("floor_div", x, y), y))


@rule("Clip")
def _clip(build: Builder, node: Node) -> Var:
    x, low, high = node[0], node[1], node[2]
    if type_of(x) != "int32" and all(each is not None and each.val is not None for each in (low, high)):
        return build("clip", x=x, alpha=low.val, beta=high.val)
    x = x if low is None else build.binary("maximum", x, low)
    return x if high is None else build.binary("minimum", x, high)


@rule("Selu")
def _selu(build: Builder, node: Node) -> Var:
    curve = build("elu", x=node[0], alpha=like(node[0], node.get("alpha", 1.6732632)))
    return build.binary("mul", curve, node.get("gamma", 1.050701))


@rule("Cast")
def _cast(build: Builder, node: Node) -> Var:
    x, dtype = node[0], TYPES[node.get("to")]
    # coremltools would fold a plain cast, and store the weights in float32.
    if (type_of(x), dtype) == ("fp16", "fp32") and x.val is not None and x.val.size > 256:
        return build("constexpr_cast", source_val=x, output_dtype=dtype)
    return build.cast(x, dtype)


@rule("Where")
def _where(build: Builder, node: Node) -> Var:
    return build("select", cond=node[0], a=node[1], b=node[2])


# ---- Along axes


def _reduction(kind: str) -> Rule:
    def translate(build: Builder, node: Node) -> Var:
        axes, keeps = node.integers(1), bool(node.get("keepdims", 1))
        if node[0].rank == 0 or (not axes and node.get("noop_with_empty_axes")):
            return node[0]
        return build.widened(node[0], "int32", lambda x: build(kind, x=x, axes=axes or None, keep_dims=keeps))

    return translate


def _extreme(kind: str) -> Rule:
    return lambda build, node: build(
        kind, x=node[0], axis=node.get("axis", 0), keep_dims=bool(node.get("keepdims", 1))
    )


RULES.update(
    {f"Reduce{kind.title()}": _reduction(f"reduce_{kind}") for kind in ("max", "mean", "min", "prod", "sum")}
)


@rule("LogSoftmax")
def _log_softmax(build: Builder, node: Node) -> Var:
    along = {"axes": [node.get("axis", -1)], "keep_dims": True}
    shifted = build.binary("sub", node[0], build("reduce_max", x=node[0], **along))
    return build.binary("sub", shifted, build("reduce_log_sum_exp", x=shifted, **along))


@rule("CumSum")
def _cumulative_sum(build: Builder, node: Node) -> Var:
    flags = {name: bool(node.get(name)) for name in ("exclusive", "reverse")}
    return build("cumsum", x=node[0], axis=constant(node[1]).item(), **flags)


@rule("TopK")
def _top_k(build: Builder, node: Node) -> list[Var]:
    x, (count,) = node[0], build.elements(node[1])
    along = {"axis": node.get("axis", -1) % x.rank, "ascending": not node.get("largest", 1)}
    if isinstance(count, int):
        return list(build("topk", x=x, k=count, **along))
    order = build.slice(build("argsort", x=x, **along), {along["axis"]: (None, count, 1)})
    return [build("gather_along_axis", x=x, indices=order, axis=along["axis"]), order]


# ---- Layout


@rule("Reshape")
def _reshape(build: Builder, node: Node) -> Var:
    x, sizes = node[0], build.elements(node[1])
    if 0 in map(fixed, sizes) and not node.get("allowzero"):
        before = x.sizes if isinstance(x, Wide) else build.sizes(x)
        sizes = [before[axis] if fixed(size) == 0 else size for axis, size in enumerate(sizes)]
    x = x.elements if isinstance(x, Wide) else x
    return Wide(x, sizes) if len(sizes) > MAX_RANK else build.reshape(x, sizes)


@rule("Transpose")
def _transpose(build: Builder, node: Node) -> Var:
    x, order = node[0], node.get("perm")
    return x.transposed(build, order) if isinstance(x, Wide) else build("transpose", x=x, perm=order)


@rule("Slice")
def _slice(build: Builder, node: Node) -> Var:
    x, starts, stops = node[0], build.elements(node[1]), build.elements(node[2])
    axes, steps = node.integers(3) or range(len(starts)), node.integers(4) or [1] * len(starts)

    def bound(place: Size, axis: int, step: int, is_stop: bool) -> Size | None:
        if not isinstance(place, int):
            return place
        size = fixed(x.shape[axis]) or _FAR
        is_past = place >= size if (step > 0) == is_stop else place < -size
        return None if is_past else place

    cuts = zip(axes, starts, stops, steps, strict=True)
    return build.slice(
        x,
        {
            axis % x.rank: (bound(start, axis, step, False), bound(stop, axis, step, True), step)
            for axis, start, stop, step in cuts
        },
    )


@rule("Expand")
def _expand(build: Builder, node: Node) -> Var:
    x, sizes = node[0], build.elements(node[1])
    sizes = [*[1] * (x.rank - len(sizes)), *sizes]
    if sizes and x.val is not None and np.size(x.val) == 1:
        return build("fill", shape=build.vector(sizes), value=np.ravel(x.val)[0])
    x = build.unsqueeze(x, range(len(sizes) - x.rank))

    def repeats(axis: int, wanted: Size) -> Size:
        size = fixed(x.shape[axis])
        if size is not None or fixed(wanted) == 1:
            return wanted if size == 1 else 1
        have = build.size(x, axis)
        return build.binary("floor_div", build.binary("maximum", have, wanted), have)

    return (
        build("tile", x=x, reps=build.vector([repeats(*each) for each in enumerate(sizes)])) if sizes else x
    )


def _pad_constant(build: Builder, x: Var, amounts: list[Size], value: Any) -> Var:
    return build.widened(
        x, "fp32", lambda x: build("pad", x=x, pad=build.vector(amounts), constant_val=like(x, value))
    )


@rule("Pad")
def _pad(build: Builder, node: Node) -> Var:
    x, amounts, mode = node[0], build.elements(node[1]), node.get("mode", "constant")
    pairs = list(zip(amounts[: x.rank], amounts[x.rank :], strict=True))
    if mode == "constant":
        value = 0 if node[2] is None else constant(node[2]).item()
        return _pad_constant(build, x, [size for pair in pairs for size in pair], value)
    mode = {"reflect": "reflect", "edge": "replicate"}[mode]
    # Core ML mirrors only the last axes.
    for axis, pair in enumerate(pairs):
        if [fixed(size) for size in pair] != [0, 0]:
            pad = functools.partial(
                build, "pad", pad=build.vector([*[0] * (2 * x.rank - 2), *pair]), mode=mode
            )
            x = build.transpose(pad(x=build.transpose(x, axis, -1)), -1, axis)
    return x


@rule("Concat")
def _concatenate(build: Builder, node: Node) -> Var:
    return node[0] if len(node.inputs) == 1 else build("concat", values=node.inputs, axis=node.get("axis"))


@rule("Shape")
def _shape(build: Builder, node: Node) -> Var:
    sizes = build.vector(build.sizes(node[0])[node.get("start") : node.get("end")])
    return build("const", val=sizes) if isinstance(sizes, np.ndarray) else sizes


# ---- Images


def _window(node: Node) -> dict[str, Any]:
    count = node[0].rank - 2
    pads = node.get("pads", [0] * 2 * count)
    same = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower"}.get(node.get("auto_pad"))
    pairs = [size for pair in zip(pads[:count], pads[count:], strict=True) for size in pair]
    return {"strides": node.get("strides"), "pad_type": same or "custom", "pad": None if same else pairs}


def _filter(node: Node) -> dict[str, Any]:
    return {"x": node[0], "weight": node[1], "dilations": node.get("dilations"), "groups": node.get("group")}


@rule("ConvTranspose")
def _convolve_transposed(build: Builder, node: Node) -> Var:
    window, extra = _window(node), []
    for axis, more in enumerate(node.get("output_padding", ())):
        spared = min(more, window["pad"][2 * axis + 1])
        window["pad"][2 * axis + 1] -= spared
        extra += [0, more - spared]
    if not any(extra):
        return build("conv_transpose", bias=node[2], **_filter(node), **window)
    x = _pad_constant(build, build("conv_transpose", **_filter(node), **window), extra, 0)
    return x if node[2] is None else build.binary("add", x, build.unsqueeze(node[2], range(1, x.rank - 1)))


def _pool(build: Builder, node: Node, kind: str, **more: bool) -> Var:
    shape = {"kernel_sizes": node.get("kernel_shape"), "ceil_mode": bool(node.get("ceil_mode"))}
    return build(kind, x=node[0], **shape, **_window(node), **more)


@rule("Resize")
def _resize(build: Builder, node: Node) -> Var:
    x, sizes, grid = node[0], build.elements(node[3])[2:], node.get("coordinate_transformation_mode")
    if node.get("mode") == "nearest":
        # It is written only for whole multiples of fixed sizes.
        height, width = (new // int(old) for new, old in zip(sizes, x.shape[2:], strict=True))
        return build("upsample_nearest_neighbor", x=x, scale_factor_height=height, scale_factor_width=width)
    if all(isinstance(size, int) for size in sizes):
        modes = {
            "asymmetric": "DEFAULT",
            "align_corners": "STRICT_ALIGN_CORNERS",
            "half_pixel": "UNALIGN_CORNERS",
        }
        target = {"target_size_height": sizes[0], "target_size_width": sizes[1]}
        return build("resize_bilinear", x=x, sampling_mode=modes[grid], **target)
    for axis, size in enumerate(sizes, 2):
        x = _interpolate(build, x, axis, size, grid)
    return x


def _interpolate(build: Builder, x: Var, axis: int, size: Size, grid: str) -> Var:
    """Core ML resizes only to sizes that are fixed."""
    old, new = (
        build.cast(build("identity", x=build.scalar(each)), "fp32") for each in (build.size(x, axis), size)
    )
    last = build.binary("sub", old, 1)
    if grid == "align_corners":
        spacing = build.binary("real_div", last, build.binary("maximum", build.binary("sub", new, 1), 1))
    else:
        spacing = build.binary("real_div", old, new)
    half = 0.5 if grid == "half_pixel" else 0.0
    places = build.binary(
        "mul", build.binary("add", build("range_1d", start=0.0, end=new, step=1.0), half), spacing
    )
    places = build.binary("minimum", build.binary("maximum", build.binary("sub", places, half), 0), last)
    below = build("floor", x=places)
    lower, upper = (
        build.gather(x, build.cast(each, "int32"), axis) for each in (below, build("ceil", x=places))
    )
    share = build.unsqueeze(
        build.cast(build.binary("sub", places, below), type_of(x)), range(1, x.rank - axis)
    )
    return build.binary("add", lower, build.binary("mul", build.binary("sub", upper, lower), share))


@rule("DepthToSpace")
def _depth_to_space(build: Builder, node: Node) -> Var:
    if node.get("mode") == "CRD":
        return build("pixel_shuffle", x=node[0], upscale_factor=node.get("blocksize"))
    return build("depth_to_space", x=node[0], block_size=node.get("blocksize"))


@rule("MatMul")
def _matmul(build: Builder, node: Node) -> Var:
    x, y = node.inputs
    if y.rank == 2 and x.rank in (2, 3) and y.val is not None and known(x) is None:
        return build("linear", x=x, weight=np.ascontiguousarray(y.val.T))
    return build("matmul", x=x, y=y)


@rule("ScatterND")
def _scatter(build: Builder, node: Node) -> Var:
    mode = node.get("reduction", "none").replace("none", "update")
    return build("scatter_nd", data=node[0], indices=node[1], updates=node[2], mode=mode)


RULES.update(
    ArgMax=_extreme("reduce_argmax"),
    ArgMin=_extreme("reduce_argmin"),
    AveragePool=lambda build, node: _pool(
        build, node, "avg_pool", exclude_padding_from_average=not node.get("count_include_pad")
    ),
    Conv=lambda build, node: build("conv", bias=node[2], **_filter(node), **_window(node)),
    Elu=_unary("elu", alpha=1.0),
    Gather=lambda build, node: build.gather(node[0], node[1], node.get("axis", 0)),
    GatherND=lambda build, node: build.widened(
        node[0],
        "int32",
        lambda x: build("gather_nd", x=x, indices=node[1], batch_dims=node.get("batch_dims")),
    ),
    HardSigmoid=_unary("sigmoid_hard", alpha=0.2, beta=0.5),
    LeakyRelu=_unary("leaky_relu", alpha=0.01),
    Log=_unary("log", epsilon=0.0),
    MaxPool=lambda build, node: _pool(build, node, "max_pool"),
    Neg=lambda build, node: build.binary("mul", node[0], -1),
    Not=_unary("logical_not"),
    Range=lambda build, node: build("range_1d", start=node[0], end=node[1], step=node[2]),
    Relu=lambda build, node: build.widened(node[0], "fp32", lambda x: build("relu", x=x)),
    Softmax=lambda build, node: build("softmax", x=node[0], axis=node.get("axis", -1)),
    SpaceToDepth=lambda build, node: build("space_to_depth", x=node[0], block_size=node.get("blocksize")),
    Squeeze=lambda build, node: build("squeeze", x=node[0], axes=node.integers(1)),
    Tile=lambda build, node: build("tile", x=node[0], reps=node[1]),
    Unsqueeze=lambda build, node: build.unsqueeze(node[0], node.integers(1) or []),
)

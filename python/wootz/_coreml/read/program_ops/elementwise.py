"""Arithmetic, comparisons, activations and casts."""

import math

import numpy as np

from wootz._arrays import Array
from wootz._coreml.read import operations
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.program_ops.op import Op, Rule, plain
from wootz._coreml.rule_table import RuleTable

OPS = RuleTable[Rule]()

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


def _activation(kind: str, **defaults: float | None) -> Rule:
    return lambda graph, op: operations.Activation(
        kind, tuple(op.scalar(*item) for item in defaults.items())
    ).apply(graph, op["x"])


def _offset(graph: Graph, op: Op, default: float) -> Value:
    return operations.affine(graph, op["x"], 1, op.scalar("epsilon", default))


def _by_channel(op: Op, name: str) -> Array:
    return op[name].array().reshape(-1, *[1] * (op["x"].rank - 2))


@OPS.add("softplus_parametric")
def _parametric_softplus(graph: Graph, op: Op) -> Value:
    curve = graph("Softplus", graph("Mul", op["x"], _by_channel(op, "beta")))
    return graph("Mul", curve, _by_channel(op, "alpha"))


@OPS.add("cast")
def _cast(graph: Graph, op: Op) -> Value:
    name = op.scalar("dtype")
    exact = np.bool_ if name == "bool" else np.int32
    return graph.cast(op["x"], np.float32 if "fp" in name else exact)


def _quantization(op: Op) -> list[Array]:
    shape = [1] * op["input"].rank
    if "axis" in op.arguments:
        shape[op.scalar("axis")] = -1
    zero = op.array("zero_point")
    terms = (op["scale"].array(), np.zeros(()) if zero is None else zero)
    return [each.astype(np.float32).reshape(shape) for each in terms]


@OPS.add("quantize")
def _quantize(graph: Graph, op: Op) -> Value:
    scale, zero = _quantization(op)
    limits = np.iinfo(op.scalar("output_dtype"))
    codes = graph("Add", graph("Round", graph("Div", op["input"], scale)), zero)
    return graph("Clip", codes, limits.min, limits.max)


@OPS.add("dequantize")
def _dequantize(graph: Graph, op: Op) -> Value:
    scale, zero = _quantization(op)
    return graph("Mul", graph("Sub", graph.cast(op["input"], np.float32), zero), scale)


OPS.update({name: plain(name.title(), "x") for name in _FUNCTIONS.split()})
OPS.update({name: plain(kind, "x", "y") for name, kind in _BINARY.items()})
OPS.update(
    clamped_relu=lambda graph, op: operations.clamped_relu(
        graph, op["x"], op.scalar("alpha"), op.scalar("beta")
    ),
    clip=plain("Clip", "x", "alpha", "beta"),
    elu=_activation("Elu", alpha=None),
    exp2=lambda graph, op: graph("Exp", graph("Mul", op["x"], math.log(2))),
    floor_div=lambda graph, op: operations.floor_divide(graph, op["x"], op["y"]),
    gelu=lambda graph, op: operations.gelu(graph, op["x"], op.scalar("mode", "EXACT")),
    inverse=lambda graph, op: graph("Reciprocal", _offset(graph, op, 1e-4)),
    leaky_relu=_activation("LeakyRelu", alpha=0.01),
    linear_activation=_activation("Affine", alpha=None, beta=0.0),
    log=lambda graph, op: graph("Log", _offset(graph, op, 1e-45)),
    logical_not=plain("Not", "x"),
    mod=lambda graph, op: operations.modulo(graph, op["x"], op["y"]),
    not_equal=lambda graph, op: graph("Not", graph("Equal", op["x"], op["y"])),
    prelu=lambda graph, op: graph("PRelu", op["x"], _by_channel(op, "alpha")),
    relu6=lambda graph, op: graph("Clip", op["x"], 0, 6),
    rsqrt=lambda graph, op: graph("Reciprocal", graph("Sqrt", _offset(graph, op, 1e-12))),
    scaled_tanh=_activation("ScaledTanh", alpha=1.0, beta=1.0),
    select=plain("Where", "cond", "a", "b"),
    sigmoid_hard=_activation("HardSigmoid", alpha=0.2, beta=0.5),
    silu=lambda graph, op: graph("Mul", op["x"], graph("Sigmoid", op["x"])),
    square=plain("Mul", "x", "x"),
    threshold=plain("Max", "x", "alpha"),
    thresholded_relu=lambda graph, op: operations.thresholded_relu(graph, op["x"], op.scalar("alpha", 1.0)),
)

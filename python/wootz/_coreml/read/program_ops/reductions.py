"""What runs along axes: products, norms, reductions and sorting."""

import math
from collections.abc import Sequence

import numpy as np

from wootz._arrays import Array
from wootz._coreml.read import operations
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.program_ops.op import Op, Rule
from wootz._coreml.refusals import UnsupportedError
from wootz._coreml.rule_table import RuleTable

OPS = RuleTable[Rule]()


# ---- Products and norms


@OPS.add("linear")
def _linear(graph: Graph, op: Op) -> Value:
    product = operations.matmul(graph, op["x"], op["weight"], False, True)
    return operations.add_bias(graph, product, op.get("bias"))


@OPS.add("scaled_dot_product_attention")
def _attention(graph: Graph, op: Op) -> Value:
    if (width := op["query"].shape[-1]) is None:
        raise UnsupportedError("a width that is not fixed")
    scores = graph("Mul", operations.matmul(graph, op["query"], op["key"], False, True), width**-0.5)
    if (mask := op.get("attn_mask")) and mask.dtype == np.bool_:
        scores = graph("Where", mask, scores, -math.inf)
    elif mask:
        scores = graph("Add", scores, mask)
    return graph("MatMul", graph("Softmax", scores, axis=-1), op["value"])


@OPS.add("einsum")
def _einsum(graph: Graph, op: Op) -> Value:
    """Whatever its letters, the equation is "...chw,...whu->...chu"."""
    x, y = (operations.move_axis(graph, each, -2, -3) for each in op.arguments["values"])
    return operations.move_axis(graph, graph("MatMul", x, y), -2, -3)


def _gamma_and_beta(op: Op, shape: Sequence[int | None]) -> list[Array]:
    sizes = [size for size in shape if size is not None]
    if len(sizes) != len(shape):
        raise UnsupportedError("channels that are not fixed")
    terms = ((op.array("gamma"), 1), (op.array("beta"), 0))
    return [np.full(sizes, usual, np.float32) if given is None else given for given, usual in terms]


@OPS.add("batch_norm")
def _batch_norm(graph: Graph, op: Op) -> Value:
    terms = [*_gamma_and_beta(op, op["mean"].shape), op["mean"].array(), op["variance"].array()]
    return graph("BatchNormalization", op["x"], *terms, epsilon=op.scalar("epsilon", 1e-5))


@OPS.add("instance_norm")
def _instance_norm(graph: Graph, op: Op) -> Value:
    terms = _gamma_and_beta(op, op["x"].shape[1:2])
    return graph("InstanceNormalization", op["x"], *terms, epsilon=op.scalar("epsilon", 1e-5))


@OPS.add("layer_norm")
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


@OPS.add("local_response_norm")
def _local_response_norm(graph: Graph, op: Op) -> Value:
    terms = {"alpha": op.scalar("alpha", 1e-4), "beta": op.scalar("beta", 0.75), "bias": op.scalar("k", 1.0)}
    return graph("LRN", op["x"], size=op.scalar("size"), **terms)


# ---- Reductions and sorting


_REDUCTIONS = "l1_norm l2_norm log_sum log_sum_exp max mean min prod sum sum_square"


def _reduction(kind: str) -> Rule:
    return lambda graph, op: operations.reduce(graph, kind, op["x"], op.axes(), op.scalar("keep_dims", False))


def _extreme(kind: str) -> Rule:
    return lambda graph, op: graph(
        kind, op["x"], axis=op.scalar("axis", -1), keepdims=int(op.scalar("keep_dims", False))
    )


@OPS.add("topk")
def _top_k(graph: Graph, op: Op) -> list[Value]:
    (count,) = graph.elements(op["k"]) if "k" in op.arguments else [1]
    results = operations.top_k(graph, op["x"], count, op.scalar("axis", -1), op.scalar("ascending", False))
    return results[: op.output_count]


@OPS.add("argsort")
def _argsort(graph: Graph, op: Op) -> Value:
    axis = op.scalar("axis", -1)
    return operations.top_k(graph, op["x"], graph.size(op["x"], axis), axis, op.scalar("ascending", False))[1]


OPS.update(
    (f"reduce_{name}", _reduction(name.removesuffix("_norm").title().replace("_", "")))
    for name in _REDUCTIONS.split()
)
OPS.update(
    cumsum=lambda graph, op: operations.cumulative_sum(
        graph, op["x"], op.scalar("axis", 0), op.scalar("exclusive", False), op.scalar("reverse", False)
    ),
    l2_norm=lambda graph, op: operations.l2_normalize(graph, op["x"], op.scalar("epsilon", 1e-6)),
    matmul=lambda graph, op: operations.matmul(
        graph, op["x"], op["y"], op.scalar("transpose_x", False), op.scalar("transpose_y", False)
    ),
    reduce_argmax=_extreme("ArgMax"),
    reduce_argmin=_extreme("ArgMin"),
    softmax=lambda graph, op: graph("Softmax", op["x"], axis=op.scalar("axis", -1)),
)

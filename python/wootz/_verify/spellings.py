"""Ops that cannot be called as they are, or not in float64, spelled in those that can.

Grappler's fusions have kernels only in a graph that it has made. Where these are traced, it fuses them again.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from wootz._verify import primitive, recurrent
from wootz._verify.function import RECURRENT, RECURRENT_GRADIENT, Node

Tensors = Sequence[Any]


def compute(node: Node, operands: Tensors) -> Tensors:
    """Runs any op but a loop or a branch."""
    if node.op in SPELLINGS:
        return SPELLINGS[node.op](node, operands)
    return primitive.run(node.op, node.attributes, operands)


def _activate(node: Node, name: str, x: Any) -> Any:
    if name.startswith("Gelu"):
        return tf.nn.gelu(x, approximate=name == "GeluApproximate")
    if name == "LeakyRelu":
        return tf.nn.leaky_relu(x, node.get("leakyrelu_alpha", "f", 0.2))
    return compute(Node(node.name, name, [], {}), [x])[0]


def _names(node: Node, attribute: str) -> list[str]:
    return [name.decode() for name in node.attributes[attribute].list.s]


def _fused(product: str) -> Callable[[Node, Tensors], Tensors]:
    def spell(node: Node, operands: Tensors) -> Tensors:
        (x,) = primitive.run(product, node.attributes, operands[:2])
        rest = iter(operands[2:])
        for step in _names(node, "fused_ops"):
            if step == "BiasAdd":
                x = tf.nn.bias_add(x, tf.reshape(next(rest), [-1]))
            elif step == "FusedBatchNorm":
                scale, offset, mean, variance = (next(rest) for _ in range(4))
                x = tf.nn.batch_normalization(x, mean, variance, offset, scale, _epsilon(node))
            elif step == "Add":
                x = x + next(rest)
            elif step == "Mul":
                x = x * next(rest)
            else:
                x = _activate(node, step, x)
        return [x]

    return spell


def _composition(node: Node, operands: Tensors) -> Tensors:
    (x,) = operands
    for name in _names(node, "op_names"):
        x = _activate(node, name, x)
    return [x]


def _epsilon(node: Node) -> Any:
    return node.get("epsilon", "f", 1e-4)


def _layer_norm(node: Node, operands: Tensors) -> Tensors:
    x, scale, offset = operands
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return [(x - mean) * tf.math.rsqrt(variance + _epsilon(node)) * scale + offset]


def _rows(x: Any) -> Any:
    return tf.reshape(x, [-1, x.shape[-1]])


def _batch_norm(node: Node, operands: Tensors) -> Tensors:
    x, scale, offset, old_mean, old_variance = operands[:5]
    if x.dtype == tf.float32:
        return primitive.run("FusedBatchNormV3", node.attributes, operands[:5])
    used = running = [old_mean, old_variance]
    if node.get("is_training", "b", True):
        count, rate = _rows(x).shape[0], node.get("exponential_avg_factor", "f", 1)
        used = list(tf.nn.moments(_rows(x), [0]))
        running = [used[0], used[1] * (count / max(count - 1, 1))]
        if rate != 1:
            running = [old * (1 - rate) + new * rate for old, new in zip(operands[3:5], running, strict=True)]
    y = tf.nn.batch_normalization(x, *used, offset, scale, _epsilon(node))
    return [y, *running, *used, tf.zeros([])]


def _activated_batch_norm(node: Node, operands: Tensors) -> Tensors:
    y, *statistics = _batch_norm(node, operands)
    activation = node.get("activation_mode", "s", b"Identity").decode()
    return [_activate(node, activation, sum(operands[5:], y)), *statistics]


def _batch_norm_gradient(node: Node, operands: Tensors) -> Tensors:
    gradient, x, scale, mean, variance, _reserve = operands
    if x.dtype == tf.float32:
        return primitive.run(node.op, node.attributes, operands)
    inverse = tf.math.rsqrt(variance + _epsilon(node))
    normal = (x - mean) * inverse
    d_scale, d_offset = (tf.reduce_sum(_rows(each), 0) for each in (gradient * normal, gradient))
    if node.get("is_training", "b", True):
        gradient -= (d_offset + normal * d_scale) / _rows(x).shape[0]
    return [gradient * inverse * scale, d_scale, d_offset, tf.zeros([0]), tf.zeros([0])]


def _top_k(node: Node, operands: Tensors) -> Tensors:
    """Unsorted, any order is right."""
    return primitive.run(node.op, {**node.attributes, "sorted": tf.compat.v1.AttrValue(b=True)}, operands)


SPELLINGS: dict[str, Callable[[Node, Tensors], Tensors]] = {
    RECURRENT: recurrent.forward,
    RECURRENT_GRADIENT: recurrent.gradient,
    "BatchMatMulV3": lambda node, operands: primitive.run("BatchMatMulV2", node.attributes, operands),
    "FusedBatchNormGradV3": _batch_norm_gradient,
    "FusedBatchNormV3": _batch_norm,
    "TopKV2": _top_k,
    "_FusedBatchNormEx": _activated_batch_norm,
    "_FusedConv2D": _fused("Conv2D"),
    "_FusedDepthwiseConv2dNative": _fused("DepthwiseConv2dNative"),
    "_FusedMatMul": _fused("MatMul"),
    "_MklFusedBatchMatMulV2": _fused("BatchMatMulV2"),
    "_MklFusedMish": lambda _, operands: [x * tf.tanh(tf.nn.softplus(x)) for x in operands],
    "_MklLayerNorm": _layer_norm,
    "_MklSwish": lambda _, operands: [x * tf.sigmoid(x) for x in operands],
    "_UnaryOpsComposition": _composition,
}

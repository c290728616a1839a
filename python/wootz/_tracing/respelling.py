"""Ops that a model to convert may have, in those that the importer takes.

The plugin leaves these to TensorFlow, or meets them only after Grappler.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from wootz._tensorflow import stand_in
from wootz._tensorflow.plain_recurrent import Options
from wootz._tracing.flat_graph import FLOAT, Maker, Output, attribute, constant

Attributes = dict[str, Any]
Spelling = Callable[[Maker, str, list[Output], Attributes], Output | None]

# A variable's handle stands for its value, so a read is one of these.
_COPIES = frozenset(
    """
    CheckNumerics DeepCopy EnsureShape GuaranteeConst Identity IdentityN PlaceholderWithDefault
    PreventGradient ReadVariableOp Snapshot
    """.split()  # noqa: SIM905
)
_TO_LAST, _TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def respell(make: Maker, node: Any, inputs: list[Output], attributes: Attributes) -> list[Output] | None:
    """Returns None for a node that stays as it is."""
    if stand_in.PREFIX + "cell" in node.attr:
        options = {name.removeprefix(stand_in.PREFIX): value for name, value in node.attr.items()}
        layer = make.add(
            "WootzRecurrent", inputs[stand_in.RESULT_COUNT :], {"keep_reserve": attribute(False)}
        )
        layer.attributes |= {name: options[name] for name in Options._fields}
        layer.dtypes = [FLOAT] * stand_in.RESULT_COUNT
        return [Output(layer, number) for number in range(stand_in.RESULT_COUNT)]
    if node.op in _COPIES:
        return inputs
    spell = _SPELLINGS.get(node.op)
    result = spell(make, node.op, inputs, attributes) if spell else None
    return None if result is None else [result]


def _constant(make: Maker, op: str, inputs: list[Output], attributes: Attributes) -> Output | None:
    tensor = attributes["value"].tensor
    return None if tensor.dtype == attributes["dtype"].type else constant(tf.make_ndarray(tensor))


def _cast(make: Maker, op: str, inputs: list[Output], attributes: Attributes) -> Output:
    (x,), wanted = inputs, tf.as_dtype(attributes["DstT"].type)
    if x.dtype == wanted.as_datatype_enum == FLOAT:
        return x
    if wanted == tf.float32 and (known := x.constant()) is not None:
        return constant(known, np.float32)
    return make("Cast", x, DstT=wanted)


def _gather(make: Maker, op: str, inputs: list[Output], attributes: Attributes) -> Output:
    axes = attributes["batch_dims"].i if "batch_dims" in attributes else 0
    return make("GatherV2", *inputs, constant(axes, np.int32), batch_dims=axes)


def _renamed(name: str) -> Spelling:
    return lambda make, op, inputs, attributes: make(name, *inputs, **attributes)


def _product(make: Maker, op: str, inputs: list[Output], attributes: Attributes) -> Output:
    """This and `_bias` leave out the checks of ranks, which would keep a norm from being folded."""
    return make("BatchMatMulV2", *inputs, adj_x=attributes["transpose_a"], adj_y=attributes["transpose_b"])


def _bias(make: Maker, op: str, inputs: list[Output], attributes: Attributes) -> Output | None:
    return make("AddV2", *inputs) if attributes["data_format"].s == b"NHWC" else None


def _batch_norm(make: Maker, op: str, inputs: list[Output], attributes: Attributes) -> Output | None:
    """With a slope and a shift that follow from the weights alone, so that they can be folded."""
    if attributes["is_training"].b:
        return _layer_norm(make, inputs, attributes)
    x, scale, offset, mean, variance = inputs
    spread = make("AddV2", variance, constant(attributes["epsilon"].f, np.float32))
    slope = make("Mul", make("Rsqrt", spread), scale)
    shift = make("Sub", offset, make("Mul", mean, slope))
    if (layout := attributes["data_format"].s).startswith(b"NC"):
        shape = constant([-1] + [1] * (len(layout) - 2), np.int32)
        slope, shift = make("Reshape", slope, shape), make("Reshape", shift, shape)
    return make("AddV2", make("Mul", x, slope), shift)


def _layer_norm(make: Maker, inputs: list[Output], attributes: Attributes) -> Output | None:
    """Keras 2 spells it as a batch norm in training, with the rows as channels and no moving averages."""
    x, scale, offset, mean, _ = inputs
    if attributes["data_format"].s != b"NCHW" or getattr(mean.constant(), "size", None) != 0:
        return None
    axes, shape = constant([0, 2, 3], np.int32), constant([-1, 1, 1], np.int32)
    centred = make("Sub", x, make("Mean", x, axes, keep_dims=True))
    variance = make("Mean", make("Square", centred), axes, keep_dims=True)
    inverse = make("Rsqrt", make("AddV2", variance, constant(attributes["epsilon"].f, np.float32)))
    slope = make("Mul", inverse, make("Reshape", scale, shape))
    return make("AddV2", make("Mul", centred, slope), make("Reshape", offset, shape))


def _channels_last(make: Maker, op: str, inputs: list[Output], attributes: Attributes) -> Output | None:
    if attributes["data_format"].s != b"NCHW":
        return None
    order = constant(_TO_LAST, np.int32)
    moved = attributes | {"data_format": "NHWC"}
    for name in ("strides", "dilations", "ksize", "explicit_paddings"):
        if name in attributes and attributes[name].list.i:
            moved[name] = np.reshape(attributes[name].list.i, [4, -1])[_TO_LAST].ravel().tolist()
    if op == "Conv2DBackpropInput":
        sizes = make("GatherV2", inputs[0], order, constant(0, np.int32))
        operands = [sizes, inputs[1], make("Transpose", inputs[2], order)]
    else:
        operands = [make("Transpose", inputs[0], order), *inputs[1:]]
    return make("Transpose", make(op, *operands, **moved), constant(_TO_FIRST, np.int32))


_SPELLINGS: dict[str, Spelling] = {
    "Const": _constant,
    "Cast": _cast,
    "MatMul": _product,
    "BiasAdd": _bias,
    "BatchMatMul": _renamed("BatchMatMulV2"),
    "ResourceGatherNd": _renamed("GatherNd"),
    "VariableShape": _renamed("Shape"),
    **dict.fromkeys(("Gather", "ResourceGather"), _gather),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), _batch_norm),
    **dict.fromkeys(("Conv2D", "Conv2DBackpropInput", "DepthwiseConv2dNative"), _channels_last),
    **dict.fromkeys(("AvgPool", "MaxPool", "DepthToSpace", "SpaceToDepth"), _channels_last),
}

"""Has the engine compute the heavy ops of eager code, each as a cluster of one op.

The choice follows from the op and its shapes alone, so equal calls give equal results. Whatever the engine
refuses goes to TensorFlow, which then gives its own result or its own error.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import execute
from tensorflow.python.framework import op_def_library, op_def_registry
from tensorflow.python.framework.ops import EagerTensor

from wootz._patching import Function, Patch
from wootz._tensorflow.declining import DeclinedError, require_plain_runtime

_LOCAL_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"

# Below these, the longer way to the engine costs what its kernel saves.
_LEAST_MULTIPLICATIONS = 1 << 22
_LEAST_ELEMENTS = 1 << 15
# A cluster keeps spare buffers for its results, and TensorFlow keeps an eager op's kernel for ever.
_MOST_ELEMENTS = 1 << 24

_Shapes = Sequence[tuple[int, ...]]


def _product_suits(shapes: _Shapes) -> bool:
    """Errs towards no, as it does not ask which sides are transposed."""
    first, second = shapes
    depths = [size for size in first[-2:] if size and size in second[-2:]]
    if not depths:
        return False
    pairs = max(math.prod(first[:-2]), math.prod(second[:-2])) * math.prod(first[-2:] + second[-2:])
    return pairs >= _LEAST_MULTIPLICATIONS * max(depths) and pairs <= _MOST_ELEMENTS * min(depths) ** 2


def _rows_suit(shapes: _Shapes) -> bool:
    """For ops whose results have about the rows, or pixels, of one operand, and the channels of another."""
    rows = max(math.prod(shape[:-1]) for shape in shapes)
    channels = max((shape[-1] for shape in shapes if len(shape) > 1), default=1)
    return max(map(math.prod, shapes)) >= _LEAST_ELEMENTS and rows * channels <= _MOST_ELEMENTS


_SUITS: dict[str, Callable[[_Shapes], bool]] = {
    "BatchMatMulV2": _product_suits,
    "Conv2D": _rows_suit,
    "Conv2DBackpropFilter": _rows_suit,
    "Conv2DBackpropInput": _rows_suit,
    "DepthwiseConv2dNative": _rows_suit,
    "DepthwiseConv2dNativeBackpropFilter": _rows_suit,
    "DepthwiseConv2dNativeBackpropInput": _rows_suit,
    "MatMul": _product_suits,
    "MaxPool": _rows_suit,
    "MaxPoolGrad": _rows_suit,
    "Softmax": _rows_suit,
    "SoftmaxCrossEntropyWithLogits": _rows_suit,
    "SparseSoftmaxCrossEntropyWithLogits": _rows_suit,
}


def patches() -> list[Patch]:
    stock: Function = pywrap_tfe.TFE_Py_FastPathExecute
    arities = {op: len(op_def_registry.get(op).input_arg) for op in _SUITS}

    def run_op(runtime: Any, op: str, name: Any, *arguments: Any) -> Any:
        if op in arities:
            results = _try(runtime, op, arguments[: arities[op]], arguments[arities[op] :])
            if results is not None:
                return results if len(results) > 1 else results[0]
        return stock(runtime, op, name, *arguments)

    return [Patch(pywrap_tfe, "TFE_Py_FastPathExecute", run_op)]


def _try(runtime: Any, op: str, inputs: Sequence[Any], options: Sequence[Any]) -> Sequence[Any] | None:
    """Returns the op's results, or None to leave it to TensorFlow. `options` are names and values in turn."""
    if not all(type(tensor) is EagerTensor for tensor in inputs):
        return None
    if not _SUITS[op]([tensor._shape_tuple() for tensor in inputs]) or not _is_local(runtime, inputs):
        return None
    try:
        require_plain_runtime()
        cluster = _cluster(
            op,
            tuple(tensor._datatype_enum() for tensor in inputs),
            tuple(tuple(value) if type(value) is list else value for value in options),
        )
        if cluster is None:
            return None
        results: Sequence[Any] = execute.execute(
            "WootzCluster", cluster.result_count, list(inputs), cluster.attributes, runtime
        )
    except (DeclinedError, TypeError, ValueError, tf.errors.OpError):
        return None
    if execute.must_record_gradient():
        execute.record_gradient(op, list(inputs), cluster.op_attributes, list(results))
    return results


def _is_local(runtime: Any, inputs: Sequence[Any]) -> bool:
    """Returns whether the op would run here, and now. Another machine may not have Wootz."""
    return (
        runtime.device_name in ("", _LOCAL_CPU)
        and not runtime.is_async()
        and all(tensor.device == _LOCAL_CPU for tensor in inputs)
    )


class _Cluster(NamedTuple):
    attributes: tuple[Any, ...]
    op_attributes: tuple[Any, ...]  # As a tape gives them to the op's gradient.
    result_count: int


@functools.lru_cache(maxsize=1024)
def _cluster(op: str, dtypes: tuple[int, ...], options: tuple[Any, ...]) -> _Cluster | None:
    definition = op_def_registry.get(op)
    given = dict(zip(options[::2], options[1::2], strict=True))
    with tf.Graph().as_default() as graph:
        inputs = {
            argument.name: _add_end(graph, "_Arg", index, dtype, []).outputs[0]
            for index, (argument, dtype) in enumerate(zip(definition.input_arg, dtypes, strict=True))
        }
        outputs = tf.nest.flatten(op_def_library.apply_op(op, **inputs, **given))
        for index, output in enumerate(outputs):
            _add_end(graph, "_Retval", index, output.dtype.as_datatype_enum, [output])
    node = outputs[0].op
    settings = {attribute.name: node.get_attr(attribute.name) for attribute in definition.attr}
    if settings["T"] != tf.float32 or settings.get("data_format", b"NHWC") != b"NHWC":
        return None
    result_dtypes = [output.dtype.as_datatype_enum for output in outputs]
    body = graph.as_graph_def().SerializeToString()
    return _Cluster(
        ("Tin", list(dtypes), "Tout", result_dtypes, "body", body, "title", f"eager {op}"),
        tuple(item for pair in settings.items() for item in pair),
        len(outputs),
    )


def _add_end(graph: Any, op: str, index: int, dtype: int, inputs: list[Any]) -> Any:
    attributes = {"T": tf.compat.v1.AttrValue(type=dtype), "index": tf.compat.v1.AttrValue(i=index)}
    return graph.create_op(op, inputs, name=op.strip("_"), attrs=attributes)

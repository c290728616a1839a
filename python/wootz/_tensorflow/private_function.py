"""A `tf.function` that only we call: it is cheap to call, and its graphs may hold our ops."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute, record
from tensorflow.python.eager.polymorphic_function.atomic_function import InterpolateRuntimeError
from tensorflow.python.framework.ops import EagerTensor
from tensorflow.python.ops.control_flow_v2_func_graphs import ControlFlowFuncGraph

from wootz import _messages

# Data whose shapes never repeat would otherwise grow the table of shortcuts for ever.
_MOST_SHORTCUTS = 1024

_private_graphs: "weakref.WeakSet[Any]" = weakref.WeakSet()


def is_private(graph: Any) -> bool:
    """Returns whether the graph is sure to be neither exported nor compiled by XLA."""
    # A branch or a loop body is traced anew for its parent; a nested `tf.function` keeps its trace.
    while isinstance(graph, ControlFlowFuncGraph):
        graph = graph.outer_graph
    return graph in _private_graphs


class PrivateFunction:
    """Traces `function`, which takes one nest of tensors, as `tf.function` does. Call it eagerly.

    Most of the cost of calling a `tf.function` goes into finding the trace that fits the arguments.
    Here that is done once for each set of shapes, and later calls go straight to the runtime.
    """

    def __init__(self, function: Callable[[Any], Any], name: str) -> None:
        def trace(data: Any) -> Any:
            _private_graphs.add(tf.compat.v1.get_default_graph())
            return function(data)

        trace.__name__ = trace.__qualname__ = name
        self._function = tf.function(tf.autograph.experimental.do_not_convert(trace), reduce_retracing=True)
        # TensorFlow sees only the calls that find no shortcut, and would think that nearly all retrace.
        self._function._omit_frequent_tracing_warning = True
        self._shortcuts: dict[Hashable, _Shortcut | None] = {}

    @property
    def first_trace(self) -> Any:
        return self._function._concrete_variable_creation_fn

    def trace_for(self, specs: Any) -> None:
        """Makes a trace that then serves all data that fit `specs`."""
        self._function.get_concrete_function(specs)

    def __call__(self, data: Any) -> Any:
        tensors: list[Any] = []
        try:
            key = (_flatten(data, tensors), context.context().device_name)
        except _NotPlainError:
            return self._function(data)
        if record.could_possibly_record():
            return self._function(data)
        if shortcut := self._shortcuts.get(key):
            return shortcut(tensors)

        results = self._function(data)
        if key not in self._shortcuts:
            if len(self._shortcuts) >= _MOST_SHORTCUTS:
                self._shortcuts.clear()
            self._shortcuts[key] = _Shortcut.to(self._function.get_concrete_function(data), len(tensors))
        _messages.flush()
        return results


class _NotPlainError(Exception):
    """The data hold something else than dense tensors and None, in tuples, lists and dictionaries."""


def _flatten(data: Any, tensors: list[Any]) -> Hashable:
    """Appends the tensors in the order of a trace's inputs, and returns all that picks the trace."""
    kind = type(data)
    if kind is np.ndarray and data.dtype.kind in "biufc":
        data, kind = tf.constant(data), EagerTensor
    if kind is EagerTensor:
        tensors.append(data)
        return data._datatype_enum(), data._shape_tuple()
    if kind is tuple or kind is list:
        return kind, *[_flatten(item, tensors) for item in data]
    if kind is dict and all(type(name) is str for name in data):
        return kind, *[(name, _flatten(data[name], tensors)) for name in sorted(data)]
    if data is None:
        return None
    raise _NotPlainError


class _Shortcut:
    """Runs one trace on its flat inputs."""

    @classmethod
    def to(cls, trace: Any, input_count: int) -> "_Shortcut | None":
        """Returns None for a trace whose calls need more than its inputs and fixed captures."""
        graph = trace.graph
        plain = (
            not graph.deferred_external_captures
            and len(graph.inputs) == input_count + len(trace.captured_inputs)
            and not any(tensor.dtype in (tf.resource, tf.variant) for tensor in graph.outputs)
        )
        return cls(trace) if plain else None

    def __init__(self, trace: Any) -> None:
        self._function = trace._inference_function
        self._name = self._function.name.decode()
        self._captures = list(trace.captured_inputs)
        self._output_count = len(self._function.function_type.flat_outputs)
        self._pack = self._function.function_type.pack_output

    def __call__(self, tensors: list[Any]) -> Any:
        runtime = context.context()
        options = runtime.function_call_options.as_attrs()
        attributes = ("executor_type", options["executor_type"], "config_proto", options["config_proto"])
        with InterpolateRuntimeError(self._function):
            outputs = execute.execute(
                self._name, self._output_count, tensors + self._captures, attributes, runtime
            )
        return self._pack(outputs)

"""A `tf.function` that only we call: it is cheap to call, and its graphs may hold our ops."""

import operator
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute, record
from tensorflow.python.eager.polymorphic_function.atomic_function import InterpolateRuntimeError
from tensorflow.python.framework.ops import EagerTensor
from tensorflow.python.ops.op_selector import UnliftableError

from wootz import _library, _messages
from wootz._tensorflow import device_scopes, gate, gpu, inline_call
from wootz._tensorflow.deferring import Step
from wootz._tensorflow.functions import current_graph

# Data whose shapes never repeat would otherwise grow the table of shortcuts for ever.
_MOST_SHORTCUTS = 1024

_private_graphs: "weakref.WeakSet[Any]" = weakref.WeakSet()


def is_being_traced() -> bool:
    """Returns whether new ops go into a graph that is sure to be neither exported nor compiled by XLA."""
    return current_graph() in _private_graphs


class PrivateFunction:
    """Traces `function`, which takes one nest of tensors, as `tf.function` does. Call it eagerly.

    Most of the cost of calling a `tf.function` goes into finding the trace that fits the arguments.
    Here that is done once for each set of shapes, and later calls go straight to the runtime.

    `trains` says that it is Keras's train step, whose variables may stay on the GPU.
    """

    def __init__(self, function: Callable[[Any], Any], name: str, trains: bool = False) -> None:
        def trace(data: Any) -> Any:
            _private_graphs.add(tf.compat.v1.get_default_graph())
            return function(data)

        trace.__name__ = trace.__qualname__ = name
        self._function = tf.function(tf.autograph.experimental.do_not_convert(trace), reduce_retracing=True)
        # TensorFlow sees only the calls that find no shortcut, and would think that nearly all retrace.
        self._function._omit_frequent_tracing_warning = True
        self._trains = trains
        self._callers: dict[Any, _Caller | None] = {}
        self._shortcuts: dict[Hashable, _Caller | None] = {}

    @property
    def first_trace(self) -> Any:
        return self._function._concrete_variable_creation_fn

    def trace_for(self, specs: Any) -> None:
        """Makes a trace that then serves all data that fit `specs`."""
        self._function.get_concrete_function(specs)

    def __call__(self, data: Any) -> Any:
        tensors: list[Any] = []
        runtime = context.context()
        try:
            key = (_flatten(data, tensors), runtime.device_name)
        except _NotPlainError:
            return self._function(data)
        if record.could_possibly_record():
            return self._function(data)
        if shortcut := self._shortcuts.get(key):
            return shortcut(tensors, runtime)

        try:
            trace = self._function.get_concrete_function(data)
        except UnliftableError:
            # The function makes a variable out of its data, which only its first trace does.
            return self.first_trace(data)
        if trace not in self._callers:
            self._callers[trace] = _Caller.of(trace, len(tensors), self._trains)
        if len(self._shortcuts) >= _MOST_SHORTCUTS:
            self._shortcuts.clear()
        shortcut = self._shortcuts[key] = self._callers[trace]
        results = shortcut(tensors, runtime) if shortcut else self._function(data)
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


class _Caller:
    """Runs one trace on its flat inputs."""

    @classmethod
    def of(cls, trace: Any, input_count: int, trains: bool) -> "_Caller | None":
        """Returns None for a trace whose calls need more than its inputs and fixed captures."""
        graph = trace.graph
        plain = (
            not graph.deferred_external_captures
            and len(graph.inputs) == input_count + len(trace.captured_inputs)
            and not any(tensor.dtype in (tf.resource, tf.variant) for tensor in graph.outputs)
        )
        return cls(trace, trains) if plain else None

    def __init__(self, trace: Any, trains: bool) -> None:
        self._function = trace._inference_function
        self._name = self._function.name.decode()
        self._captures = list(trace.captured_inputs)
        self._output_count = len(self._function.function_type.flat_outputs)
        self._pack = _packer(trace)
        is_inline = inline_call.suits(self._function, trace.graph)
        self._inline = inline_call.InlineCall(self._function) if is_inline else None
        self._step = (
            Step.of_function(self._function, self._captures) if trains and gpu.may_be_used() else None
        )

    def __call__(self, tensors: list[Any], runtime: Any) -> Any:
        if device_scopes.is_pinned(self._function):
            with device_scopes.pinned_call():
                return self._call(tensors, runtime)
        return self._call(tensors, runtime)

    def _call(self, tensors: list[Any], runtime: Any) -> Any:
        options = runtime.function_call_options.as_attrs()
        attributes = ("executor_type", options["executor_type"], "config_proto", options["config_proto"])
        inputs = tensors + self._captures
        try:
            if self._step:
                inputs = gate.StepInputs(inputs, self._step, attributes)
                _library.note_train_step(True)
            if self._inline:
                outputs = self._inline(inputs, attributes, runtime)
            else:
                outputs = execute.execute(self._name, self._output_count, inputs, attributes, runtime)
        except tf.errors.OpError:
            # Adds the lines of the user's code that made the failing op.
            with InterpolateRuntimeError(self._function):
                raise
        finally:
            if self._step:
                _library.note_train_step(False)
        return self._pack(outputs)


def _packer(trace: Any) -> Callable[[Sequence[Any]], Any]:
    """Returns the function that nests the trace's flat outputs; a quick one for the two usual forms."""
    form = trace.structured_outputs
    if isinstance(form, tf.Tensor):
        return operator.itemgetter(0)
    if type(form) is dict and all(type(name) is str and isinstance(form[name], tf.Tensor) for name in form):
        places = [(name, sorted(form).index(name)) for name in form]
        return lambda outputs: {name: outputs[place] for name, place in places}
    return trace.function_type.pack_output  # type: ignore[no-any-return]

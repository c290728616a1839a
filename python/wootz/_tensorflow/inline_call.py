"""Runs a traced function on the calling thread.

TensorFlow hands each call of a function to its pool and sleeps until that is done. For a small step the
two wake-ups cost as much as the arithmetic, and the pool's threads then spin on the cores that the engine
needs. A single eager op runs where it is called, so we call the function through the op that calls functions.
"""

import re
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_registry

_CALL_OP = "StatefulPartitionedCall"
# TensorFlow runs an eager op as a function of this name, which all calls with as many tensors share.
_WRAPPER_PREFIX = f"__wrapped__{_CALL_OP}_Tin_{{inputs}}_Tout_{{outputs}}_"

_VARIABLE_OP = re.compile(r"Resource(Gather|Scatter|Apply|SparseApply)\w*|\w+VariableOp|VariableShape")
_HEAVY_OP = re.compile(r"\w*(MatMul|Conv|Pool|Einsum)\w*")


def suits(function: Any, graph: Any) -> bool:
    """Returns whether the function loses nothing by running op after op, on the caller's thread."""
    # Called this way, a function makes only those writes to variables that an output waits for.
    return bool(graph.outputs) and _all_suit(function.cached_definition.node_def, graph)


def _all_suit(nodes: Iterable[Any], graph: Any) -> bool:
    return all(_node_suits(node, graph) for node in nodes)


def _node_suits(node: Any, graph: Any) -> bool:
    # Loops and branches mostly end up in the engine. If one does not, TensorFlow takes its pool by itself.
    if node.op in ("If", "StatelessIf", "While", "StatelessWhile", "PartitionedCall", _CALL_OP):
        bodies = [
            graph._get_function(value.func.name) for value in node.attr.values() if value.HasField("func")
        ]
        return all(body is not None and _all_suit(body.cached_definition.node_def, graph) for body in bodies)
    definition = op_def_registry.get(node.op)
    if definition is None or any("func" in attribute.type for attribute in definition.attr):
        return False
    if gains_from_pool(node):
        return False
    # A kernel with a state of its own, such as a random stream, would lose it in `_Kernels.release`.
    return not definition.is_stateful or node.op == "Assert" or bool(_VARIABLE_OP.fullmatch(node.op))


def gains_from_pool(node: Any) -> bool:
    """Returns whether the NodeDef is a heavy op that the engine leaves to TensorFlow."""
    if not _HEAVY_OP.fullmatch(node.op):
        return False
    types = {node.attr[name].type for name in ("T", "Tout") if name in node.attr}
    return types != {tf.float32.as_datatype_enum} or "3D" in node.op


class InlineCall:
    def __init__(self, function: Any) -> None:
        signature = function.cached_definition.signature
        input_types = [argument.type for argument in signature.input_arg]
        output_types = [argument.type for argument in signature.output_arg]
        self._output_count = len(output_types)
        self._attributes = ("Tin", input_types, "Tout", output_types, "f", signature.name)
        prefix = _WRAPPER_PREFIX.format(inputs=len(input_types), outputs=len(output_types))
        weakref.finalize(self, _kernels.release, prefix).atexit = False

    def __call__(self, inputs: list[Any], options: tuple[Any, ...], runtime: Any) -> Sequence[Any]:
        with _kernels:
            outputs: Sequence[Any] = execute.execute(
                _CALL_OP, self._output_count, inputs, self._attributes + options, runtime
            )
        return outputs


class _Kernels:
    """Frees what TensorFlow has compiled for inline calls, which it would otherwise keep for ever.

    That takes removing the wrapper function, which must wait until no thread is inside a call. Any live
    function that shared the wrapper is compiled again at its next call.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._unwanted: list[str] = []

    def __enter__(self) -> None:
        with self._lock:
            self._running += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._running -= 1
        if self._unwanted:
            self._sweep()

    def release(self, prefix: str) -> None:
        self._unwanted.append(prefix)
        self._sweep()

    def _sweep(self) -> None:
        # The garbage collector may come here from anywhere, even from code that holds the lock.
        if not self._lock.acquire(blocking=False):
            return
        try:
            while self._unwanted and not self._running:
                prefix = self._unwanted.pop()
                for name in context.context().list_function_names():
                    if name.startswith(prefix):
                        context.remove_function(name)
        finally:
            self._lock.release()


_kernels = _Kernels()

"""Which train steps may leave their variables on the GPU. `gate` sees to it that nobody can tell.

The gate stops each reader that comes by way of Python, and the plugin rules out those in the step's own
graph. That leaves tf.data's pipelines, which run by themselves, and are noted here.
"""

import functools
import gc
import re
import weakref
from collections.abc import Iterable
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops.structured_function import StructuredFunctionWrapper
from tensorflow.python.framework import op_def_registry
from tensorflow.python.framework.ops import EagerTensor

from wootz._patching import Patch
from wootz._tensorflow.functions import family_of

# The stateful ops that never wait for Python, which in turn may be waiting at the gate for the step.
_SELF_CONTAINED_OP = re.compile(
    r"Resource(Gather|Scatter|Apply|SparseApply)\w*|\w+VariableOp|VariableShape|VarHandleOp"
    r"|\w*Random\w*|TruncatedNormal|Multinomial|LookupTable(Find|Size)\w*|HashTableV2"
    r"|Assert|CheckNumerics\w*|PrintV2|If|While|Case|StatefulPartitionedCall"
)

# The ids of the handles that a function of a pipeline has captured; for a session's handles, of their graph.
_in_pipelines: set[int] = set()
_sees_pipelines = False


class Step:
    """One graph of a train step."""

    @classmethod
    def of_function(cls, function: Any, captures: Iterable[Any]) -> "Step":
        return cls(_ops_within([function]), captures)

    @classmethod
    def of_session(cls, graph: Any, fetches: list[Any]) -> "Step":
        ops, pending = set(), [getattr(fetch, "op", fetch) for fetch in fetches]
        while pending:
            if (op := pending.pop()) not in ops:
                ops.add(op)
                pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
        return cls({op.type for op in ops} | _ops_within(graph._functions.values()), [graph])

    def __init__(self, ops: set[str], owners: Iterable[Any]) -> None:
        self._is_self_contained = all(map(_is_self_contained, ops))
        self._owners = set(map(id, owners))

    def may_defer(self) -> bool:
        return self._is_self_contained and _sees_pipelines and _in_pipelines.isdisjoint(self._owners)


def _ops_within(functions: Iterable[Any]) -> set[str]:
    return {node.op for member in family_of(*functions) for node in member.cached_definition.node_def}


def _is_self_contained(op: str) -> bool:
    definition = op_def_registry.get(op)
    if definition is None or "PyFunc" in op:
        return False
    return not definition.is_stateful or bool(_SELF_CONTAINED_OP.fullmatch(op))


def patches() -> list[Patch]:
    global _sees_pipelines
    stock = StructuredFunctionWrapper.__init__

    @functools.wraps(stock)
    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        _note_pipeline_function(self)

    _sees_pipelines = isinstance(StructuredFunctionWrapper.function, property)
    return [Patch(StructuredFunctionWrapper, "__init__", initialize)]


def catch_up() -> None:
    """Notes the pipelines that were made before the hooks came."""
    for candidate in gc.get_objects():
        if type(candidate) is StructuredFunctionWrapper and hasattr(candidate, "_function"):
            _note_pipeline_function(candidate)


def _note_pipeline_function(wrapper: Any) -> None:
    # An iterator outlives its dataset's functions, so a variable stays noted for life.
    for handle in wrapper.function.captured_inputs:
        if handle.dtype == tf.resource:
            owner = handle if type(handle) is EagerTensor else handle.graph
            if id(owner) not in _in_pipelines:
                _in_pipelines.add(id(owner))
                weakref.finalize(owner, _in_pipelines.discard, id(owner)).atexit = False

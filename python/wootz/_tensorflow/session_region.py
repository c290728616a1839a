"""A part of a session's graph for which we know a faster spelling, and may not add that to the graph.

The graph is what users save. So the part is built and differentiated as ever, while we watch which tensors
cross its boundary; the other spelling is later built apart, to stand between the same tensors.
"""

import collections
import dataclasses
import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import ops

from wootz._tensorflow.declining import DeclinedError

# Gives the results again. Its argument turns a tensor or variable of the user's into one that it may use.
Respell = Callable[[Callable[[Any], Any]], Sequence[Any]]


@dataclasses.dataclass
class _Crossings:
    """The gradients that one call of `tf.gradients` led into a region and out of it, by forward tensor."""

    entering: dict[str, Any] = dataclasses.field(default_factory=dict)
    leaving: list[tuple[str, Any]] = dataclasses.field(default_factory=list)


class Region:
    def __init__(
        self, title: str, operations: Sequence[Any], results: Sequence[Any], respell: Respell
    ) -> None:
        self.title = title
        self.results = list(results)
        self.inner_names = {op.name for op in operations} - {result.op.name for result in results}
        self._operations = set(operations)
        self._respell = respell
        self._crossings: dict[str, _Crossings] = collections.defaultdict(_Crossings)
        self._is_differentiated_twice = False
        for op in operations:
            if op.name not in self.inner_names or any(x.op not in self._operations for x in op.inputs):
                _watch_gradient(op, self._note_crossings)

    def _note_crossings(self, op: Any, entering: Sequence[Any], leaving: Sequence[Any]) -> None:
        crossings = self._crossings[op.graph.get_name_scope().rpartition(op.name)[0]]
        if op.name not in self.inner_names:
            crossings.entering[op.outputs[0].name] = entering[0]
        for source, gradient in zip(op.inputs, leaving, strict=False):
            if gradient is not None and source.op not in self._operations:
                crossings.leaving.append((source.name, gradient))
                if isinstance(gradient, tf.Tensor):
                    _watch_gradient(gradient.op, self._note_second_order)

    def _note_second_order(self, *_: Any) -> None:
        self._is_differentiated_twice = True

    def respell(self, needed: Collection[str]) -> list[Any]:
        """Returns NodeDefs: the other spelling, and nodes that replace the needed ones on its boundary."""
        self._check_boundary()
        scratch = _Scratch()
        with scratch.graph.as_default(), tf.name_scope(f"{self.results[0].op.name}/respelled"):
            with tf.GradientTape(persistent=True) as tape:
                results = self._respell(functools.partial(scratch.stand_in, tape=tape))
            replaced = list(zip(self.results, results, strict=True))
            twins = {old.name: new for old, new in replaced}
            for crossings in self._crossings.values():
                if leaving := [pair for pair in crossings.leaving if pair[1].op.name in needed]:
                    replaced += _differentiate(scratch, tape, twins, crossings.entering, leaving)
        return scratch.splice(replaced)

    def _check_boundary(self) -> None:
        if self._is_differentiated_twice:
            raise DeclinedError("the session's graph has a gradient of its gradient")
        if any(control not in self._operations for op in self._operations for control in op.control_inputs):
            raise DeclinedError("it is under control dependencies in a session's graph")
        # The gradient that enters by such a result would be counted twice.
        if any(user in self._operations for result in self.results for user in result.consumers()):
            raise DeclinedError("one of its results is made from another in a session's graph")


def _watch_gradient(op: Any, note: Callable[[Any, Sequence[Any], Sequence[Any]], None]) -> None:
    try:
        stock = ops.get_gradient_function(op)
    except LookupError:
        return

    def gradient(op: Any, *entering: Any) -> Any:
        leaving = stock(op, *entering)
        note(op, entering, leaving if isinstance(leaving, list | tuple) else [leaving])
        return leaving

    if stock is not None:
        op._gradient_function = gradient  # Only Python knows of it.


def _differentiate(
    scratch: "_Scratch",
    tape: Any,
    twins: dict[str, Any],
    entering: dict[str, Any],
    leaving: list[tuple[str, Any]],
) -> list[tuple[Any, Any]]:
    """Returns each gradient that leaves the region, with its twin."""
    sources = [scratch.twins.get(name) for name, _ in leaving]
    if any(source is None for source in sources) or len(dict(leaving)) < len(leaving):
        raise DeclinedError("a gradient leaves it by an unknown way in a session's graph")
    cotangents = [scratch.stand_in(gradient) for gradient in entering.values()]
    gradients = tape.gradient([twins[name] for name in entering], sources, cotangents)
    return [(old, tf.convert_to_tensor(new)) for (_, old), new in zip(leaving, gradients, strict=True)]


class _Scratch:
    """A graph of our own, whose placeholders stand for tensors of the user's."""

    def __init__(self) -> None:
        self.graph = tf.Graph()
        self.twins: dict[str, Any] = {}
        self._originals: dict[str, str] = {}

    def stand_in(self, value: Any, tape: Any = None) -> Any:
        """A variable's twin is its value, and is known by the name of its handle."""
        tensor = getattr(value, "handle", value)
        if not isinstance(tensor, tf.Tensor):
            raise DeclinedError(f"a {type(value).__name__} crosses its boundary in a session's graph")
        if tensor.name not in self.twins:
            twin = tf.compat.v1.placeholder(tensor.dtype, tensor.shape)
            self._originals[twin.op.name] = tensor.name.removesuffix(":0")
            if tensor is not value:
                twin = tf.raw_ops.ReadVariableOp(resource=twin, dtype=value.dtype)
                twin.set_shape(value.shape)
            if tape is not None and twin.dtype.is_floating:
                tape.watch(twin)
            self.twins[tensor.name] = twin
        return self.twins[tensor.name]

    def splice(self, replaced: list[tuple[Any, Any]]) -> list[Any]:
        """Returns our nodes, led from the user's tensors, and an Identity for each that is replaced."""
        nodes = [node for node in self.graph.as_graph_def().node if node.name not in self._originals]
        for old, new in replaced:
            if len(old.op.outputs) != 1:
                raise DeclinedError("an op on its boundary has other outputs in a session's graph")
            nodes.append(tf.compat.v1.NodeDef(name=old.op.name, op="Identity", input=[new.name]))
            nodes[-1].attr["T"].type = old.dtype.as_datatype_enum
        for node in nodes:
            node.input[:] = [self._originals.get(name.removesuffix(":0"), name) for name in node.input]
        return nodes

"""Has a session run a private copy of its graph, in which the noted regions are spelled our way.

Nothing can be added to a session but through its graph. The plugin, though, may answer Grappler with any
graph that computes the same; so it is offered the copy while the session prepares a callable.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any

import tensorflow as tf
from tensorflow.python.grappler import tf_optimizer

from wootz import _library
from wootz._patching import Function, Patch, wrap
from wootz._tensorflow import inline_call
from wootz._tensorflow.declining import DeclinedError, require_plain_runtime
from wootz._tensorflow.session_region import Region, Respell

# The regions refer to their graph, so only the graph itself can hold them without keeping itself alive.
_REGIONS = "_wootz_regions"


def patches() -> list[Patch]:
    return [
        wrap(
            tf.compat.v1.Session, "_make_callable_from_options", "self callable_options", _wrap_make_callable
        )
    ]


def is_being_built() -> bool:
    """Returns whether new ops go into a session's graph, outside all functions, loops and branches."""
    graph = tf.compat.v1.get_default_graph()
    return not (tf.executing_eagerly() or graph.building_function or graph._get_control_flow_context())


def build_region(title: str, build: Callable[[], Any], respell: Respell) -> Any:
    """Returns what `build` does, and notes that `respell` gives the same tensors, flattened."""
    graph = tf.compat.v1.get_default_graph()
    start = len(graph.get_operations())
    results = build()
    if all(isinstance(result, tf.Tensor) for result in tf.nest.flatten(results)):
        region = Region(title, graph.get_operations()[start:], tf.nest.flatten(results), respell)
        setattr(graph, _REGIONS, [*getattr(graph, _REGIONS, []), region])
    return results


def _wrap_make_callable(stock: Function) -> Function:
    def make_callable(self: Any, callable_options: Any) -> Any:
        copy = _try_copy(self.graph, callable_options)
        if copy is None:
            return stock(self, callable_options)
        if not callable_options.HasField("run_options") and not any(map(_gains_from_pool, copy.node)):
            # On the caller's thread, for the reasons in `inline_call`.
            callable_options = deepcopy(callable_options)
            callable_options.run_options.inter_op_thread_pool = -1
        with _library.offering_graph(copy.SerializeToString()):
            return stock(self, callable_options)

    return make_callable


def _gains_from_pool(node: Any) -> bool:
    return node.op == "LoopCond" or inline_call.gains_from_pool(node)


def _try_copy(graph: Any, options: Any) -> Any:
    if not hasattr(graph, _REGIONS):
        return None
    joined = [name for link in options.tensor_connection for name in (link.from_tensor, link.to_tensor)]
    try:
        require_plain_runtime()
        return _copy(graph, [*map(_node_of, [*options.fetch, *options.target, *options.feed, *joined])])
    except Exception as reason:
        # Whatever is wrong with the request, TensorFlow is about to say so in its own words.
        _library.leave_to_tensorflow("Session", str(reason))
        return None


def _copy(graph: Any, roots: list[str]) -> Any:
    nodes = _Nodes(graph)
    needed, respelled = nodes.needed_by(roots), []
    for region in getattr(graph, _REGIONS):
        if any(result.op.name in needed for result in region.results):
            try:
                nodes.update({node.name: node for node in region.respell(needed)})
                respelled.append(region)
            except DeclinedError as reason:
                _library.leave_to_tensorflow(region.title, str(reason))
    if not respelled:
        return None
    needed = nodes.needed_by(roots)
    if any(not region.inner_names.isdisjoint(needed) for region in respelled):
        raise DeclinedError("the session needs the inside of a recurrent layer")
    copy = tf.compat.v1.GraphDef(node=[nodes[name] for name in needed], versions=graph.graph_def_versions)
    for node in copy.node:
        node.attr.pop("_class", None)  # All runs on one device, and the partner may be gone.
    return _without_functions(copy, graph, roots)


class _Nodes(dict[str, Any]):
    """NodeDefs by name: our own, or else the graph's."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self._graph.get_operation_by_name(name).node_def)

    def needed_by(self, roots: Iterable[str]) -> dict[str, None]:
        """Returns a set with a fixed order."""
        needed: dict[str, None] = {}
        pending = list(roots)
        while pending:
            if (name := pending.pop()) not in needed:
                needed[name] = None
                pending += map(_node_of, self[name].input)
        return needed


def _node_of(tensor_name: str) -> str:
    return tensor_name.removeprefix("^").partition(":")[0]


def _without_functions(copy: Any, graph: Any, roots: Sequence[str]) -> Any:
    """Lowers branches and loops, as the session has done with its graph: a plugin cannot add functions."""
    if not _calls_functions(copy):
        return copy
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=copy)
    meta_graph.graph_def.library.function.extend(
        function.cached_definition for function in graph._functions.values()
    )
    meta_graph.collection_def["train_op"].node_list.value.extend(roots)
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("function")
    lowered = tf_optimizer.OptimizeGraph(config, meta_graph)
    if _calls_functions(lowered):
        raise DeclinedError("the session's graph calls a function")
    lowered.ClearField("library")
    return lowered


def _calls_functions(graph_def: Any) -> bool:
    return any(
        value.HasField("func") or value.list.func for node in graph_def.node for value in node.attr.values()
    )

"""What moves, picks or fills elements."""

import numpy as np

from wootz._coreml.read import operations
from wootz._coreml.read.graph import Graph, Size, Value
from wootz._coreml.read.program_ops.op import Op, Rule
from wootz._coreml.refusals import UnsupportedError
from wootz._coreml.rule_table import RuleTable

OPS = RuleTable[Rule]()


@OPS.add("reshape")
def _reshape(graph: Graph, op: Op) -> Value:
    x, shape = op["x"], op["shape"]
    if shape.constant is None:
        return graph("Reshape", x, graph.cast(shape, np.int64))
    # A zero copies the size that is as far from the last axis.
    sizes = enumerate(op.integers("shape"), -shape.constant.size)
    return graph.reshape(x, [size or (graph.size(x, axis) if -axis <= x.rank else 1) for axis, size in sizes])


@OPS.add("slice_by_index")
def _slice_by_index(graph: Graph, op: Op) -> Value:
    x, masks = op["x"], [op.integers(f"{name}_mask") for name in ("begin", "end", "squeeze")]
    starts, stops = graph.elements(op["begin"]), graph.elements(op["end"])
    return operations.strided_slice(graph, x, starts, stops, op.integers("stride", [1] * x.rank), masks)


@OPS.add("slice_by_size")
def _slice_by_size(graph: Graph, op: Op) -> Value:
    starts, sizes = graph.elements(op["begin"]), graph.elements(op["size"])
    # Two slices need no sum, which would go wrong for a negative start.
    rest = operations.take_slices(graph, op["x"], {axis: (at, None, 1) for axis, at in enumerate(starts)})
    stops = [_stop_after(graph, size) for size in sizes]
    return operations.take_slices(graph, rest, {axis: (None, stop, 1) for axis, stop in enumerate(stops)})


def _stop_after(graph: Graph, size: Size) -> Size | None:
    """A size of -1 takes all that is left."""
    if isinstance(size, int):
        return None if size == -1 else size
    return graph("Where", graph("Less", size, 0), operations.END, size)


@OPS.add("pad")
def _pad(graph: Graph, op: Op) -> Value:
    mode = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}[op.scalar("mode", "constant")]
    return operations.pad(graph, op["x"], graph.elements(op["pad"]), mode, op.scalar("constant_val", 0))


@OPS.add("gather")
def _gather(graph: Graph, op: Op) -> Value:
    x, indices, batch = op["x"], op["indices"], op.scalar("batch_dims", 0)
    axis = range(x.rank)[op.scalar("axis", 0)]
    if batch == 0:
        return graph("Gather", x, indices, axis=axis)
    if batch != axis:
        raise UnsupportedError("batch_dims other than the axis")
    return graph("GatherND", x, graph("Unsqueeze", graph.cast(indices, np.int64), [-1]), batch_dims=batch)


@OPS.add("one_hot")
def _one_hot(graph: Graph, op: Op) -> Value:
    on = op.get("on_value") or graph.constant(np.array(1, np.int32))
    off = op.get("off_value") or graph.constant(np.array(0, on.dtype))
    (count,) = graph.elements(op["one_hot_vector_size"])
    return operations.one_hot(graph, op["indices"], count, op.scalar("axis", -1), on, off)


@OPS.add("band_part")
def _band(graph: Graph, op: Op) -> Value:
    lower, upper = op.scalar("lower", -1), op.scalar("upper", -1)
    return operations.band(graph, op["x"], None if lower < 0 else -lower, None if upper < 0 else upper)


def _scatter(kind: str) -> Rule:
    return lambda graph, op: operations.scatter(
        graph,
        kind,
        [op["data"], op["indices"], op["updates"]],
        op.scalar("mode", "add"),
        op.scalar("axis", 0),
    )


def _filling(graph: Graph, op: Op) -> Value:
    return op.get("value") or graph.constant(np.zeros((), np.float32))


OPS.update(
    concat=lambda graph, op: operations.concatenate(
        graph, op.arguments["values"], op.scalar("axis"), op.scalar("interleave", False)
    ),
    expand_dims=lambda graph, op: graph("Unsqueeze", op["x"], op.integers("axes")),
    fill=lambda graph, op: graph.fill(graph.elements(op["shape"]), _filling(graph, op)),
    fill_like=lambda graph, op: graph.fill(graph.sizes(op["ref_tensor"]), _filling(graph, op)),
    flatten2d=lambda graph, op: graph("Flatten", op["x"], axis=op.scalar("axis", 1)),
    gather_along_axis=lambda graph, op: graph(
        "GatherElements", op["x"], op["indices"], axis=op.scalar("axis", 0)
    ),
    gather_nd=lambda graph, op: graph(
        "GatherND", op["x"], graph.cast(op["indices"], np.int64), batch_dims=op.scalar("batch_dims", 0)
    ),
    range_1d=lambda graph, op: graph(
        "Range", *(graph.reshape(op[name], []) for name in ("start", "end", "step"))
    ),
    reverse=lambda graph, op: operations.reverse(graph, op["x"], op.axes()),
    scatter=_scatter("Scatter"),
    scatter_along_axis=_scatter("ScatterElements"),
    scatter_nd=_scatter("ScatterND"),
    shape=lambda graph, op: graph("Shape", op["x"]),
    split=lambda graph, op: operations.split(
        graph, op["x"], op.scalar("axis"), op.output_count, op.integers("split_sizes")
    ),
    squeeze=lambda graph, op: operations.squeeze(graph, op["x"], op.integers("axes") or None),
    stack=lambda graph, op: operations.stack(graph, op.arguments["values"], op.scalar("axis")),
    tile=lambda graph, op: graph("Tile", op["x"], graph.cast(op["reps"], np.int64)),
    transpose=lambda graph, op: operations.transpose(graph, op["x"], op.integers("perm")),
)

"""What moves, picks or fills elements."""

import functools

import numpy as np

from wootz._coreml.rule_table import RuleTable
from wootz._coreml.write.builder import Builder, Size, Var, constant, fixed
from wootz._coreml.write.node import Node, Rule
from wootz._coreml.write.wide import MAX_RANK, Wide

RULES = RuleTable[Rule]()

# A slice's bound that is this far out is no bound.
_FAR = 2**30


@RULES.add("Reshape")
def _reshape(build: Builder, node: Node) -> Var:
    x, sizes = node[0], build.elements(node[1])
    if 0 in map(fixed, sizes) and not node.get("allowzero"):
        before = x.sizes if isinstance(x, Wide) else build.sizes(x)
        sizes = [before[axis] if fixed(size) == 0 else size for axis, size in enumerate(sizes)]
    x = x.elements if isinstance(x, Wide) else x
    return Wide(x, sizes) if len(sizes) > MAX_RANK else build.reshape(x, sizes)


@RULES.add("Transpose")
def _transpose(build: Builder, node: Node) -> Var:
    x, order = node[0], node.get("perm")
    return x.transposed(build, order) if isinstance(x, Wide) else build("transpose", x=x, perm=order)


@RULES.add("Slice")
def _slice(build: Builder, node: Node) -> Var:
    x, starts, stops = node[0], build.elements(node[1]), build.elements(node[2])
    axes, steps = node.integers(3) or range(len(starts)), node.integers(4) or [1] * len(starts)

    def bound(place: Size, axis: int, step: int, is_stop: bool) -> Size | None:
        if not isinstance(place, int):
            return place
        size = fixed(x.shape[axis]) or _FAR
        is_past = place >= size if (step > 0) == is_stop else place < -size
        return None if is_past else place

    cuts = zip(axes, starts, stops, steps, strict=True)
    return build.slice(
        x,
        {
            axis % x.rank: (bound(start, axis, step, False), bound(stop, axis, step, True), step)
            for axis, start, stop, step in cuts
        },
    )


@RULES.add("Expand")
def _expand(build: Builder, node: Node) -> Var:
    x, sizes = node[0], build.elements(node[1])
    sizes = [*[1] * (x.rank - len(sizes)), *sizes]
    if sizes and x.val is not None and np.size(x.val) == 1:
        return build("fill", shape=build.vector(sizes), value=np.ravel(x.val)[0])
    x = build.unsqueeze(x, range(len(sizes) - x.rank))

    def repeats(axis: int, wanted: Size) -> Size:
        size = fixed(x.shape[axis])
        if size is not None or fixed(wanted) == 1:
            return wanted if size == 1 else 1
        have = build.size(x, axis)
        return build.binary("floor_div", build.binary("maximum", have, wanted), have)

    return (
        build("tile", x=x, reps=build.vector([repeats(*each) for each in enumerate(sizes)])) if sizes else x
    )


@RULES.add("Pad")
def _pad(build: Builder, node: Node) -> Var:
    x, amounts, mode = node[0], build.elements(node[1]), node.get("mode", "constant")
    pairs = list(zip(amounts[: x.rank], amounts[x.rank :], strict=True))
    if mode == "constant":
        value = 0 if node[2] is None else constant(node[2]).item()
        return build.pad(x, [size for pair in pairs for size in pair], value)
    mode = {"reflect": "reflect", "edge": "replicate"}[mode]
    # Core ML mirrors only the last axes.
    for axis, pair in enumerate(pairs):
        if [fixed(size) for size in pair] != [0, 0]:
            pad = functools.partial(
                build, "pad", pad=build.vector([*[0] * (2 * x.rank - 2), *pair]), mode=mode
            )
            x = build.transpose(pad(x=build.transpose(x, axis, -1)), -1, axis)
    return x


@RULES.add("Concat")
def _concatenate(build: Builder, node: Node) -> Var:
    return node[0] if len(node.inputs) == 1 else build("concat", values=node.inputs, axis=node.get("axis"))


@RULES.add("Shape")
def _shape(build: Builder, node: Node) -> Var:
    sizes = build.vector(build.sizes(node[0])[node.get("start") : node.get("end")])
    return build("const", val=sizes) if isinstance(sizes, np.ndarray) else sizes


@RULES.add("ScatterND")
def _scatter(build: Builder, node: Node) -> Var:
    mode = node.get("reduction", "none").replace("none", "update")
    return build("scatter_nd", data=node[0], indices=node[1], updates=node[2], mode=mode)


RULES.update(
    Gather=lambda build, node: build.gather(node[0], node[1], node.get("axis", 0)),
    GatherND=lambda build, node: build.widened(
        node[0],
        "int32",
        lambda x: build("gather_nd", x=x, indices=node[1], batch_dims=node.get("batch_dims")),
    ),
    Range=lambda build, node: build("range_1d", start=node[0], end=node[1], step=node[2]),
    Squeeze=lambda build, node: build("squeeze", x=node[0], axes=node.integers(1)),
    Tile=lambda build, node: build("tile", x=node[0], reps=node[1]),
    Unsqueeze=lambda build, node: build.unsqueeze(node[0], node.integers(1) or []),
)

"""Opens the batch of a graph that was made for one sample, if each node provably keeps samples apart."""

import numpy as np

from wootz._coreml.read.graph import Graph, Node, Value

_ELEMENTWISE = """
    Abs Add And Cast Ceil Clip Cos Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid
    Identity LeakyRelu Less LessOrEqual Log Max Min Mod Mul Not Or Pow PRelu Reciprocal Relu Round Sigmoid
    Sign Sin Softplus Softsign Sqrt Sub Sum Tanh Where Xor
""".split()  # noqa: SIM905
# These leave the first axis of their first operand alone, or else change its size.
_BY_SAMPLE = """
    AveragePool BatchNormalization Conv ConvTranspose DepthToSpace Gemm InstanceNormalization LRN MaxPool Pad
    Reshape Resize SpaceToDepth Tile
""".split()  # noqa: SIM905
_ALONG_AN_AXIS = ("ArgMax", "ArgMin", "LayerNormalization", "Softmax", "Split", "TopK")


def open_batch(graph: Graph) -> None:
    main = graph.main
    batched = set(main.inputs)
    if not all(each.rank >= 2 and _is_one_sample(each) for each in batched):
        return
    for node in main.nodes:
        if node.kind in ("If", "Loop", "Scan"):
            return
        if batched.intersection(node.inputs):
            if not (all(map(_is_one_sample, node.outputs)) and _keeps_samples_apart(node, batched)):
                return
            batched.update(node.outputs)
    if not batched.issuperset(main.outputs):
        return
    for node in main.nodes:
        if node.kind == "Reshape" and node.inputs[0] in batched:
            node.inputs[1] = graph.constant(np.array([0, *node.outputs[0].shape[1:]], np.int64), "sizes")
    for value in batched:
        value.shape = (None, *value.shape[1:])


def _is_one_sample(value: Value) -> bool:
    return value.shape[:1] == (1,) and None not in value.shape


def _keeps_samples_apart(node: Node, batched: set[Value]) -> bool:
    operands = [each for each in node.inputs if each is not None]
    first, rank = operands[0], node.outputs[0].rank
    if node.kind in _ELEMENTWISE:
        return all(each.rank == rank for each in operands if each in batched)
    if node.kind == "MatMul":
        are_aligned = all(each.rank == rank for each in operands if each in batched)
        return are_aligned and rank >= (3 if operands[1] in batched else 2) and operands[1].rank >= 2
    if node.kind == "Concat":
        return batched.issuperset(operands)
    if node.kind == "Gather":
        return (first in batched) != (operands[1] in batched) and (
            (node.attributes["axis"] % first.rank != 0) == (first in batched)
        )
    if batched.intersection(operands[1:]):
        return False
    if node.kind in _ALONG_AN_AXIS:
        return bool(node.attributes["axis"] % first.rank != 0)
    if node.kind == "Transpose":
        return bool(node.attributes["perm"][0] == 0)
    if node.kind in ("Slice", "Squeeze", "Unsqueeze") or node.kind.startswith("Reduce"):
        at = 3 if node.kind == "Slice" else 1
        axes = operands[at].constant if at < len(operands) else None
        return axes is not None and bool(np.all(axes % max(rank, first.rank) != 0))
    return node.kind in _BY_SAMPLE

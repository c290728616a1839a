"""The layers for tensors of any rank. They have no scalars: a result keeps one axis."""

import math
from collections.abc import Sequence

import numpy as np

from wootz._coreml.package import Message
from wootz._coreml.read import operations
from wootz._coreml.read.features import choice
from wootz._coreml.read.graph import Graph, Size, Value
from wootz._coreml.read.layers.common import Rule, look_up, optional_bias
from wootz._coreml.read.weights import weights
from wootz._coreml.refusals import DamagedError, UnsupportedError
from wootz._coreml.rule_table import RuleTable

LAYERS = RuleTable[Rule]()


def _number(graph: Graph, number: float) -> Value:
    return graph.constant(np.array(number, np.float32), "constant")


def _index(graph: Graph, x: Value) -> Value:
    return graph.cast(x, np.int64)


def _truth(graph: Graph, x: Value) -> Value:
    return graph.cast(x, np.bool_)


# ---- Families


def _plain(kind: str) -> Rule:
    return lambda graph, options, *inputs: graph(kind, *inputs)


def _comparison(kind: str) -> Rule:
    return lambda graph, options, x, y=None: graph(kind, x, y or options.alpha)


def _logical(kind: str) -> Rule:
    return lambda graph, options, *inputs: graph(kind, *(_truth(graph, each) for each in inputs))


def _reduction(kind: str) -> Rule:
    return lambda graph, options, x: operations.reduce(
        graph, kind, x, range(x.rank) if options.reduceAll else options.axes, options.keepDims
    )


def _extreme(kind: str) -> Rule:
    return lambda graph, options, x: graph(kind, x, axis=options.axis, keepdims=int(not options.removeDim))


def _scatter(kind: str) -> Rule:
    return lambda graph, options, *inputs: operations.scatter(
        graph,
        kind,
        inputs,
        choice(options, "mode").removeprefix("SCATTER_").lower(),
        getattr(options, "axis", 0),
    )


_FUNCTIONS = "acos acosh asin asinh atan atanh ceil cos cosh erf floor round sign sin sinh tan tanh"
_ARITHMETIC = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "pow": "Pow"}
_ARITHMETIC |= {"max": "Max", "min": "Min"}
_COMPARISONS = {"equal": "Equal", "lessThan": "Less", "greaterThan": "Greater"}
_COMPARISONS |= {"lessEqual": "LessOrEqual", "greaterEqual": "GreaterOrEqual"}
_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"

LAYERS.update({name: _plain(name.title()) for name in _FUNCTIONS.split()})
LAYERS.update({f"{name}Broadcastable": _plain(kind) for name, kind in _ARITHMETIC.items()})
LAYERS.update({name: _comparison(kind) for name, kind in _COMPARISONS.items()})
LAYERS.update({f"logical{kind}": _logical(kind) for kind in ("And", "Not", "Or", "Xor")})
LAYERS.update({f"reduce{kind}": _reduction(kind) for kind in _REDUCTIONS.split()})


# ---- Products and norms


@LAYERS.add("batchedMatmul")
def _batched_matmul(graph: Graph, options: Message, x: Value, y: Value | None = None) -> Value:
    if y is None:
        outputs = options.weightMatrixSecondDimension
        matrix = weights(options.weights, outputs, options.weightMatrixFirstDimension)
        return operations.dense(graph, x, matrix, optional_bias(options, outputs))
    x = x if x.rank > 1 else graph("Unsqueeze", x, [0])
    y = y if y.rank > 1 else graph("Unsqueeze", y, [1])
    return operations.matmul(graph, x, y, options.transposeA, options.transposeB)


@LAYERS.add("layerNormalization")
def _layer_norm(graph: Graph, options: Message, x: Value) -> Value:
    gamma, beta = (weights(each, *options.normalizedShape) for each in (options.gamma, options.beta))
    return graph("LayerNormalization", x, gamma, beta, axis=-gamma.ndim, epsilon=options.eps)


# ---- Layout


def _slice(graph: Graph, options: Message, x: Value, starts: Sequence[Size], stops: Sequence[Size]) -> Value:
    masks = options.beginMasks, options.endMasks, options.squeezeMasks
    return operations.strided_slice(graph, x, starts, stops, options.strides, masks)


@LAYERS.add("sliceDynamic")
def _slice_dynamic(graph: Graph, options: Message, x: Value, starts: Value, *others: Value) -> Value:
    if len(others) > 1:
        raise UnsupportedError("strides or masks as inputs")
    stops = graph.elements(others[0]) if others else options.endIds
    return _slice(graph, options, x, graph.elements(starts), stops)


@LAYERS.add("sliceBySize")
def _slice_by_size(graph: Graph, options: Message, x: Value, begin: Value) -> Value:
    (start,) = graph.elements(begin)
    return operations.take_slices(
        graph, x, {options.axis: (start, graph.combine("Add", start, options.size), 1)}
    )


@LAYERS.add("splitND")
def _split(graph: Graph, options: Message, x: Value) -> list[Value]:
    if options.numSplits > (x.shape[options.axis] or 2**16):
        raise DamagedError(f"it cannot split {x.shape[options.axis]} in {options.numSplits}")
    return operations.split(graph, x, options.axis, options.numSplits, options.splitSizes)


@LAYERS.add("constantPad")
def _constant_pad(graph: Graph, options: Message, x: Value, amounts: Value | None = None) -> Value:
    if options.padToGivenOutputSizeMode:
        raise UnsupportedError("padToGivenOutputSizeMode")
    pairs = graph.elements(amounts) if amounts else options.padAmounts
    return operations.pad(graph, x, pairs, "constant", options.value)


@LAYERS.add("tile")
def _tile(graph: Graph, options: Message, x: Value, given: Value | None = None) -> Value:
    repeats = graph.elements(given) if given else options.reps
    return graph("Tile", x, graph.vector([*[1] * (x.rank - len(repeats)), *repeats]))


@LAYERS.add("rankPreservingReshape")
def _rank_preserving_reshape(graph: Graph, options: Message, x: Value) -> Value:
    return graph.reshape(x, [size or graph.size(x, axis) for axis, size in enumerate(options.targetShape)])


# ---- Making tensors


@LAYERS.add("rangeDynamic")
def _range_dynamic(graph: Graph, options: Message, *inputs: Value) -> Value:
    given = [graph.reshape(each, []) for each in inputs]
    stop, start, step = given + [None, options.startValue, options.stepSizeValue][len(given) :]
    return graph("Range", start, stop, step)


@LAYERS.add("oneHot")
def _one_hot(graph: Graph, options: Message, x: Value, size: Value | None = None) -> Value:
    count = graph.elements(size)[0] if size else options.oneHotVectorSize
    on, off = _number(graph, options.onValue), _number(graph, options.offValue)
    return operations.one_hot(graph, x, count, options.axis, on, off)


@LAYERS.add("matrixBandPart")
def _band(graph: Graph, options: Message, x: Value) -> Value:
    lower, upper = options.numLower, options.numUpper
    return operations.band(graph, x, None if lower < 0 else -lower, None if upper < 0 else upper)


LAYERS.update(
    argMax=_extreme("ArgMax"),
    argMin=_extreme("ArgMin"),
    argSort=lambda graph, options, x: operations.top_k(
        graph, x, graph.size(x, options.axis), options.axis, not options.descending
    )[1],
    broadcastToDynamic=lambda graph, options, x, shape: graph("Expand", x, _index(graph, shape)),
    broadcastToLike=lambda graph, options, x, like: graph("Expand", x, graph.vector(graph.sizes(like))),
    broadcastToStatic=lambda graph, options, x: graph("Expand", x, list(options.targetShape)),
    clampedReLU=lambda graph, options, x: operations.clamped_relu(graph, x, options.alpha, options.beta),
    clip=lambda graph, options, x: graph("Clip", x, options.minVal, options.maxVal),
    concatND=lambda graph, options, *inputs: operations.concatenate(
        graph, inputs, options.axis, options.interleave
    ),
    copy=lambda graph, options, x: x,
    cumSum=lambda graph, options, x, axis=None: operations.cumulative_sum(
        graph, x, axis.array().item() if axis else options.axis, options.excludeFinalSum, options.reverse
    ),
    embeddingND=lambda graph, options, x: look_up(
        graph, options, graph("Squeeze", x, [-1]), options.embeddingSize, options.vocabSize
    ),
    exp2=lambda graph, options, x: graph("Exp", graph("Mul", x, math.log(2))),
    expandDims=lambda graph, options, x: graph("Unsqueeze", x, list(options.axes)),
    fillDynamic=lambda graph, options, shape: graph.fill(
        graph.elements(shape), _number(graph, options.value)
    ),
    fillLike=lambda graph, options, like: graph.fill(graph.sizes(like), _number(graph, options.value)),
    fillStatic=lambda graph, options: graph.fill(options.targetShape, _number(graph, options.value)),
    flattenTo2D=lambda graph, options, x: graph("Flatten", x, axis=options.axis),
    floorDivBroadcastable=lambda graph, options, x, y: operations.floor_divide(graph, x, y),
    gather=lambda graph, options, x, indices: graph("Gather", x, _index(graph, indices), axis=options.axis),
    gatherAlongAxis=lambda graph, options, x, indices: graph(
        "GatherElements", x, _index(graph, indices), axis=options.axis
    ),
    gatherND=lambda graph, options, x, indices: graph("GatherND", x, _index(graph, indices)),
    gelu=lambda graph, options, x: operations.gelu(graph, x, choice(options, "mode")),
    getShape=lambda graph, options, x: graph.vector(graph.sizes(x)),
    loadConstantND=lambda graph, options: graph.constant(weights(options.data, *options.shape)),
    lowerTriangular=lambda graph, options, x: operations.band(graph, x, None, options.k),
    modBroadcastable=lambda graph, options, x, y: operations.modulo(graph, x, y),
    notEqual=lambda graph, options, x, y=None: graph("Not", graph("Equal", x, y or options.alpha)),
    rangeStatic=lambda graph, options: graph(
        "Range", options.startValue, options.endValue, options.stepSizeValue
    ),
    reshapeDynamic=lambda graph, options, x, shape: graph.reshape(x, graph.elements(shape)),
    reshapeLike=lambda graph, options, x, like: graph.reshape(x, graph.sizes(like)),
    reshapeStatic=lambda graph, options, x: graph.reshape(x, options.targetShape),
    reverse=lambda graph, options, x: operations.reverse(
        graph, x, [axis for axis, is_reversed in enumerate(options.reverseDim) if is_reversed]
    ),
    scatter=_scatter("Scatter"),
    scatterAlongAxis=_scatter("ScatterElements"),
    scatterND=_scatter("ScatterND"),
    sliceStatic=lambda graph, options, x: _slice(graph, options, x, options.beginIds, options.endIds),
    softmaxND=lambda graph, options, x: graph("Softmax", x, axis=options.axis),
    squeeze=lambda graph, options, x: operations.squeeze(
        graph, x, None if options.squeezeAll else options.axes
    ),
    stack=lambda graph, options, *inputs: operations.stack(graph, inputs, options.axis),
    topK=lambda graph, options, x, count=None: operations.top_k(
        graph, x, graph.elements(count)[0] if count else options.K, options.axis, options.useBottomK
    ),
    transpose=lambda graph, options, x: operations.transpose(graph, x, options.axes),
    upperTriangular=lambda graph, options, x: operations.band(graph, x, options.k, None),
    whereBroadcastable=lambda graph, options, condition, x, y: graph("Where", _truth(graph, condition), x, y),
)

"""The other layers of the first versions, which name their axes.

A blob ends in [channels, height, width], with the batch before them and the sequence before that.
"""

from collections.abc import Sequence

from wootz._arrays import Array
from wootz._coreml.package import Message
from wootz._coreml.read import operations
from wootz._coreml.read.features import choice
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.layers.common import Rule, look_up, optional_bias
from wootz._coreml.read.weights import weights
from wootz._coreml.refusals import DamagedError, UnsupportedError
from wootz._coreml.rule_table import RuleTable

LAYERS = RuleTable[Rule]()

_AXES = {"CHW": [-3, -2, -1], "HW": [-2, -1], "C": [-3], "H": [-2], "W": [-1]}
_ACTIVATIONS = {
    "ELU": "Elu",
    "ReLU": "Relu",
    "leakyReLU": "LeakyRelu",
    "linear": "Affine",
    "scaledTanh": "ScaledTanh",
    "sigmoid": "Sigmoid",
    "sigmoidHard": "HardSigmoid",
    "softplus": "Softplus",
    "softsign": "Softsign",
    "tanh": "Tanh",
}


# ---- Products


@LAYERS.add("innerProduct")
def _inner_product(graph: Graph, options: Message, x: Value) -> Value:
    outputs, inputs = options.outputChannels, options.inputChannels
    matrix, bias = weights(options.weights, outputs, inputs), optional_bias(options, outputs)
    if x.rank <= 3:
        return operations.dense(graph, x, matrix, bias)
    result = operations.dense(graph, graph.reshape(x, [inputs], keep=x.rank - 3), matrix, bias)
    return graph("Unsqueeze", result, [-2, -1])


@LAYERS.add("embedding")
def _embedding(graph: Graph, options: Message, x: Value) -> Value:
    ids = graph("Squeeze", x, [-3, -2, -1])
    return graph(
        "Unsqueeze", look_up(graph, options, ids, options.outputChannels, options.inputDim), [-2, -1]
    )


@LAYERS.add("dot")
def _dot(graph: Graph, options: Message, x: Value, y: Value) -> Value:
    product = operations.reduce(graph, "Sum", graph("Mul", x, y), [-3])
    if not options.cosineSimilarity:
        return product
    return graph(
        "Div", product, graph("Mul", *(operations.reduce(graph, "L2", each, [-3]) for each in (x, y)))
    )


# ---- Norms and reductions


@LAYERS.add("batchnorm")
def _batch_norm(graph: Graph, options: Message, x: Value) -> Value:
    gamma, beta = (weights(each, options.channels) for each in (options.gamma, options.beta))
    epsilon = options.epsilon or 1e-5
    if not options.computeMeanVar:
        kind = "BatchNormalization"
        moments = [weights(each, options.channels) for each in (options.mean, options.variance)]
    elif options.instanceNormalization:
        kind, moments = "InstanceNormalization", []
    else:
        raise UnsupportedError("the moments of the whole batch")
    return operations.on_images(graph, x, lambda x: graph(kind, x, gamma, beta, *moments, epsilon=epsilon))


@LAYERS.add("mvn")
def _mean_variance_norm(graph: Graph, options: Message, x: Value) -> Value:
    axes = _AXES["CHW" if options.acrossChannels else "HW"]
    if options.normalizeVariance:
        return operations.standardize(graph, x, axes, options.epsilon or 1e-6)
    return graph("Sub", x, operations.reduce(graph, "Mean", x, axes))


@LAYERS.add("lrn")
def _local_response_norm(graph: Graph, options: Message, x: Value) -> Value:
    terms = {
        "alpha": options.alpha,
        "beta": options.beta,
        "bias": options.k or 1.0,
        "size": options.localSize,
    }
    return operations.on_images(graph, x, lambda x: graph("LRN", x, **terms))


@LAYERS.add("reduce")
def _reduce(graph: Graph, options: Message, x: Value) -> Value:
    mode, axes = choice(options, "mode"), _AXES[choice(options, "axis")]
    if mode == "ARGMAX":
        (axis,) = axes
        return graph("ArgMax", x, axis=axis)
    if mode == "LOGSUM":
        return operations.reduce(graph, "Sum", graph("Log", graph("Add", x, options.epsilon or 1e-6)), axes)
    return operations.reduce(
        graph, {"AVG": "Mean", "SUMSQUARE": "SumSquare"}.get(mode, mode.title()), x, axes
    )


# ---- Element by element


@LAYERS.add("activation")
def _activation(graph: Graph, options: Message, x: Value) -> Value:
    kind = options.WhichOneof("NonlinearityType")
    terms = getattr(options, kind)
    if kind == "thresholdedReLU":
        return operations.thresholded_relu(graph, x, terms.alpha)
    if kind == "PReLU":
        return graph("PRelu", x, _by_channel(terms.alpha, x))
    if kind == "parametricSoftplus":
        curve = graph("Softplus", graph("Mul", x, _by_channel(terms.beta, x)))
        return graph("Mul", curve, _by_channel(terms.alpha, x))
    parameters = tuple(getattr(terms, name) for name in ("alpha", "beta") if hasattr(terms, name))
    return operations.Activation(_ACTIVATIONS[kind], parameters).apply(graph, x)


def _by_channel(stored: Message, x: Value) -> Array:
    values = weights(stored)
    # Quantised weights may end in bits that only fill the last byte.
    values = values[: x.shape[-3]] if stored.rawValue else values
    return values if values.size == 1 else values.reshape(-1, 1, 1)


@LAYERS.add("unary")
def _unary(graph: Graph, options: Message, x: Value) -> Value:
    kind = choice(options, "type")
    x = operations.affine(graph, x, options.scale or 1, options.shift)
    if kind in ("RSQRT", "INVERSE"):
        x = graph("Add", x, options.epsilon or 1e-6)
        return graph("Reciprocal", graph("Sqrt", x) if kind == "RSQRT" else x)
    if kind in ("POWER", "THRESHOLD"):
        return graph("Pow" if kind == "POWER" else "Max", x, options.alpha)
    return graph(kind.title(), x)


def _chain(kind: str) -> Rule:
    def rule(graph: Graph, options: Message, x: Value, *others: Value) -> Value:
        for other in others or [getattr(options, "alpha", x)]:
            x = graph(kind, x, other)
        return x

    return rule


@LAYERS.add("average")
def _average(graph: Graph, options: Message, *inputs: Value) -> Value:
    return graph("Div", graph("Sum", *inputs), len(inputs))


def _term(stored: Message, shape: Sequence[int]) -> Array:
    values = weights(stored, *shape)
    return values.reshape(-1, 1, 1) if values.ndim == 1 and values.size > 1 else values


@LAYERS.add("scale")
def _scale(graph: Graph, options: Message, x: Value) -> Value:
    bias = _term(options.bias, options.shapeBias) if options.hasBias else None
    return operations.add_bias(graph, graph("Mul", x, _term(options.scale, options.shapeScale)), bias)


# ---- Layout


@LAYERS.add("flatten")
def _flatten(graph: Graph, options: Message, x: Value) -> Value:
    if choice(options, "mode") == "CHANNEL_LAST":
        x = operations.move_axis(graph, x, -3, -1)
    return graph.reshape(x, [-1, 1, 1], keep=x.rank - 3)


@LAYERS.add("reshape")
def _reshape(graph: Graph, options: Message, x: Value) -> Value:
    *steps, channels, height, width = options.targetShape
    is_last = choice(options, "mode") == "CHANNEL_LAST"
    sizes = [height, width, channels] if is_last else [channels, height, width]
    x = operations.move_axis(graph, x, -3, -1) if is_last else x
    if steps and x.rank == 5:
        by_sample = graph.reshape(operations.move_axis(graph, x, 1, 0), [*steps, *sizes], keep=1)
        x = operations.move_axis(graph, by_sample, 0, 1)
    else:
        x = graph.reshape(x, sizes, keep=x.rank - 3)
    return operations.move_axis(graph, x, -1, -3) if is_last else x


@LAYERS.add("permute")
def _permute(graph: Graph, options: Message, x: Value) -> Value:
    first, *others = (axis + 1 if axis else 0 for axis in options.axis or range(4))
    order = [first, 1, *others]
    return operations.transpose(graph, x, order if x.rank == 5 else [axis - 1 for axis in order[1:]])


@LAYERS.add("slice")
def _slice(graph: Graph, options: Message, x: Value) -> Value:
    axis = {"CHANNEL_AXIS": -3, "HEIGHT_AXIS": -2, "WIDTH_AXIS": -1}[choice(options, "axis")]
    return operations.take_slices(graph, x, {axis: (options.startIndex, options.endIndex, options.stride)})


@LAYERS.add("split")
def _split(graph: Graph, options: Message, x: Value) -> list[Value]:
    if not 0 < options.nOutputs <= (x.shape[-3] or 2**16):
        raise DamagedError(f"it cannot split {x.shape[-3]} channels in {options.nOutputs}")
    return operations.split(graph, x, -3, options.nOutputs, [])


LAYERS.update(
    add=_chain("Add"),
    multiply=_chain("Mul"),
    max=_chain("Max"),
    min=_chain("Min"),
    bias=lambda graph, options, x: graph("Add", x, _term(options.bias, options.shape)),
    concat=lambda graph, options, *inputs: graph(
        "Concat", *inputs, axis=-5 if options.sequenceConcat else -3
    ),
    l2normalize=lambda graph, options, x: operations.l2_normalize(graph, x, options.epsilon or 1e-6),
    loadConstant=lambda graph, options: graph.constant(weights(options.data, *options.shape)[None, None]),
    sequenceRepeat=lambda graph, options, x: graph("Tile", x, [options.nRepetitions or 1, 1, 1, 1, 1]),
    softmax=lambda graph, options, x: graph("Softmax", x, axis=-3),
)

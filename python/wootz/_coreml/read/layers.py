"""A neural network's layers of the first versions: those that name their axes.

A blob ends in [channels, height, width], with the batch before them and the sequence before that.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from wootz._arrays import Array
from wootz._coreml.package import Message
from wootz._coreml.read import operations, recurrent
from wootz._coreml.read.features import choice
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.weights import weights
from wootz._coreml.refusals import DamagedError, UnsupportedError

# Takes the graph, the layer's parameters and its inputs, all float32.
Rule = Callable[..., Value | list[Value]]
AnyRule = TypeVar("AnyRule", bound=Rule)

LAYERS: dict[str, Rule] = {}
RECURRENT = ("simpleRecurrent", "gru", "uniDirectionalLSTM", "biDirectionalLSTM")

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
# What a recurrent layer gives to an activation is within this, and by default so is an LSTM's cell.
_RECURRENT_LIMIT = 50.0


def layer(kind: str) -> Callable[[AnyRule], AnyRule]:
    def register(rule: AnyRule) -> AnyRule:
        LAYERS[kind] = rule
        return rule

    return register


def optional_bias(options: Message, count: int) -> Array | None:
    return weights(options.bias, count) if options.hasBias else None


# ---- Windows


def _borders(borders: Message) -> list[int]:
    amounts = [size for each in borders.borderAmounts for size in (each.startEdgeSize, each.endEdgeSize)]
    return amounts or [0] * 4


def _padding(options: Message) -> tuple[str, list[int]]:
    if options.HasField("same"):
        return "same_lower" if choice(options.same, "asymmetryMode") == "TOP_LEFT_HEAVY" else "same", []
    return "custom", _borders(options.valid.paddingAmounts)


@layer("convolution")
def _convolution(graph: Graph, options: Message, x: Value, given: Value | None = None) -> Value:
    groups, outputs, kernel = options.nGroups or 1, options.outputChannels, options.kernelSize or [3, 3]
    dilations = list(options.dilationFactor or [1, 1])
    window = (list(options.stride or [1, 1]), dilations, groups, *_padding(options))
    bias = optional_bias(options, outputs)
    if not options.isDeconvolution:
        kernels = given or graph.constant(weights(options.weights, outputs, options.kernelChannels, *kernel))
        return operations.on_images(
            graph, x, lambda x: operations.convolve(graph, (x, kernels, bias), *window)
        )
    if dilations != [1, 1]:
        # The specification says to ignore it, but coremltools writes it and expects it to count.
        raise UnsupportedError("isDeconvolution and a dilationFactor")
    shape = (options.kernelChannels, outputs // groups, *kernel)
    kernels = graph.constant(weights(options.weights, *shape, channel_axis=1))
    sizes = list(options.outputShape)
    return operations.on_images(
        graph, x, lambda x: operations.convolve_transposed(graph, (x, kernels, bias), *window, sizes)
    )


@layer("pooling")
def _pooling(graph: Graph, options: Message, x: Value) -> Value:
    kind = choice(options, "type").lower()
    if options.globalPooling:
        return operations.reduce(graph, {"max": "Max", "average": "Mean", "l2": "L2"}[kind], x, [-2, -1])
    kernel, strides = list(options.kernelSize or [3, 3]), list(options.stride or [1, 1])

    def pool(images: Value) -> Value:
        if options.HasField("includeLastPixel"):
            window = {"pads": list(options.includeLastPixel.paddingAmounts or [0, 0]) * 2, "ceil_mode": 1}
        else:
            window = operations.padding(images, *_padding(options), kernel, strides)
        counts = not options.avgPoolExcludePadding
        return operations.pool(graph, kind, images, counts, kernel_shape=kernel, strides=strides, **window)

    return operations.on_images(graph, x, pool)


@layer("padding")
def _pad(graph: Graph, options: Message, x: Value) -> Value:
    modes = {"constant": "constant", "reflection": "reflect", "replication": "edge"}
    mode = modes[options.WhichOneof("PaddingType")]
    return operations.pad(graph, x, _borders(options.paddingAmounts), mode, options.constant.value)


@layer("crop")
def _crop(graph: Graph, options: Message, x: Value, like: Value | None = None) -> Value:
    if like is None:
        return operations.crop(graph, x, _borders(options.cropAmounts))
    starts = zip((-2, -1), options.offset, strict=True)
    return operations.take_slices(
        graph, x, {axis: (at, graph.combine("Add", at, graph.size(like, axis)), 1) for axis, at in starts}
    )


@layer("upsample")
def _upsample(graph: Graph, options: Message, x: Value) -> Value:
    grids = {
        "DEFAULT": "asymmetric",
        "ALIGN_CORNERS_TRUE": "align_corners",
        "ALIGN_CORNERS_FALSE": "half_pixel",
    }
    sampling = "nearest" if choice(options, "mode") == "NN" else grids[choice(options, "linearUpsampleMode")]
    return operations.upsample(
        graph, x, options.fractionalScalingFactor or options.scalingFactor or [1, 1], sampling
    )


@layer("resizeBilinear")
def _resize_bilinear(graph: Graph, options: Message, x: Value) -> Value:
    sizes, method = list(options.targetSize or [1, 1]), choice(options.mode, "samplingMethod")
    if method == "ROI_ALIGN_MODE" or (method == "ALIGN_ENDPOINTS_MODE" and 1 in sizes):
        raise UnsupportedError(method)
    return operations.resize(graph, x, sizes, "asymmetric" if method == "UPSAMPLE_MODE" else "align_corners")


@layer("reorganizeData")
def _reorganize(graph: Graph, options: Message, x: Value) -> Value:
    mode, size = choice(options, "mode"), options.blockSize
    if mode == "SPACE_TO_DEPTH":
        return operations.on_images(graph, x, lambda x: graph("SpaceToDepth", x, blocksize=size))
    order = "CRD" if mode == "PIXEL_SHUFFLE" else "DCR"
    return operations.on_images(graph, x, lambda x: graph("DepthToSpace", x, blocksize=size, mode=order))


# ---- Products


@layer("innerProduct")
def _inner_product(graph: Graph, options: Message, x: Value) -> Value:
    outputs, inputs = options.outputChannels, options.inputChannels
    matrix, bias = weights(options.weights, outputs, inputs), optional_bias(options, outputs)
    if x.rank <= 3:
        return operations.dense(graph, x, matrix, bias)
    result = operations.dense(graph, graph.reshape(x, [inputs], keep=x.rank - 3), matrix, bias)
    return graph("Unsqueeze", result, [-2, -1])


def look_up(graph: Graph, options: Message, ids: Value, width: int, count: int) -> Value:
    rows = graph("Gather", weights(options.weights, width, count).T, graph.cast(ids, np.int32), axis=0)
    return operations.add_bias(graph, rows, optional_bias(options, width))


@layer("embedding")
def _embedding(graph: Graph, options: Message, x: Value) -> Value:
    ids = graph("Squeeze", x, [-3, -2, -1])
    return graph(
        "Unsqueeze", look_up(graph, options, ids, options.outputChannels, options.inputDim), [-2, -1]
    )


@layer("dot")
def _dot(graph: Graph, options: Message, x: Value, y: Value) -> Value:
    product = operations.reduce(graph, "Sum", graph("Mul", x, y), [-3])
    if not options.cosineSimilarity:
        return product
    return graph(
        "Div", product, graph("Mul", *(operations.reduce(graph, "L2", each, [-3]) for each in (x, y)))
    )


# ---- Norms and reductions


@layer("batchnorm")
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


@layer("mvn")
def _mean_variance_norm(graph: Graph, options: Message, x: Value) -> Value:
    axes = _AXES["CHW" if options.acrossChannels else "HW"]
    if options.normalizeVariance:
        return operations.standardize(graph, x, axes, options.epsilon or 1e-6)
    return graph("Sub", x, operations.reduce(graph, "Mean", x, axes))


@layer("lrn")
def _local_response_norm(graph: Graph, options: Message, x: Value) -> Value:
    terms = {
        "alpha": options.alpha,
        "beta": options.beta,
        "bias": options.k or 1.0,
        "size": options.localSize,
    }
    return operations.on_images(graph, x, lambda x: graph("LRN", x, **terms))


@layer("reduce")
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


@layer("activation")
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
    return recurrent.Activation(_ACTIVATIONS[kind], parameters).apply(graph, x)


def _by_channel(stored: Message, x: Value) -> Array:
    values = weights(stored)
    # Quantised weights may end in bits that only fill the last byte.
    values = values[: x.shape[-3]] if stored.rawValue else values
    return values if values.size == 1 else values.reshape(-1, 1, 1)


@layer("unary")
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


@layer("average")
def _average(graph: Graph, options: Message, *inputs: Value) -> Value:
    return graph("Div", graph("Sum", *inputs), len(inputs))


def _term(stored: Message, shape: Sequence[int]) -> Array:
    values = weights(stored, *shape)
    return values.reshape(-1, 1, 1) if values.ndim == 1 and values.size > 1 else values


@layer("scale")
def _scale(graph: Graph, options: Message, x: Value) -> Value:
    bias = _term(options.bias, options.shapeBias) if options.hasBias else None
    return operations.add_bias(graph, graph("Mul", x, _term(options.scale, options.shapeScale)), bias)


# ---- Layout


@layer("flatten")
def _flatten(graph: Graph, options: Message, x: Value) -> Value:
    if choice(options, "mode") == "CHANNEL_LAST":
        x = operations.move_axis(graph, x, -3, -1)
    return graph.reshape(x, [-1, 1, 1], keep=x.rank - 3)


@layer("reshape")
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


@layer("permute")
def _permute(graph: Graph, options: Message, x: Value) -> Value:
    first, *others = (axis + 1 if axis else 0 for axis in options.axis or range(4))
    order = [first, 1, *others]
    return operations.transpose(graph, x, order if x.rank == 5 else [axis - 1 for axis in order[1:]])


@layer("slice")
def _slice(graph: Graph, options: Message, x: Value) -> Value:
    axis = {"CHANNEL_AXIS": -3, "HEIGHT_AXIS": -2, "WIDTH_AXIS": -1}[choice(options, "axis")]
    return operations.take_slices(graph, x, {axis: (options.startIndex, options.endIndex, options.stride)})


@layer("split")
def _split(graph: Graph, options: Message, x: Value) -> list[Value]:
    if not 0 < options.nOutputs <= (x.shape[-3] or 2**16):
        raise DamagedError(f"it cannot split {x.shape[-3]} channels in {options.nOutputs}")
    return operations.split(graph, x, -3, options.nOutputs, [])


# ---- Recurrent layers


def _cell(kind: str, options: Message, stored: Message, gates: str, has_bias: bool) -> recurrent.Cell:
    units, features = options.outputVectorSize, options.inputVectorSize

    def stack(part: str, *shape: int) -> Array:
        names = [gate + part for gate in gates.split()] or [part[0].lower() + part[1:]]
        return np.concatenate([weights(getattr(stored, name), *shape) for name in names])

    matrices = stack("WeightMatrix", units, features), stack("RecursionMatrix", units, units)
    bias = stack("BiasVector", units) if has_bias else None
    return recurrent.Cell(kind, *matrices, bias, [], gate_limit=_RECURRENT_LIMIT)


def _activations(stored: Sequence[Message]) -> list[recurrent.Activation]:
    return [recurrent.activation(each.WhichOneof("NonlinearityType") or "") for each in stored]


def _lstm_cell(options: Message, stored: Message, activations: Sequence[Message]) -> recurrent.Cell:
    flags, units = options.params, options.outputVectorSize
    cell = _cell("LSTM", options, stored, "inputGate outputGate forgetGate blockInput", flags.hasBiasVectors)
    cell.activations = _activations(activations)
    cell.cell_limit = flags.cellClipThreshold or _RECURRENT_LIMIT
    cell.is_coupled = flags.coupledInputAndForgetGate
    if flags.forgetBias:
        cell.bias = np.repeat(np.array([0, 0, 1, 0], np.float32), units) + (
            0 if cell.bias is None else cell.bias
        )
    if flags.hasPeepholeVectors:
        vectors = [getattr(stored, f"{gate}GatePeepholeVector") for gate in ("input", "output", "forget")]
        cell.peepholes = np.concatenate([weights(each, units) for each in vectors])
    return cell


def _recur(
    graph: Graph, cells: list[recurrent.Cell], inputs: Sequence[Value | None], backwards: bool, sequence: bool
) -> list[Value]:
    x, *given = inputs
    if x is None or x.rank != 5:
        raise DamagedError("its input must have 5 axes")
    count = 2 if cells[0].kind == "LSTM" else 1
    first = [each and graph.reshape(each, [-1, cells[0].units]) for each in given]
    first += [None] * (count * len(cells) - len(first))
    states = [first[at : at + count] for at in range(0, len(first), count)]
    output, last = recurrent.run_layer(
        graph, cells, graph.reshape(x, [-1], keep=2), states, backwards, sequence
    )
    finals = [graph("Unsqueeze", state, [0, 3, 4]) for direction in last for state in direction]
    return [graph("Unsqueeze", output, [3, 4]), *finals]


@layer("simpleRecurrent")
def _simple_recurrent(graph: Graph, options: Message, *inputs: Value | None) -> list[Value]:
    cell = _cell("RNN", options, options, "", options.hasBiasVector)
    cell.activations = _activations([options.activation])
    return _recur(graph, [cell], inputs, options.reverseInput, options.sequenceOutput)


@layer("gru")
def _gru(graph: Graph, options: Message, *inputs: Value | None) -> list[Value]:
    cell = _cell("GRU", options, options, "updateGate resetGate outputGate", options.hasBiasVectors)
    cell.activations = _activations(options.activations)
    return _recur(graph, [cell], inputs, options.reverseInput, options.sequenceOutput)


@layer("uniDirectionalLSTM")
def _lstm(graph: Graph, options: Message, *inputs: Value | None) -> list[Value]:
    cell = _lstm_cell(options, options.weightParams, options.activations)
    return _recur(graph, [cell], inputs, options.reverseInput, options.params.sequenceOutput)


@layer("biDirectionalLSTM")
def _bidirectional_lstm(graph: Graph, options: Message, *inputs: Value | None) -> list[Value]:
    activations = (options.activationsForwardLSTM, options.activationsBackwardLSTM)
    cells = [_lstm_cell(options, *pair) for pair in zip(options.weightParams, activations, strict=True)]
    return _recur(graph, cells, inputs, False, options.params.sequenceOutput)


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

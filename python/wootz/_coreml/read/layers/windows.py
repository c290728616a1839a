"""Convolutions, pooling, padding and resizing, over a blob's last two axes."""

from wootz._coreml.package import Message
from wootz._coreml.read import operations
from wootz._coreml.read.features import choice
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.layers.common import Rule, optional_bias
from wootz._coreml.read.weights import weights
from wootz._coreml.refusals import UnsupportedError
from wootz._coreml.rule_table import RuleTable

LAYERS = RuleTable[Rule]()


def _borders(borders: Message) -> list[int]:
    amounts = [size for each in borders.borderAmounts for size in (each.startEdgeSize, each.endEdgeSize)]
    return amounts or [0] * 4


def _padding(options: Message) -> tuple[str, list[int]]:
    if options.HasField("same"):
        return "same_lower" if choice(options.same, "asymmetryMode") == "TOP_LEFT_HEAVY" else "same", []
    return "custom", _borders(options.valid.paddingAmounts)


@LAYERS.add("convolution")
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


@LAYERS.add("pooling")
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


@LAYERS.add("padding")
def _pad(graph: Graph, options: Message, x: Value) -> Value:
    modes = {"constant": "constant", "reflection": "reflect", "replication": "edge"}
    mode = modes[options.WhichOneof("PaddingType")]
    return operations.pad(graph, x, _borders(options.paddingAmounts), mode, options.constant.value)


@LAYERS.add("crop")
def _crop(graph: Graph, options: Message, x: Value, like: Value | None = None) -> Value:
    if like is None:
        return operations.crop(graph, x, _borders(options.cropAmounts))
    starts = zip((-2, -1), options.offset, strict=True)
    return operations.take_slices(
        graph, x, {axis: (at, graph.combine("Add", at, graph.size(like, axis)), 1) for axis, at in starts}
    )


@LAYERS.add("upsample")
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


@LAYERS.add("resizeBilinear")
def _resize_bilinear(graph: Graph, options: Message, x: Value) -> Value:
    sizes, method = list(options.targetSize or [1, 1]), choice(options.mode, "samplingMethod")
    if method == "ROI_ALIGN_MODE" or (method == "ALIGN_ENDPOINTS_MODE" and 1 in sizes):
        raise UnsupportedError(method)
    return operations.resize(graph, x, sizes, "asymmetric" if method == "UPSAMPLE_MODE" else "align_corners")


@LAYERS.add("reorganizeData")
def _reorganize(graph: Graph, options: Message, x: Value) -> Value:
    mode, size = choice(options, "mode"), options.blockSize
    if mode == "SPACE_TO_DEPTH":
        return operations.on_images(graph, x, lambda x: graph("SpaceToDepth", x, blocksize=size))
    order = "CRD" if mode == "PIXEL_SHUFFLE" else "DCR"
    return operations.on_images(graph, x, lambda x: graph("DepthToSpace", x, blocksize=size, mode=order))
